"""How much of the disk the daemon takes, and that it gives it back."""

import threading
from contextlib import closing

import pytest

from durability import disk
from durability.disk import MIB, is_accepted
from durability.rows import ROW_SIZE, check_losses, check_rows, extend, log_losses, rows
from durability.writers import RingWriter
from support.daemon import wait_until
from support.feed import row_record
from support.resting import SOON_IDLE, row_files, wait_until_at_rest
from support.wire import Refused, tensor

PER_MIB = MIB // ROW_SIZE


def rows_size(daemon):
    return disk.disk_usage(daemon, "rows/*")


def fill(wire, *names):
    """Extends each in turn until one is refused. Returns that, and the rows that all have."""
    for count in range(0, 200 * PER_MIB, 16):
        try:
            for name in names:
                extend(wire, name, count, count + 16)
        except Refused as refusal:
            assert refusal.code == "io"
            return refusal, count
    raise AssertionError("nothing was refused")


@pytest.mark.parametrize("memory", ["16M", "1G"])
def test_max_disk_bounds_the_directory_until_a_delete_makes_room(start_on_faulty_disk, memory):
    daemon = start_on_faulty_disk("--max-disk", "48M", "--max-memory", memory, peak=0)
    with daemon.connect() as wire:
        wire.call("hello", errors="data")
        refusal, count = fill(wire, "a", "b")
        assert f"max_disk is {48 * MIB} bytes" in refusal.message
        assert refusal.data == {"limit": "disk", "max": 48 * MIB}
        assert 2 * count > 36 * PER_MIB
        assert daemon.log.index("is filling up") < daemon.log.index("no room in")
        assert check_rows(wire, "b") == count
        wire.call("delete", "a")
        extend(wire, "b", count, count + 12 * PER_MIB)
    assert disk.peak_usage(daemon) <= 48 * MIB
    daemon.kill()
    with daemon.start().connect() as wire:
        assert check_rows(wire, "b") == count + 12 * PER_MIB


@pytest.mark.parametrize("limit", ["max_disk", "quota"])
def test_deleting_makes_room_when_all_packs_are_shared(start_on_faulty_disk, limit):
    flags = ("--max-memory", "16M", "--compact-slack", "4M")
    if limit == "quota":
        daemon = start_on_faulty_disk(*flags, quota=32 * MIB)
    else:
        daemon = start_on_faulty_disk(*flags, "--max-disk", "32M")
    disk.set_fault(daemon, "peak")
    names = [f"b{n:02}" for n in range(16)]
    with daemon.connect() as wire:
        _, count = fill(wire, *names)
        assert not row_files(daemon, "*.column")
        assert [info["name"] for info in wire.call("list")] == names
        for name in names[::2]:
            wire.call("delete", name)
        for at in range(0, 6 * PER_MIB, 32):
            batch = tensor(rows(at, at + 32))
            wait_until(lambda batch=batch: is_accepted(wire, "extend", "new", batch), "room")
    assert limit == "quota" or disk.peak_usage(daemon) <= 32 * MIB
    daemon.kill()
    with daemon.start().connect() as wire:
        assert all(check_rows(wire, name) >= count for name in names[1::2])


def test_a_directory_over_its_limit_opens_and_can_be_emptied(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "16M")
    with daemon.connect() as wire:
        extend(wire, "old", 0, 24 * PER_MIB)
        extend(wire, "kept", 0, PER_MIB)
    daemon.command += ["--max-disk", "12M"]
    with daemon.restart().connect() as wire:
        assert not is_accepted(wire, "append", "new", bytes(MIB))
        assert check_rows(wire, "old") == 24 * PER_MIB
        wire.call("delete", "old")
        extend(wire, "kept", PER_MIB, 2 * PER_MIB)
    assert "no room to record" not in daemon.log


def test_a_ring_writer_stalls_at_max_disk(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-disk", "8M")
    with closing(RingWriter(daemon, "w")) as writer, daemon.connect() as wire:
        writer.flush()
        disk.fill(wire, "big")

        def stalls():
            """A compaction may still find a little room."""
            while writer.ring.room > 4096:
                writer.put()
            writer.wire.send("flush")
            if not (unanswered := disk.is_unanswered(writer.wire)):
                writer.wire.result()
            return unanswered

        wait_until(stalls, "the writer to stall")
        assert disk.disk_usage(daemon) <= 8 * MIB
        wire.call("delete", "big")
        writer.wire.result()
        writer.check(wire)


def test_the_last_of_a_disk_is_left_to_others(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "16M", disk_size=80 * MIB, peak=0)
    with daemon.connect() as wire:
        refusal, count = fill(wire, "big")
        assert "leave the last of its disk" in refusal.message and "is filling up" in daemon.log
        assert count > 60 * PER_MIB and disk.peak_usage(daemon) <= 76 * MIB
        disk.set_fault(daemon, "disk_size", 100 * MIB)
        extend(wire, "big", count, count + 8 * PER_MIB)


def test_a_directory_smaller_than_memory_may_take_the_whole_disk(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "1G", disk_size=24 * MIB)
    with daemon.connect() as wire:
        assert "No space left on device" in fill(wire, "big")[0].message


def test_deleting_runs_tidies_their_packs(start_on_faulty_disk):
    daemon = start_on_faulty_disk(*SOON_IDLE)
    with daemon.connect() as wire:
        for start in range(0, 3000, 1000):
            for run in range(12):
                log_losses(wire, run, start, start + 1000)
        wait_until_at_rest(daemon, *(f"run{run}/loss" for run in range(12)))
        before = rows_size(daemon)
        for run in set(range(12)) - {1, 5, 9}:
            wire.call("delete_run", f"run{run}")
        wait_until(lambda: rows_size(daemon) < before * 0.4, "the packs to be tidied")
    daemon.kill()
    with daemon.start().connect() as wire:
        for run in (1, 5, 9):
            assert check_losses(wire, run) == 3000
            wire.call("delete_run", f"run{run}")
    wait_until(lambda: not row_files(daemon), "the last pack to go")


def test_draining_a_queue_gives_its_room_back(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "16M", "--compact-slack", "2M")
    with daemon.connect() as wire:
        extend(wire, "queue", 0, 40 * PER_MIB)
        for _ in range(30):
            wire.call("drain", "queue", limit=PER_MIB)
        wait_until(lambda: disk.disk_usage(daemon) < 22 * MIB, "the drained files to go")
        check_rows(wire, "queue")
        for _ in range(10):
            wire.call("drain", "queue", limit=PER_MIB)
        wait_until(lambda: disk.disk_usage(daemon) < 4 * MIB and not row_files(daemon))


@pytest.mark.parametrize(("size", "memory", "slack"), [(32, 16, 4), (32, 1024, 4), (3, 1024, 16)])
def test_a_capped_buffer_turns_over_in_bounded_room(start_on_faulty_disk, size, memory, slack):
    """Even while a sync stalls, which costs a second slack."""
    daemon = start_on_faulty_disk(f"--max-memory={memory}M", f"--compact-slack={slack}M")
    settled = 2 * size * PER_MIB
    with daemon.connect() as wire:
        wire.call("create", "ring", {}, max_rows=size * PER_MIB)
        extend(wire, "ring", 0, settled)
        disk.set_fault(daemon, "peak", 0)
        disk.set_fault(daemon, "hold_sync")
        writer = threading.Thread(target=extend, args=(wire, "ring", settled, 160 * PER_MIB))
        writer.start()
        writer.join(1)
        disk.clear_fault(daemon, "hold_sync")
        writer.join()
        assert wire.call("info", "ring")["total"] == 160 * PER_MIB
        check_rows(wire, "ring")
    assert size * MIB < disk.peak_usage(daemon) <= (1.5 * size + 2 * slack) * MIB


def test_a_capped_buffer_that_fits_max_disk_is_never_refused(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-disk", "24M", peak=0, slow_rows=3000)
    with daemon.connect() as wire:
        wire.call("create", "ring", {}, max_rows=14 * PER_MIB)
        extend(wire, "ring", 0, 70 * PER_MIB)
    assert disk.peak_usage(daemon) <= 24 * MIB


def test_a_writer_that_outruns_the_disk_waits_and_leaves_a_short_journal(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--compact-slack", "2M", "--max-memory", "1G", hold_rows=0)
    with daemon.connect() as wire, daemon.connect() as other:
        writer = threading.Thread(target=extend, args=(wire, "big", 0, 64 * PER_MIB))
        writer.start()
        wait_until(lambda: row_files(daemon))
        wait_until(lambda: other.call("info", "big")["size"] >= 8 * PER_MIB)
        writer.join(0.3)
        assert other.call("info", "big")["size"] < 9 * PER_MIB
        disk.clear_fault(daemon, "hold_rows")
        writer.join()
    daemon.kill()
    assert sum(path.stat().st_size for path in disk.files(daemon, "*.journal")) < 32 * MIB
    with daemon.start().connect() as wire:
        assert check_rows(wire, "big") == 64 * PER_MIB


def test_no_wait_writes_outlast_a_slow_disk(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "16M", slow_rows=30_000)
    with closing(RingWriter(daemon, "w")) as writer:
        writer.flush()
        for row in rows(0, 40 * PER_MIB):
            record = row_record("big", row)
            if len(record) > writer.ring.room:
                writer.flush()
            writer.ring.write(record)
        writer.flush()
        assert check_rows(writer.wire, "big") == 40 * PER_MIB
