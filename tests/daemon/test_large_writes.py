"""Writes that come in parcels, that are finished on other threads, or that lie in bundles."""

import mmap
import os
import struct

import msgpack
import numpy as np
import pytest

from support.daemon import wait_until
from support.process import descriptor_count
from support.wire import Refused, array, params, tensor

ROWS = np.arange(8_001 * 100, dtype="int64").reshape(-1, 100)  # which end inside a page


def open_parcel(wire, size=ROWS.nbytes):
    wire.call("hello", mapped=True)
    try:
        wire.call("open_parcel", size)
    except Refused as refusal:
        if "huge page" in refusal.message:
            pytest.skip("the kernel gives no huge pages")
        raise
    return open(wire.descriptors.pop(), "r+b", buffering=0)


def in_parcel(rows, offset=0):
    return tensor(rows) | {"data": msgpack.ExtType(5, struct.pack("<QQ", offset, rows.nbytes))}


def send_parcel(wire, rows):
    with open_parcel(wire, rows.nbytes) as file:
        file.write(rows.data)
    wire.call("seal_parcel")
    return in_parcel(rows)


def values(daemon, name):
    with daemon.connect() as wire:
        return array(wire.call("values", name))


@pytest.mark.parametrize("persist", [False, True])
def test_rows_from_a_parcel_outlast_it_and_take_more_rows(start_daemon, persist):
    daemon, large = start_daemon(persist=persist), np.tile(ROWS, (3, 1))
    with daemon.connect() as wire:
        before = wire.call("stats")["memory"], descriptor_count(daemon.process.pid)
        for rows in large, -ROWS:
            wire.call("extend", "b", send_parcel(wire, rows))
        wire.call("close_parcel")
        wire.call("hello", mapped=False)
        wire.call("append", "b", tensor(ROWS[5]))
        assert np.array_equal(array(wire.call("drain", "b", limit=len(ROWS))), ROWS)
        expected = np.concatenate([ROWS, ROWS, -ROWS, ROWS[5:6]])
        assert np.array_equal(values(daemon, "b"), expected)
        if persist:
            daemon.kill()
            assert np.array_equal(values(daemon.start(), "b"), expected)
            return
        wire.call("delete", "b")
        wait_until(lambda: descriptor_count(daemon.process.pid) <= before[1])
        wait_until(lambda: wire.call("stats")["memory"] < before[0] + (1 << 20))


def test_a_parcel_is_used_only_once_nobody_can_change_it(wire):
    with pytest.raises(Refused, match="no parcel"):
        wire.call("seal_parcel")
    with open_parcel(wire) as file:
        with pytest.raises(PermissionError):
            file.truncate(0)
        with mmap.mmap(file.fileno(), ROWS.nbytes) as mapping:
            mapping[:] = ROWS.tobytes()
            with pytest.raises(Refused, match="cannot seal"):
                wire.call("seal_parcel")
            with pytest.raises(Refused, match="must be sealed"):
                wire.call("accumulate", "sum", in_parcel(ROWS))
        wire.call("seal_parcel")
        with pytest.raises(PermissionError):
            file.write(b"x")
    with pytest.raises(Refused, match="outside"):
        wire.call("accumulate", "sum", in_parcel(ROWS, offset=1 << 30))
    assert wire.call("accumulate", "sum", in_parcel(ROWS)) == 1
    wire.call("hello", mapped=False)
    assert np.array_equal(array(wire.call("values", "sum")), ROWS)


def test_parcels_keep_to_the_limits_and_go_with_their_client(start_daemon):
    daemon = start_daemon("--max-memory", "48M", "--max-message", "8M")
    with daemon.connect() as first, daemon.connect() as second:
        before, rows = second.call("stats")["memory"], send_parcel(first, ROWS)
        with pytest.raises(Refused, match="max_message"):
            first.call("extend", "b", {"tuple": [rows, rows]})
        with pytest.raises(Refused, match="the parcels of all"):
            open_parcel(second)
        first.send("extend", "b", rows)
        first.send("delete", "b")
        first.send("open_parcel", ROWS.nbytes)
        first.close()
        wait_until(lambda: second.call("stats")["memory"] < before + (1 << 20))
        open_parcel(second).close()


def test_whatever_follows_a_large_write_sees_all_of_it(daemon, wire):
    """`take` resumes at once, `tail` and others' calls are held back, and its own come after."""
    with daemon.connect() as waiter, daemon.connect() as taker, daemon.connect() as other:
        taker.send("take", "sum", count=2)
        taker.call("stats")
        waiter.send("tail", "b", 0)
        waiter.call("stats")
        requests = [
            ("extend", "b", tensor(ROWS)),
            ("accumulate", "sum", tensor(ROWS)),
            ("accumulate", "sum", tensor(ROWS)),
            ("extend", "gone", tensor(ROWS)),
            ("delete", "gone"),
        ]
        for number, (method, *arguments) in enumerate(requests):
            wire.socket.sendall(msgpack.packb([0, number, method, params(arguments, {})]))
            if number == 0:
                wait_until(lambda: other.call("list"))
                assert other.call("reduce", "b", "sum", plain=True) == ROWS.sum(0).tolist()
        assert [wire.result() for _ in requests] == [len(ROWS), 1, 2, len(ROWS), True]
        assert np.array_equal(array(waiter.result()["rows"]), ROWS)
        assert np.array_equal(array(taker.result()["value"]), 2 * ROWS)


def test_a_large_write_is_whole_though_its_writer_leaves_or_the_daemon_stops(start_daemon):
    daemon = start_daemon(persist=True)
    with daemon.connect() as wire:
        wire.call("create", "gone", {}, temporary=True)
        wire.send("extend", "b", tensor(ROWS))
        wire.send("extend", "gone", tensor(ROWS))
    with daemon.connect() as wire:
        wait_until(lambda: [info["name"] for info in wire.call("list")] == ["b"])
        wire.send("accumulate", "sum", tensor(ROWS))
        wire.send("shutdown")
        assert wire.result() == 1
    assert daemon.process.wait(60) == 0
    assert np.array_equal(values(daemon.start(), "b"), ROWS)


def test_a_bundle_goes_as_one_descriptor_to_those_who_ask(wire):
    members = {f"m{i}": part for i, part in enumerate(np.array_split(ROWS, 100))}
    wire.call("create", "b", {}, max_rows=1)
    wire.call("append", "b", {"record": {name: tensor(each) for name, each in members.items()}})
    wire.call("hello", mapped=True)
    assert np.array_equal(array(wire.call("values", "b")["record"]["m7"])[0], members["m7"])
    wire.call("hello", bundles=True)
    assert isinstance(wire.call("values", "b", fields=["m1"])["record"]["m1"]["data"], bytes)
    result = wire.call("values", "b")["record"]
    (fd,) = wire.descriptors
    wire.call("delete", "b")
    for name, value in result.items():
        offset, size = struct.unpack("<QQ", value["data"].data)
        assert os.pread(fd, size, offset) == members[name].tobytes()
    with pytest.raises(PermissionError):
        os.pwrite(fd, b"x", 0)
    os.close(fd)
