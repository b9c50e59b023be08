"""Results in trays, and rows from scratch memory, as a client of its own making sees them."""

import mmap
import os
import struct

import msgpack
import numpy as np
import pytest

from support.daemon import wait_until
from support.feed import sealed_memfd
from support.wire import Refused, array, tensor

HEADER, TRAY = 4096, 1 << 16
ROWS = np.arange(1 << 14, dtype="int64").reshape(-1, 128)


def share(wire, method, size):
    fd = sealed_memfd(size)
    try:
        wire.call(method, fds=[fd])
        return mmap.mmap(fd, size)
    finally:
        os.close(fd)


@pytest.fixture
def trays(wire):
    wire.call("extend", "b", tensor(ROWS))
    return share(wire, "open_trays", HEADER + 4 * TRAY)


def taken(trays):
    return list(struct.unpack_from("<4I", trays))


def read(trays, value):
    assert value["data"].code == 3
    offset, size = struct.unpack("<QQ", value["data"].data)
    return array(value | {"data": trays[offset : offset + size]})


def test_a_tray_is_left_alone_until_it_is_released(wire, trays):
    held = [wire.call("gather", "b", [i, 9]) for i in range(4)]
    assert taken(trays) == [1] * 4
    assert (array(wire.call("gather", "b", [7])) == ROWS[[7]]).all()
    trays[8:12] = bytes(4)
    held[2] = wire.call("gather", "b", [8, 9])
    for value, first in zip(held, [0, 1, 8, 3], strict=True):
        assert (read(trays, value) == ROWS[[first, 9]]).all()


def test_a_call_that_puts_nothing_in_a_tray_takes_none(wire, trays):
    with pytest.raises(Refused, match="range"):
        wire.call("gather", "b", [len(ROWS)])
    wire.notify("gather", "b", [])
    assert wire.call("gather", "b", [1], plain=True) == ROWS[[1]].tolist()
    assert (array(wire.call("gather", "b", list(range(100)))) == ROWS[:100]).all()
    assert (array(wire.call("values", "b", stop=2)) == ROWS[:2]).all()
    assert taken(trays) == [0] * 4


def in_tray(trays, values, offset):
    trays[offset : offset + values.nbytes] = values.tobytes()
    return tensor(values) | {"data": msgpack.ExtType(3, struct.pack("<QQ", offset, values.nbytes))}


@pytest.mark.parametrize("dtype", ["float32", "int64"], ids=["in parts", "whole"])
def test_a_round_writes_each_result_over_its_value_wherever_that_lies(daemon, dtype):
    values = np.arange(100_000, dtype=dtype)
    with daemon.connect() as first, daemon.connect() as second:
        trays = share(first, "open_trays", HEADER + 4 * 16 * TRAY)
        scratch = share(second, "open_scratch", values.nbytes)
        scratch[:] = (2 * values).tobytes()
        given = in_tray(trays, values, HEADER + 2 * 16 * TRAY)
        first.send("allreduce", "r", given, 2)
        assert second.call("allreduce", "r", in_scratch(values), 2) == in_scratch(values)
        assert first.result() == given and taken(trays) == [0, 0, 1, 0]
        assert read(trays, given).tobytes() == scratch[:] == (3 * values).tobytes()


def test_a_round_that_gives_no_result_in_a_tray_leaves_it_free(wire, trays):
    values = np.ones(TRAY // 2, "int8")
    with pytest.raises(Refused, match="timeout"):
        wire.call("allreduce", "r", in_tray(trays, values, HEADER), 2, timeout=0.01)
    # Its sum is too wide for a tray, or it lies in no single one.
    for offset in HEADER, HEADER + TRAY - 8:
        assert (array(wire.call("allreduce", "r", in_tray(trays, values, offset), 1)) == 1).all()
    for kind, offset, says in (3, len(trays) - 8, "outside"), (2, 0, "ext type 2"):
        span = msgpack.ExtType(kind, struct.pack("<QQ", offset, values.nbytes))
        with pytest.raises(Refused, match=says):
            wire.call("allreduce", "r", tensor(values) | {"data": span}, 1)
    assert taken(trays) == [0] * 4


def test_trays_take_a_bounded_part_of_memory_and_give_it_back(start_daemon):
    daemon, size = start_daemon("--max-memory", "64M"), HEADER + (3 << 20)
    with daemon.connect() as first, daemon.connect() as second:
        for wrong in HEADER, 2 * HEADER, size + 1:
            with pytest.raises(Refused, match="invalid"):
                share(first, "open_trays", wrong)
        before = second.call("stats")["memory"]
        for _ in range(2):
            share(first, "open_trays", size)
        assert size <= second.call("stats")["memory"] - before < 2 * size
        with pytest.raises(Refused, match="limit: the trays of all"):
            share(second, "open_trays", size)
        first.close()
        wait_until(lambda: second.call("stats")["memory"] < before + size // 2)
        share(second, "open_trays", size)


def in_scratch(rows, offset=0):
    return tensor(rows) | {"data": msgpack.ExtType(2, struct.pack("<QQ", offset, rows.nbytes))}


@pytest.mark.parametrize("persist", [False, True])
def test_rows_from_scratch_memory_are_stored_before_the_response(start_daemon, request, persist):
    daemon = start_daemon(persist=True)
    wire = daemon.connect()
    request.addfinalizer(wire.close)
    scratch = share(wire, "open_scratch", ROWS.nbytes)
    wire.call("create", "b", {}, persist=persist)
    for rows in ROWS, -ROWS:
        scratch[:] = rows.tobytes()
        wire.call("extend", "b", in_scratch(rows))
    wire.call("append", "b", in_scratch(ROWS[1], offset=ROWS[0].nbytes))
    with pytest.raises(Refused, match="outside"):
        wire.call("extend", "b", in_scratch(ROWS, offset=1))
    scratch[:] = bytes(ROWS.nbytes)
    expected = np.concatenate([ROWS, -ROWS, -ROWS[1:2]])
    assert np.array_equal(array(wire.call("values", "b")), expected)
    if persist:
        daemon.kill()
        with daemon.start().connect() as again:
            assert np.array_equal(array(again.call("values", "b")), expected)
