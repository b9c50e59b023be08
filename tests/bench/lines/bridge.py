"""Rows that cross NATS JetStream."""

import itertools
import subprocess
import time
from functools import partial

import numpy as np

from support.daemon import wait_until
from support.nats import Nats
from support.places import BIN

from ..data import numbered_rows
from ..line import OURS, RATE, Figures, Line, Target, rates
from ..site import native, running
from .python_log import seconds_each


def bridge(nats, td, *arguments):
    return [BIN / "tensord-bridge", *arguments, "--nats", nats.url, "--address", td.address]


def messages(nats, stream):
    return nats.api(f"STREAM.INFO.{stream}")["state"]["messages"]


def log_cost(site):
    nats = site.enter_context(Nats(site.folder()))
    alone, source, sink = (site.client(persist=True) for _ in range(3))
    forward = bridge(nats, source, "forward", "run*", "--host", "worker")
    collect = bridge(nats, sink, "collect", "run*")
    calls, values = site.size(1_000_000), {"loss": 0.5}
    names = (f"run{index}" for index in itertools.count())

    def log(td, reader, deliver=lambda: None):
        run = td.run(next(names))
        seconds = seconds_each(run.log, run.flush, values, calls)
        deliver()
        assert np.array_equal(reader.values(f"{run.name}/loss")["step"], np.arange(calls))
        return seconds

    def catch_up(forwarder):
        assert forwarder.poll() is None, "the forwarder ended"
        forwarder.terminate()
        forwarder.wait()
        for command in (forward, collect):
            subprocess.run([*command, "--once"], stderr=subprocess.DEVNULL, check=True)

    def forwarding():
        before = messages(nats, "tensord")
        with running(*forward, stderr=subprocess.DEVNULL) as forwarder:
            source.log("run-started", values)
            wait_until(lambda: messages(nats, "tensord") > before, "the forwarder to start")
            return log(source, sink, partial(catch_up, forwarder))

    subprocess.run([*forward, "--once"], stderr=subprocess.DEVNULL, check=True)
    sides = {OURS: forwarding, "not forwarding": partial(log, alone, alone)}
    return Figures.of(site.alternate(sides))


def throughput(site):
    nats = site.enter_context(Nats(site.folder()))
    source, sink = site.client(persist=True), site.client(persist=True)
    for command in (
        bridge(nats, source, "forward", "rows*", "--host", "worker"),
        bridge(nats, sink, "collect", "rows*"),
    ):
        site.enter_context(running(*command, stderr=subprocess.DEVNULL))
    nats.api("STREAM.CREATE.single", name="single", subjects=["single"], storage="file")
    count, names = site.size(1_000_000), (f"rows{index}" for index in itertools.count())
    expected = numbered_rows(count)

    def ours():
        name, start = next(names), time.perf_counter()
        native("tensord", "stream", source.address, name, count)
        sink.tail(name, count - 1, timeout=60)
        seconds = time.perf_counter() - start
        assert np.array_equal(sink.values(name), expected)
        return seconds / count

    def theirs():
        before = messages(nats, "single")
        [seconds] = native("jetstream", "publish", nats.url, "single", count // 10)
        assert messages(nats, "single") == before + count // 10
        return seconds

    measured = rates(site.alternate({OURS: ours, "a message a row": theirs}, rounds=3))
    return Figures.of(measured, context={"entries of one row": entry_rate(site, nats)})


def entry_rate(site, nats):
    """How fast a collector stores batches in which each of many metrics has one new row."""
    source, sink = site.client(persist=True), site.client(persist=True)
    keys, batches = {f"key{n}": 0.5 for n in range(site.size(2000))}, 10

    def once(td, *arguments):
        command = bridge(nats, td, *arguments, "wide/*", "--stream", "wide", "--once")
        subprocess.run(command, stderr=subprocess.DEVNULL, check=True)

    for _ in range(batches):
        source.log("wide", keys)
        once(source, "forward")
    start = time.perf_counter()
    once(sink, "collect")
    seconds = time.perf_counter() - start
    assert [info["size"] for info in sink.list("wide/*")] == [batches] * len(keys)
    return batches * len(keys) / seconds


LINES = [
    Line(
        "bridge.log",
        "Bridge: log while forwarding",
        Target(1.2),
        "Time for each of a million `run.log` calls in a tight loop, with and without a forwarder "
        "and a NATS server at work on the same cores.",
        log_cost,
    ),
    Line(
        "bridge.rows",
        "Bridge: rows to the collector",
        Target(5, unit=RATE),
        "Rows of 16 float32 from a C writer through one NATS server until the collecting daemon "
        "holds them all, against asynchronous publishing from C that nobody consumes.",
        throughput,
    ),
]
