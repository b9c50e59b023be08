"""Large results as descriptors."""

import itertools
import mmap
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest

from support.daemon import wait_until
from support.process import descriptor_count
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
        assert (elements(mapping, value) == ROWS[:200_000]).all()


def kernel_has_huge_pages():
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    setting = Path("/sys/kernel/mm/transparent_hugepage/shmem_enabled")
    return version >= (6, 1) and setting.exists() and "[deny]" not in setting.read_text()


def elements(wire, value):
    return array(value) if isinstance(value["data"], bytes) else read(pieces(wire, value))


COMPUTED = {
    "step": (lambda wire: wire.call("values", "b", step=-1), ROWS.reshape(-1, 2)[::-1]),
    "reduce": (lambda wire: wire.call("reduce", "b", "max", axis=1), ROWS[1::2]),
    "fold": (lambda wire: wire.call("values", "total"), ROWS),
}


@pytest.mark.skipif(not kernel_has_huge_pages(), reason="this kernel has no huge pages to share")
@pytest.mark.parametrize("kind", COMPUTED)
def test_a_large_computed_result_is_mapped_and_then_only_the_clients(daemon, mapping, kind):
    ask, expected = COMPUTED[kind]
    mapping.call("extend", "b", tensor(ROWS.reshape(-1, 2)))
    mapping.call("accumulate", "total", tensor(ROWS))
    before = mapping.call("stats")["memory"], descriptor_count(daemon.process.pid)
    # It is sent as bytes whenever the kernel has no huge page at hand.
    value = wait_until(lambda: not isinstance((v := ask(mapping))["data"], bytes) and v, "a file")
    wait_until(lambda: mapping.call("stats")["memory"] < before[0] + (1 << 20), "its memory")
    assert descriptor_count(daemon.process.pid) == before[1]
    held = pieces(mapping, value)
    with pytest.raises(PermissionError):
        os.ftruncate(held[0][0], 0)
    daemon.kill()
    assert (read(held) == expected.ravel()).all()


def test_what_cannot_be_asked_for_again_is_not_computed_into_a_file(mapping):
    mapping.call("accumulate", "total", tensor(ROWS))
    assert (array(mapping.call("take", "total")["value"]) == ROWS).all()


def test_a_client_that_does_not_read_gets_one_computed_file_at_most(daemon, mapping):
    mapping.call("extend", "b", tensor(ROWS))
    with daemon.connect() as other:
        expected = itertools.count(other.call("stats")["requests"] + 3)  # each look counts too
        for _ in range(2):
            mapping.send("values", "b", step=-1)
        wait_until(lambda: other.call("stats")["requests"] == next(expected), "both requests")
    first, second = mapping.result(), mapping.result()
    assert (elements(mapping, first) == ROWS[::-1]).all()
    assert isinstance(second["data"], bytes) and (array(second) == ROWS[::-1]).all()


@pytest.mark.parametrize("persist", [False, True])
def test_a_huge_write_is_whole_though_its_message_goes_as_it_is_stored(start_daemon, persist):
    daemon = start_daemon(persist=persist)
    rows = {"a": np.arange(3_000_001), "b": -np.arange(3_000_001)}
    columns = {"record": {name: tensor(column) for name, column in rows.items()}}
    with daemon.connect() as wire:
        wire.call("append", "b", {"record": {"a": 0, "b": 0}})
        wire.send("extend", "b", columns, attrs={"after": "the rows"})
        wire.send("info", "b")
        assert wire.result() == 3_000_002 and wire.result()["attrs"] == {"after": "the rows"}
    if persist:
        daemon.kill()
        daemon.start()
    with daemon.connect() as wire:
        stored = wire.call("values", "b", start=1)["record"]
    assert all((array(stored[name]) == column).all() for name, column in rows.items())
