"""Large results as descriptors."""

import mmap
import os
import struct

import numpy as np
import pytest

from support.wire import array, tensor

ROWS = np.arange(1 << 20, dtype="int64")


@pytest.fixture
def mapping(wire):
    wire.call("hello", mapped=True)
    return wire


def pieces(wire, value):
    spans = struct.iter_unpack("<QQ", value["data"].data)
    return [(wire.descriptors.pop(0), offset, size) for offset, size in spans]


def read(pieces):
    return np.frombuffer(b"".join(os.pread(fd, size, at) for fd, at, size in pieces), "int64")


def test_a_held_value_outlasts_all_that_happens_to_its_buffer(daemon, mapping):
    mapping.call("create", "b", {}, max_rows=len(ROWS))
    for part in np.split(ROWS, 16):
        mapping.call("extend", "b", tensor(part))
    held = pieces(mapping, mapping.call("values", "b", start=3))
    for _ in range(3):
        mapping.call("extend", "b", tensor(-ROWS))
    drained = pieces(mapping, mapping.call("drain", "b"))
    mapping.call("delete", "b")
    daemon.kill()
    assert (read(held) == ROWS[3:]).all() and (read(drained) == -ROWS).all()


def test_a_client_cannot_change_the_daemons_copy(mapping):
    mapping.call("extend", "b", tensor(ROWS))
    fd, _, size = pieces(mapping, mapping.call("values", "b"))[0]
    for harm in (
        lambda: os.pwrite(fd, b"x", 0),
        lambda: os.ftruncate(fd, 0),
        lambda: mmap.mmap(fd, size),
    ):
        with pytest.raises(PermissionError):
            harm()
    mapping.call("extend", "b", tensor(ROWS))
    assert mapping.call("reduce", "b", "sum", plain=True) == 2 * ROWS.sum()


def test_a_client_that_did_not_ask_gets_bytes(wire):
    wire.call("extend", "b", tensor(ROWS))
    assert (array(wire.call("values", "b")) == ROWS).all() and wire.descriptors == []


def test_mapped_bytes_do_not_count_towards_max_message(start_daemon):
    wire = start_daemon("--max-message", "1M").connect()
    wire.call("hello", mapped=True)
    for part in np.split(ROWS, 16):
        wire.call("extend", "b", tensor(part))
    assert (read(pieces(wire, wire.call("values", "b"))) == ROWS).all()


def test_pipelined_reads_each_get_their_own_descriptors(mapping):
    mapping.call("extend", "b", tensor(ROWS[:200_000]))
    for _ in range(70):
        mapping.send("values", "b")
    results = [mapping.result() for _ in range(70)]
    assert not isinstance(results[0]["data"], bytes)
    for value in results:
        got = array(value) if isinstance(value["data"], bytes) else read(pieces(mapping, value))
        assert (got == ROWS[:200_000]).all()
