"""tail, changes, take and allreduce, as requests that step aside."""

import mmap
import signal
import socket
import struct

import msgpack
import numpy as np
import pytest

from support.daemon import wait_until
from support.feed import sealed_memfd
from support.wire import Refused, array, start_waiting, tensor


def test_a_waiter_that_left_in_the_same_turn_takes_nothing(daemon, wire):
    taker = daemon.connect()
    start_waiting(taker, "take", "a")
    daemon.process.send_signal(signal.SIGSTOP)
    wire.send("accumulate", "a", 5)
    taker.close()
    daemon.process.send_signal(signal.SIGCONT)
    assert wire.result() == 1
    assert wire.call("take", "a", plain=True) == {"count": 1, "value": 5}


def test_each_taker_gets_one_contribution_of_a_batch(daemon, wire):
    takers = [daemon.connect() for _ in range(5)]
    for taker in takers:
        start_waiting(taker, "take", "a", plain=True)
    wire.socket.sendall(b"".join(msgpack.packb([2, "accumulate", ["a", n]]) for n in range(5)))
    assert [taker.result()["value"] for taker in takers] == [0, 1, 2, 3, 4]


def test_a_woken_tail_may_be_large(daemon, wire):
    rows = np.arange(200_000)
    with daemon.connect() as typed, daemon.connect() as plain:
        start_waiting(typed, "tail", "b", 0)
        start_waiting(plain, "tail", "b", 0, plain=True)
        wire.call("extend", "b", tensor(rows))
        assert (array(typed.result()["rows"]) == rows).all()
        assert plain.result()["rows"] == rows.tolist()


@pytest.mark.parametrize("timeout", [0, 0.01])
def test_a_timeout_names_what_it_waited_for(wire, timeout):
    with pytest.raises(Refused, match='timeout: "a": nothing came'):
        wire.call("take", "a", timeout=timeout)


def test_rewind_ends_a_tail(daemon, wire):
    wire.call("log", "r", {"x": 1}, step=5)
    with daemon.connect() as follower:
        start_waiting(follower, "tail", "r/x", 1)
        wire.call("rewind", "r", 0)
        with pytest.raises(Refused, match="not_found"):
            follower.result()


def test_changes_wakes_only_for_its_pattern(daemon, wire):
    cursor = wire.call("changes", None)["cursor"]
    with daemon.connect() as watcher:
        start_waiting(watcher, "changes", cursor, pattern="r/*")
        wire.call("append", "other", 1)
        wire.call("log", "r", {"x": 1, "y": 2})
        assert watcher.result()["changed"] == ["r/x", "r/y"]


def test_ended_waits_give_their_memory_back(daemon, wire):
    idle = wire.call("stats")["memory"]
    with daemon.connect() as waiter:
        for n in range(300):
            waiter.send("tail", f"b{n % 100}", 0, timeout=1000)
            waiter.send("allreduce", f"r{n}", 1.0, 2, rank=0)
        waiter.call("stats")
    wait_until(lambda: wire.call("stats")["memory"] < idle + 40_000)


@pytest.mark.parametrize("size", [4, 1 << 18])
def test_a_party_that_dies_ends_its_round(daemon, wire, size):
    value = tensor(np.ones(size))
    start_waiting(wire, "allreduce", "r", value, 3)
    with daemon.connect() as dying:
        start_waiting(dying, "allreduce", "r", value, 3)
    with pytest.raises(Refused, match=r"timeout: .*2 of 3 parties.*connection closed"):
        wire.result()
    assert (array(wire.call("allreduce", "r", value, 1)) == 1).all()


def test_a_party_that_will_not_wait_ends_its_round(daemon, wire):
    start_waiting(wire, "allreduce", "r", 1, 3)
    with daemon.connect() as hasty, pytest.raises(Refused, match="timeout"):
        hasty.call("allreduce", "r", 1, 3, timeout=0)
    with pytest.raises(Refused, match="timeout"):
        wire.result()


def test_an_overflow_reaches_every_party(daemon, wire):
    start_waiting(wire, "allreduce", "r", 2**63 - 1, 2)
    with daemon.connect() as other, pytest.raises(Refused, match="range"):
        other.call("allreduce", "r", 1, 2)
    with pytest.raises(Refused, match="range"):
        wire.result()


def in_scratch(size, offset=0):
    span = msgpack.ExtType(2, struct.pack("<QQ", offset, 4 * size))
    return {"dtype": "float32", "shape": [size], "data": span}


@pytest.mark.parametrize("op", ["sum", "mean", "max", "std"])
def test_a_fold_in_scratch_memory_gives_the_bits_of_one_on_the_socket(daemon, op):
    size, wires = 100_003, [daemon.connect() for _ in range(3)]
    values = np.random.default_rng(1).normal(size=(3, size)).astype("float32")
    fds = [sealed_memfd(4 * size) for _ in wires]
    scratches = [np.frombuffer(mmap.mmap(fd, 4 * size), "float32") for fd in fds]

    def fold(value_of):
        for rank in (2, 0, 1):
            weight = rank + 1 if op in ("mean", "std") else None
            wires[rank].send("allreduce", "r", value_of(rank), 3, op=op, rank=rank, weight=weight)
        return [wire.result() for wire in wires]

    expected = fold(lambda rank: tensor(values[rank]))[0]["data"]
    for wire, fd, scratch, value in zip(wires, fds, scratches, values, strict=True):
        wire.call("open_scratch", fds=[fd])
        scratch[:] = value
    assert fold(lambda _: in_scratch(size)) == [in_scratch(size)] * 3
    assert [scratch.tobytes() for scratch in scratches] == [expected] * 3


def test_allreduce_mixes_scratch_memory_and_the_socket(daemon, wire):
    size = 1 << 18
    fd = sealed_memfd(4 * size)
    scratch = np.frombuffer(mmap.mmap(fd, 4 * size), "float32")
    scratch[:] = np.arange(size)
    wire.call("open_scratch", fds=[fd])
    with pytest.raises(Refused, match="outside"):
        wire.call("allreduce", "r", in_scratch(size, offset=4), 2)

    start_waiting(wire, "allreduce", "r", in_scratch(size), 2)
    with daemon.connect() as other:
        theirs = array(other.call("allreduce", "r", tensor(np.ones(size, "float32")), 2))
    assert wire.result() == in_scratch(size)
    assert (scratch == np.arange(size) + 1).all() and (theirs == scratch).all()


def test_a_half_close_waits_for_a_woken_tail_on_the_pool(wire):
    wire.send("tail", "b", 0, plain=True)
    wire.notify("extend", "b", tensor(np.arange(1_000_000)))
    wire.socket.shutdown(socket.SHUT_WR)
    assert len(wire.result()["rows"]) == 1_000_000
