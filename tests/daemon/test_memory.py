"""Memory that rows have left is used again, and goes back to the system."""

import contextlib

import numpy as np
import pytest

from support.daemon import wait_until
from support.process import own_memory
from support.wire import Refused, array, tensor

MIB = 1 << 20


def fill(wire, row):
    with contextlib.suppress(Refused):
        while True:
            wire.call("append", "queue", row)
    return wire.call("info", "queue")["size"]


@pytest.mark.native("qemu-user has no MADV_REMOVE, and no mremap from a size of 0")
def test_a_queue_that_stays_three_quarters_full_is_never_refused(start_daemon):
    wire, row = start_daemon("--max-memory", "32M").connect(), tensor(np.ones(MIB // 8, "u1"))
    most = fill(wire, row)
    wire.call("drain", "queue", limit=most // 16)
    assert fill(wire, row) >= most - 1
    wire.call("drain", "queue", limit=most // 4)
    held = wire.call("info", "queue")["size"]
    for _ in range(3 * most):
        assert wire.call("append", "queue", row) == held + 1
        wire.call("drain", "queue", limit=1)


def add_rows(wire, names, count):
    rows = tensor(np.arange(count, dtype="f8"))
    for name in names:
        wire.notify("extend", name, rows)
    wire.call("flush")


@pytest.mark.unsanitized
def test_deleted_buffers_leave_resident_memory(daemon, wire):
    empty, names = own_memory(daemon.process.pid), [f"b{index}" for index in range(50_000)]
    add_rows(wire, names, 16)
    full = own_memory(daemon.process.pid) - empty
    assert full > 20 * MIB
    for name in names[:-1]:
        wire.notify("delete", name)
    wire.call("flush")
    wait_until(lambda: own_memory(daemon.process.pid) - empty < full / 3, "memory to go back")
    assert np.array_equal(array(wire.call("values", names[-1])), np.arange(16))


@pytest.mark.unsanitized
def test_entries_that_stay_do_not_keep_the_memory_of_their_rows(daemon, wire):
    names = [f"b{index}" for index in range(10_000)]
    empty = own_memory(daemon.process.pid)
    add_rows(wire, names, 600)
    assert own_memory(daemon.process.pid) - empty > 45 * MIB
    for name in names:
        wire.call("drain", name)
    used = wire.call("stats")["memory"]
    assert used < 15 * MIB
    wait_until(lambda: own_memory(daemon.process.pid) - empty < used + 6 * MIB, "memory to go back")


def test_rows_take_no_more_memory_after_a_restart(start_daemon):
    daemon = start_daemon(persist=True)
    with daemon.connect() as wire:
        for step in range(200):
            for index in range(100):
                wire.notify("append", f"b{index}", float(step))
        wire.call("flush")
        before = [wire.call("info", f"b{index}")["bytes"] for index in range(100)]
    daemon.restart()
    with daemon.connect() as wire:
        assert sum(wire.call("info", f"b{index}")["bytes"] for index in range(100)) <= sum(before)
