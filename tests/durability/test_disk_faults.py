"""A disk that fills, fails, stalls or loses power."""

import itertools
import random
import resource
import select
import time
from contextlib import closing

import msgpack
import pytest

from durability import disk, everything
from durability.disk import MIB, cut_power, fill, is_accepted, is_unanswered, rows_after_a_kill
from durability.model.pair import difference
from durability.writers import RingWriter
from support.daemon import wait_until
from support.process import wakeups
from support.wire import Refused


def test_full_disk_refuses_writes_but_not_reads_or_removals(start_on_faulty_disk):
    daemon = start_on_faulty_disk()
    disk.set_fault(daemon, "quota", 4 * MIB)
    with daemon.connect() as wire:
        wire.call("extend", "queue", [1, 2, 3])
        wire.call("accumulate", "sum", 5)
        wire.call("append", "old", 1)
        count = fill(wire, "big")
        with pytest.raises(Refused, match=r"io: .*journal: No space left on device"):
            wire.call("append", "big", bytes(1000))
        assert wire.call("info", "big")["size"] == count > 8
        assert wire.call("drain", "queue", limit=1, plain=True) == [1]
        assert wire.call("take", "sum", plain=True) == {"count": 1, "value": 5}

    daemon.restart()
    with daemon.connect() as wire:
        assert not is_accepted(wire, "append", "big", bytes(1000))
        assert wire.call("delete", "old")
        disk.clear_fault(daemon, "quota")
        wait_until(lambda: is_accepted(wire, "append", "queue", 4))
    assert rows_after_a_kill(daemon, "queue") == [2, 3, 4]
    with daemon.connect() as wire:
        sizes = {info["name"]: info["size"] for info in wire.call("list")}
        assert sizes == {"big": count, "queue": 3, "sum": 0}


def test_a_write_of_any_kind_that_the_disk_refuses_changes_nothing(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--fsync", "always")
    writes = [
        ("set_ttl", "p/text", 1000),
        ("set_run_ttl", "p/run", 1000),
        ("set_run", "p/run", {"a": 1}, {"status": "failed"}),
        ("new_run", "new"),
        ("hold", "p/run", 1),
        ("rename", "p/text", "new"),
        ("rename_run", "p/run", "new"),
        ("set_priorities", "p/text", [0], [2]),
        ("extend", "p/text", ["a"], {"priorities": [2], "attrs": {"a": 1}}),
        ("create", "new", {}, {"ttl": 1000, "max_rows": 5, "on_full": "refuse"}),
        ("log", "new", {"a": 1, "b": "text"}),
        ("accumulate", "p/places", 1, {"indices": [0]}),
        ("accumulate", "p/sketch", [1, 2]),
        ("accumulate", "new", [1, 2], {"op": "quantiles"}),
    ]
    everything.write_everything(daemon, "p")
    everything.write_places_and_sketches(daemon, "p")
    with daemon.connect() as wire, daemon.connect() as stuck:
        disk.set_fault(daemon, "fail_write")
        stuck.send("append", "n", 0)
        wait_until(lambda: "Input/output error" in daemon.log)
        before = [wire.call("runs"), wire.call("list", pattern="p/*")]
        for write in writes:
            assert not is_accepted(wire, *write), write
        assert not difference([wire.call("runs"), wire.call("list", pattern="p/*")], before)
        assert wire.call("list", pattern="new*") == []
        disk.clear_fault(daemon, "fail_write")
        stuck.result()


def test_deleting_the_data_mends_a_disk_with_no_room_at_all(start_on_faulty_disk):
    daemon = start_on_faulty_disk()
    disk.set_fault(daemon, "quota", 4 * MIB)
    with daemon.connect() as wire:
        wire.call("append", "kept", 1)
        fill(wire, "big")
        disk.set_fault(daemon, "quota", disk.disk_usage(daemon))
        wire.call("delete", "big")
        wait_until(lambda: is_accepted(wire, "append", "more", bytes(MIB)))
    assert rows_after_a_kill(daemon, "kept") == [1]


@pytest.fixture
def stuck_writer(start_on_faulty_disk):
    """Its ring holds records for which its daemon's disk has no room."""
    daemon = start_on_faulty_disk()
    disk.set_fault(daemon, "quota", 3 * MIB)
    with closing(RingWriter(daemon, "w")) as writer:
        writer.flush()
        with daemon.connect() as wire:
            fill(wire, "big")
        writer.put()
        yield writer


def test_ring_writer_waits_for_room(stuck_writer):
    daemon = stuck_writer.daemon
    stuck_writer.wire.send("flush")
    assert is_unanswered(stuck_writer.wire) and stuck_writer.ring.tail == 0
    disk.clear_fault(daemon, "quota")
    stuck_writer.wire.result()
    with daemon.connect() as wire:
        stuck_writer.check(wire)


def test_a_resume_does_not_overtake_what_a_dead_worker_left(stuck_writer):
    daemon = stuck_writer.daemon
    stuck_writer.wire.send("flush")
    assert is_unanswered(stuck_writer.wire)
    stuck_writer.close()
    with daemon.connect() as wire:
        wire.call("hello", errors="data")
        with pytest.raises(Refused, match="io: a client that has ended") as refusal:
            wire.call("rewind", "w", 2)
        assert refusal.value.data == {"limit": "disk"}
        with pytest.raises(Refused, match="io: a client that has ended"):
            wire.call("new_run", "w", replace=True)
        assert not wire.call("delete_run", "another")
        disk.clear_fault(daemon, "quota")
        wait_until(lambda: is_accepted(wire, "rewind", "w", 2))
        assert wire.call("values", "w/a", plain=True, fields=["step"]) == {"step": [0, 1]}


def test_a_stop_says_when_a_full_disk_leaves_records_in_a_ring(stuck_writer):
    daemon = stuck_writer.daemon
    daemon.process.terminate()
    assert daemon.process.wait(60) == 1
    assert "bytes of no-wait writes could not be taken" in daemon.log
    disk.clear_fault(daemon, "quota")
    with daemon.start().connect() as wire:
        stuck_writer.flush()
        stuck_writer.check(wire)


def test_file_size_limit_is_a_full_disk(start_daemon):
    daemon = start_daemon(persist=True)
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (3 * MIB, unlimited))
    with daemon.connect() as wire:
        count = fill(wire, "big")
        with pytest.raises(Refused, match=r"io: .*File too large"):
            wire.call("append", "big", bytes(1000))
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_until(lambda: is_accepted(wire, "append", "big", bytes(1000)))
    assert len(rows_after_a_kill(daemon, "big")) == count + 1


@pytest.mark.parametrize("fault", ["fail_write", "fail_sync"])
def test_one_failure_is_redone_in_a_new_file(start_on_faulty_disk, fault):
    daemon = start_on_faulty_disk("--fsync", "always")
    with daemon.connect() as wire:
        wire.call("append", "n", 0)
        first_id, failed = wire.call("info", "n")["id"], disk.last_journal(daemon)
        disk.set_fault(daemon, fault, 1)
        assert wire.call("append", "n", 1) == 2
        assert not failed.exists()
        assert wire.call("append", "n", 2) == 3
    assert "Input/output error" in daemon.log
    assert rows_after_a_kill(daemon, "n") == [0, 1, 2]
    with daemon.connect() as wire:
        assert wire.call("info", "n")["id"] == first_id


@pytest.mark.parametrize("fault", ["fail_write", "fail_sync"])
def test_replies_wait_while_the_disk_keeps_failing(start_on_faulty_disk, fault):
    daemon = start_on_faulty_disk("--fsync", "always")
    with daemon.connect() as writer, daemon.connect() as remover, daemon.connect() as other:
        writer.call("extend", "n", [0, 1])
        writer.call("append", "quiet", 7)
        disk.set_fault(daemon, fault)
        writer.send("append", "n", 2)
        wait_until(lambda: "Input/output error" in daemon.log)
        remover.send("drain", "n", limit=1, plain=True)
        assert is_unanswered(writer) and is_unanswered(remover)
        with pytest.raises(Refused, match=r"io: .*Input/output error"):
            other.call("append", "n", 9)
        assert other.call("values", "quiet", plain=True) == [7]

        disk.clear_fault(daemon, fault)
        assert (writer.result(), remover.result()) == (3, [0])
        assert other.call("append", "n", 3) == 3
    assert rows_after_a_kill(daemon, "n") == [1, 2, 3]


def test_large_write_that_fails_is_refused_and_leaves_nothing(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--fsync", "never")
    with daemon.connect() as wire:
        wire.call("append", "big", b"first")
        disk.set_fault(daemon, "fail_write", 1)
        assert not is_accepted(wire, "append", "big", bytes(MIB))
        wait_until(lambda: is_accepted(wire, "append", "big", b"last"))
    assert rows_after_a_kill(daemon, "big") == [b"first", b"last"]


@pytest.mark.parametrize("mended", [True, False])
def test_stop_redoes_a_failed_sync_or_says_that_it_could_not(start_on_faulty_disk, mended):
    daemon = start_on_faulty_disk("--fsync", "never")
    with daemon.connect() as wire:
        wire.call("append", "n", 0)
    disk.set_fault(daemon, "fail_sync", 1 if mended else 0)
    daemon.process.terminate()
    assert daemon.process.wait(60) == (0 if mended else 1)
    assert ("may be lost" in daemon.log) != mended
    disk.clear_fault(daemon, "fail_sync")
    assert rows_after_a_kill(daemon, "n") == [0]


@pytest.mark.parametrize("policy", ["always", "second", "never"])
def test_who_waits_for_a_sync(start_on_faulty_disk, policy):
    daemon = start_on_faulty_disk("--fsync", policy)
    with daemon.connect() as writer, daemon.connect() as other:
        disk.set_fault(daemon, "hold_sync")
        writer.send("append", "n", 0)
        if policy != "always":
            writer.result()
            writer.send("flush", sync=True)
        assert is_unanswered(writer)
        assert other.call("hello")
        disk.clear_fault(daemon, "hold_sync")
        writer.result()


def test_syncs_come_by_themselves_and_stop_when_idle(start_on_faulty_disk):
    daemon = start_on_faulty_disk()
    disk.set_fault(daemon, "hold_sync")  # a sync adds a mark, which no later sync covers
    with daemon.connect() as wire:
        wire.call("append", "n", 0)
    journal = disk.last_journal(daemon)
    written = journal.stat().st_size
    disk.clear_fault(daemon, "hold_sync")
    wait_until(lambda: disk.synced_size(daemon, journal) >= written, "a sync")

    def sleeps_for_a_period():
        before = wakeups(daemon.process.pid)
        time.sleep(1.2)
        return wakeups(daemon.process.pid) == before

    time.sleep(0.1)
    wait_until(sleeps_for_a_period, "an idle daemon")


def test_writers_that_outrun_a_compaction_wait_for_it(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--compact-slack", "256K")
    disk.set_fault(daemon, "hold_snapshot")
    with daemon.connect() as writer, daemon.connect() as other:
        writer.call("create", "slot", {"dtype": "bytes"}, max_rows=1)
        for sent in itertools.count(1):
            assert sent < 40
            writer.send("append", "slot", bytes(64 << 10))
            wait_until(lambda: disk.is_compacting(daemon) or not is_unanswered(writer))
            if is_unanswered(writer):
                break
            writer.result()
        assert other.call("info", "slot")["size"] == 1
        disk.clear_fault(daemon, "hold_snapshot")
        writer.result()
        assert other.call("info", "slot")["total"] == sent


def has_answer(wire):
    return bool(select.select([wire.socket], [], [], 0)[0])


def waiting_for_disk(wire):
    return sum(client["state"] == "disk" for client in wire.call("clients"))


def test_some_small_writes_pass_a_writer_that_waits_for_a_compaction(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--compact-slack", "256K")
    disk.set_fault(daemon, "hold_snapshot")
    with daemon.connect() as large, daemon.connect() as small, daemon.connect() as onlooker:

        def appends_until(waiting, wire, name, row):
            """How many are answered before so many clients wait for the disk."""
            for count in range(100):
                wire.send("append", name, row)
                wait_until(lambda: has_answer(wire) or waiting_for_disk(onlooker) == waiting)
                if not has_answer(wire):
                    return count
                wire.result()
            pytest.fail(f"{name} never waits")

        large.call("create", "slot", {"dtype": "bytes"}, max_rows=1)
        large.call("append", "slot", bytes(1 << 20))
        large.call("append", "slot", b"")
        wait_until(lambda: len(disk.files(daemon, "*.journal")) > 1, "a compaction")
        appends_until(1, large, "slot", bytes(64 << 10))
        assert appends_until(2, small, "notes", bytes(1000)) == 4  # a 64th of the slack
        disk.clear_fault(daemon, "hold_snapshot")
        assert small.result() == 5
    assert disk.rows_after_a_kill(daemon, "notes") == [bytes(1000)] * 5


@pytest.mark.parametrize("slack", ["64M", "4K"])
def test_power_cut_loses_nothing_that_flush_confirmed(start_on_faulty_disk, slack):
    daemon = start_on_faulty_disk("--fsync", "never", "--compact-slack", slack)
    rng = random.Random(3)
    held = 0
    for _ in range(12):
        with daemon.connect() as wire:
            for batch in range(8):
                held = wire.call("extend", "n", list(range(held, held + 200)))
                disk.make_garbage(wire, rng.randrange(1, 4 * held))
                if batch == 3:
                    wire.call("flush", sync=True)
                    confirmed = held
        cut_power(daemon, rng)
        with daemon.start().connect() as wire:
            rows = wire.call("values", "n", plain=True)
        held = len(rows)
        assert rows == list(range(held)) and held >= confirmed and held % 200 == 0
    assert "torn tail" in daemon.log


def test_a_client_is_not_blamed_for_responses_that_wait_for_the_disk(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "32M")
    with daemon.connect() as patient, daemon.connect() as deaf:
        patient.call("create", "b", {}, persist=False)
        for _ in range(18):
            patient.call("append", "b", bytes(MIB))
        disk.set_fault(daemon, "hold_sync")
        patient.call("append", "n", 0)
        requests = [[0, 1, "flush", [{"sync": True}]], [0, 2, "values", ["b", {"stop": 1}]]]
        patient.socket.sendall(b"".join(map(msgpack.packb, requests)))
        deaf.send("values", "b", stop=1)
        wait_until(lambda: "stopped reading" in daemon.log)
        disk.clear_fault(daemon, "hold_sync")
        assert patient.result() is None
        assert patient.result()["data"] == [bytes(MIB)]
