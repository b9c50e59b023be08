"""On a full disk, removing data always works, and gives room back."""

import itertools

import numpy as np
import pytest

from durability import disk
from durability.disk import MIB, fill, is_accepted
from support.daemon import wait_until
from support.wire import Refused, tensor

QUOTA = 6 * MIB


def call_all(wire, requests):
    """A few at a time, for speed."""
    requests, results = iter(requests), []
    while batch := list(itertools.islice(requests, 50)):
        for request in batch:
            wire.send(*request)
        results += [wire.result() for _ in batch]
    return results


def names(wire, method="list"):
    found = []
    while page := wire.call(method, after=found[-1] if found else None):
        found += [info["name"] for info in page]
    return found


def wait_for_room(wire, size):
    wait_until(lambda: is_accepted(wire, "append", "more", bytes(size)), "room")
    wait_until(lambda: is_accepted(wire, "flush", sync=True), "a sync")


def test_a_refusal_says_how_to_make_room(start_on_faulty_disk):
    daemon = start_on_faulty_disk(quota=QUOTA)
    with daemon.connect() as wire:
        wire.call("hello", errors="data")
        wire.send("append", "big", bytes(QUOTA))
        _, message, data = wire.response()[2]
    assert "No space left on device" in message and "tensorctl rm" in message
    assert data == {"limit": "disk"}


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("lister", "remover"), [("list", "delete"), ("runs", "delete_run")])
def test_any_number_of_things_can_be_deleted(start_on_faulty_disk, restarts, lister, remover):
    """Their long names alone take more than the least reserve."""
    daemon = start_on_faulty_disk(quota=2 * QUOTA)
    with daemon.connect() as wire:
        call_all(wire, (("log", f"{n:0200}", {"m": 1}) for n in range(6000)))
        fill(wire, "big")
    disk.set_fault(daemon, "quota", disk.disk_usage(daemon))
    if restarts:
        daemon.restart()
    with daemon.connect() as wire:
        wire.call("hello", writer=1)
        assert all(call_all(wire, ((remover, name) for name in names(wire, lister))))
        wait_for_room(wire, MIB)
    daemon.kill()
    with daemon.start().connect() as wire:
        assert set(names(wire)) <= {"big", "more"}
    assert "no room to record" not in daemon.log


@pytest.mark.parametrize("restarts", [False, True])
def test_deleting_a_part_gives_its_room_back(start_on_faulty_disk, restarts):
    daemon = start_on_faulty_disk(quota=4 * QUOTA)
    with daemon.connect() as wire:
        wire.call("append", "old", bytes(3 * MIB))
        count = fill(wire, "big")
    if restarts:
        daemon.restart()
    with daemon.connect() as wire:
        wire.call("delete", "old")
        wait_for_room(wire, 5 * MIB // 2)
    assert len(disk.rows_after_a_kill(daemon, "big")) == count


def test_a_consumer_outlasts_the_reserve(start_on_faulty_disk):
    """Each drain and take is recorded at a greater cost than the row that it frees."""
    daemon = start_on_faulty_disk("--fsync", "always", quota=QUOTA)
    count = 4000
    with daemon.connect() as wire:
        wire.call("extend", "queue", tensor(np.arange(count + 1)))
        wire.call("accumulate", "sum", 5)
        fill(wire, "big")
        disk.set_fault(daemon, "quota", disk.disk_usage(daemon))
        first = disk.last_journal(daemon)
        for n in range(count):
            assert wire.call("drain", "queue", limit=1, plain=True) == [n]
        assert wire.call("take", "sum", plain=True) == {"count": 1, "value": 5}
        wait_until(lambda: not first.exists(), "the reserve to be renewed")
    assert "no room to record" not in daemon.log
    assert disk.rows_after_a_kill(daemon, "queue") == [count]


def test_a_consumer_leaves_room_for_a_snapshot_of_what_a_delete_keeps(start_on_faulty_disk):
    """Its rows cannot go to rest, so a snapshot has to hold them."""
    flags = ("--compact-slack", "64K", "--fsync", "never")
    daemon = start_on_faulty_disk(*flags, quota=QUOTA, fail_rows=0)
    count = 20_000
    with daemon.connect() as wire:
        wire.call("extend", "queue", tensor(np.arange(count + 1)))
        fill(wire, "big")
        disk.set_fault(daemon, "quota", disk.disk_usage(daemon))
        wire.call("hello", writer=1)
        for n in range(count):
            assert wire.call("drain", "queue", limit=1, plain=True) == [n]
        assert "no room to record" in daemon.log
        wire.call("delete", "big")
        wait_for_room(wire, MIB)
    assert disk.rows_after_a_kill(daemon, "queue") == [count]


def test_garbage_goes_before_it_has_filled_a_small_disk(start_on_faulty_disk):
    daemon = start_on_faulty_disk(quota=2 * QUOTA)
    with daemon.connect() as wire:
        wire.call("create", "capped", {}, max_rows=20)
        for _ in range(400):
            wire.call("append", "capped", bytes(100_000))
        assert wire.call("info", "capped")["total"] == 400


@pytest.fixture
def cornered(start_on_faulty_disk):
    """Its disk cannot reserve room, and has none at all."""
    daemon = start_on_faulty_disk(no_reserving=0)
    with daemon.connect() as wire:
        wire.call("extend", "queue", [1, 2, 3])
        wire.call("append", "big", bytes(MIB))
        wire.call("flush", sync=True)
    disk.set_fault(daemon, "quota", disk.disk_usage(daemon) - 1)
    return daemon


@pytest.mark.parametrize("restarts", [False, True])
def test_removals_that_cannot_be_recorded_go_on_and_no_sync_hides_it(cornered, restarts):
    if restarts:
        cornered.kill()
        cornered.start()
    with cornered.connect() as wire:
        assert wire.call("drain", "queue", limit=1, plain=True) == [1]
        assert wire.call("drain", "queue", limit=1, plain=True) == [2]
        assert "no room to record" in cornered.log
        with pytest.raises(Refused, match=r"io: .*No space left"):
            wire.call("flush", sync=True)
        disk.clear_fault(cornered, "quota")
        wait_for_room(wire, 1)
    assert disk.rows_after_a_kill(cornered, "queue") == [3]


def test_a_stop_says_that_removals_were_not_recorded(cornered):
    with cornered.connect() as wire:
        assert wire.call("delete", "queue")
    cornered.process.terminate()
    assert cornered.process.wait(60) == 1
    with cornered.start().connect() as wire:
        assert names(wire) == ["big", "queue"]


def test_deleting_everything_needs_no_room(cornered):
    with cornered.connect() as wire:
        assert wire.call("delete", "queue") and wire.call("delete", "big")
        wait_for_room(wire, MIB // 2)
    cornered.kill()
    with cornered.start().connect() as wire:
        assert names(wire) == ["more"]
