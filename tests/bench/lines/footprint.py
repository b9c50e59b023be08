"""What the daemon holds and burns."""

import ctypes
import time
from pathlib import Path

import numpy as np

from ..data import ROW
from ..line import BYTES, Figures, Line, Target
from ..memory import held_bytes
from ..site import native


def growth(server, fill):
    before = held_bytes(server)
    fill()
    return held_bytes(server) - before


def scalars(site):
    daemon, valkey = site.daemon(), site.valkey()
    td = site.connect(daemon)
    values = (np.arange(site.size(10_000_000)) % (1 << 20)).astype(np.float32)

    def fill_ours():
        native("tensord", "stream-scalars", td.address, "rows", len(values))
        td.flush()

    def fill_theirs():
        for piece in np.array_split(values, 2500):
            valkey.client.append("rows", piece.tobytes())

    ours, theirs = growth(daemon, fill_ours), growth(valkey, fill_theirs)
    context = {"Valkey": theirs, "tensord, whole process": held_bytes(daemon)}
    assert np.array_equal(td.values("rows"), values)
    assert valkey.client.get("rows") == values.tobytes()
    return Figures(ours, {"raw bytes": values.nbytes}, context=context)


def buffers(site):
    daemon, valkey = site.daemon(), site.valkey()
    td = site.connect(daemon)
    names = [f"buffer/{index}" for index in range(site.size(100_000))]

    def fill_ours():
        for name in names:
            td.append(name, ROW, wait=False)
        td.flush()

    def fill_theirs():
        for start in range(0, len(names), 1000):
            valkey.client.mset(dict.fromkeys(names[start : start + 1000], ROW.tobytes()))

    ours, theirs = growth(daemon, fill_ours), growth(valkey, fill_theirs)
    assert td.stats()["buffers"] == valkey.client.dbsize() == len(names)
    assert np.array_equal(td.values(names[-1]), [ROW])
    return Figures(ours / len(names), {"1 KiB": 1024}, context={"Valkey": theirs / len(names)})


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond, where /proc counts only ticks."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def idle(site):
    daemon = site.daemon(persist=True)
    pid, rings, seconds = daemon.process.pid, 100, 0.2 if site.quick else 2
    for _ in range(rings):
        td = site.connect(daemon)
        td.append("rows", ROW, wait=False)
        td.flush()
    assert len(td["rows"]) == rings <= Path(f"/proc/{pid}/maps").read_text().count("/memfd:")
    time.sleep(3)
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return Figures(cpu_seconds(pid) - before, {"time watched": seconds})


LINES = [
    Line(
        "footprint.scalars",
        "Memory: 10 million scalar rows",
        Target(1.1, unit=BYTES),
        "Growth of the daemon's resident memory, shared pages included, as float32 scalars are "
        "appended one by one with no journal.",
        scalars,
    ),
    Line(
        "footprint.buffers",
        "Memory: each of 100,000 buffers",
        Target(1, unit=BYTES),
        "Growth of the daemon's resident memory for each buffer of one row of 16 float32, with "
        "no journal.",
        buffers,
    ),
    Line(
        "footprint.idle",
        "CPU: idle with 100 rings",
        Target(0),
        "CPU time of a journalling daemon over two seconds, from three seconds after each of 100 "
        "clients wrote through its ring.",
        idle,
    ),
]
