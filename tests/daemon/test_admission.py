"""Whatever has filled the daemon, one can connect, look, delete and stop."""

import contextlib
import subprocess
from functools import partial

import numpy as np
import pytest

from support.daemon import wait_until
from support.feed import Ring
from support.places import BIN
from support.wire import Refused, tensor


def repeat_until_refused(action):
    with pytest.raises(Refused, match="limit"):
        for n in range(10_000):
            action(n)


def fill_with_rows(daemon, _):
    volatile = {
        "spec": {"shape": [None]},
        "persist": False,
    }  # rows that persist would only leave memory

    def append(size, n):
        wire.call("append", f"b{size}/{n}", tensor(np.ones(size)), create=volatile)

    with daemon.connect() as wire:
        for size in (1 << 14, 1):
            repeat_until_refused(partial(append, size))


def fill_with_rings(daemon, keep):
    repeat_until_refused(lambda n: Ring(writer=n + 1).attach(keep(daemon.connect())))


def fill_with_waits(daemon, keep):
    def wait(_):
        wire = keep(daemon.connect())
        for _ in range(50):
            wire.send("tail", "n" * 1000, 0)
        wire.call("stats")

    repeat_until_refused(wait)


def fill_with_connections(daemon, keep):
    repeat_until_refused(lambda _: keep(daemon.connect()).call("append", "capped", 1))


SHORTAGES = {
    "rings": ([], [fill_with_rows, fill_with_rings]),
    "waits": ([], [fill_with_rows, fill_with_waits]),
    "connections": ([], [fill_with_rows, fill_with_rings, fill_with_connections]),
    "descriptors": (["prlimit", "--nofile=64:64"], [fill_with_connections]),
}


@pytest.fixture
def keep():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


def full_daemon(start_daemon, keep, shortage):
    prefix, fillers = SHORTAGES[shortage]
    daemon = start_daemon("--max-memory", "8M", prefix=prefix, persist=True)
    with daemon.connect() as wire:
        wire.call("create", "capped", {}, max_rows=1)
        wire.call("extend", "capped", [1] * 100)
        wire.call("create", "ballast", {"shape": [1 << 16]}, persist=False, capacity=1)
        wire.call("append", "ballast", tensor(np.ones(1 << 16)))
    for fill in fillers:
        fill(daemon, keep)
    return daemon


@pytest.mark.parametrize("shortage", SHORTAGES)
def test_tensorctl_works_on_a_full_daemon(start_daemon, keep, shortage):
    daemon = full_daemon(start_daemon, keep, shortage)
    for _ in range(12):  # more than there is room for, and they say nothing
        keep(daemon.connect())

    def tensorctl(*words):
        command = [BIN / "tensorctl", "-a", daemon.address, *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "buffers" in tensorctl("stats")
    assert "ballast" in tensorctl("ls")
    tensorctl("rm", "-y", "b*")
    assert "ballast" not in tensorctl("ls")
    tensorctl("stop")
    assert daemon.process.wait(60) == 0


def test_a_visitor_may_write_once_it_has_made_room(start_daemon, keep):
    daemon = full_daemon(start_daemon, keep, "connections")
    visitor = keep(daemon.connect())
    visitor.call("hello", writer=99, errors="data")
    for call in ("append", "capped", 2), ("tail", "capped", 0), ("open_feed", 98):
        with pytest.raises(Refused, match=r"too many connections.*only look, delete") as refusal:
            visitor.call(*call)
        assert refusal.value.data["limit"] == "max_memory"
    assert visitor.call("drain", "capped", plain=True) == [1]
    assert visitor.call("delete", "ballast") is True
    assert visitor.call("append", "capped", 2) == 1


def test_a_visitor_whose_write_was_refused_unseen_is_told_as_it_is_dismissed(start_daemon, keep):
    daemon = full_daemon(start_daemon, keep, "descriptors")
    visitor = keep(daemon.connect())
    visitor.notify("append", "capped", 2)
    wait_until(lambda: "without hearing" in daemon.log)
    with pytest.raises(Refused, match="too many connections"):
        visitor.result()
