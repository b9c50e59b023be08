"""Packs and column files, on a disk that fails, loses power, or loses the files."""

import random
import shutil
from contextlib import suppress

import pytest

from durability import disk
from durability.disk import MIB, is_accepted
from durability.rows import ROW_SIZE, check_losses, check_rows, extend, log_losses
from support.daemon import Daemon, wait_until
from support.pausing import paused
from support.resting import SOON_IDLE, row_files, wait_until_at_rest
from support.wire import Refused

PER_MIB = MIB // ROW_SIZE
BUSY = ("--max-memory", "16M", "--compact-slack", "1M", "--max-disk", "64M")


class Work:
    """Keeps column files and packs coming and going. `held` has what was answered, `confirmed`
    what was synced, and both only rise."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.held = {"ring": 0, "small": 0, "run0": 0}
        with daemon.connect() as wire:
            wire.call("create", "ring", {}, max_rows=5 * PER_MIB)
            wire.call("create", "small", {}, max_rows=PER_MIB // 2)
            for _ in range(6):
                self.step(wire)
        self.confirmed = dict(self.held)

    def step(self, wire):
        held = self.held
        for name, count in (("ring", PER_MIB), ("small", 24)):
            extend(wire, name, held[name], held[name] + count)
            held[name] += count
        log_losses(wire, 0, held["run0"], held["run0"] + 400)
        held["run0"] += 400
        extend(wire, "doomed", 0, 48)
        wire.call("flush", sync=True)
        self.confirmed = dict(held)
        wire.call("delete", "doomed")

    def check(self, least):
        with self.daemon.connect() as wire:
            self.held = {name: check_rows(wire, name) for name in ("ring", "small")}
            self.held["run0"] = check_losses(wire, 0)
            if any(info["name"] == "doomed" for info in wire.call("list")):
                check_rows(wire, "doomed")
                wire.call("delete", "doomed")
        assert all(self.held[name] >= least[name] for name in least)


@pytest.mark.parametrize("cuts_power", [False, True])
def test_a_crash_in_any_call_loses_no_row(start_on_faulty_disk, cuts_power):
    daemon = start_on_faulty_disk(*BUSY, "--fsync", "never")
    work, rng = Work(daemon), random.Random(int(cuts_power))
    for _ in range(10):
        disk.set_fault(daemon, "crash_in", rng.randrange(1, 250))
        with suppress(ConnectionError), daemon.connect() as wire:
            while True:
                work.step(wire)
        daemon.process.wait(60)
        disk.clear_fault(daemon, "crash_in")
        if cuts_power:
            disk.cut_power(daemon, rng)
        daemon.start()
        work.check(work.confirmed if cuts_power else work.held)


def test_a_crash_while_packs_are_tidied_loses_no_row(start_on_faulty_disk):
    # With this slack all the rows share one pack, so each round of deletes leaves it to be tidied.
    daemon = start_on_faulty_disk("--compact-slack", "32M", "--fsync", "never")
    rng, names = random.Random(2), [f"b{n}" for n in range(12)]
    with daemon.connect() as wire:
        for at in range(0, 64, 8):
            for name in names:
                extend(wire, name, at, at + 8)
    daemon.restart()
    assert len(disk.files(daemon, "rows/*")) == 1
    for kept, call in zip((8, 5, 3, 2), rng.sample(range(1, 6), 4), strict=True):
        disk.set_fault(daemon, "hold_rows")
        with daemon.connect() as wire:
            while len(names) > kept:
                wire.call("delete", names.pop())
            wire.call("flush", sync=True)
        disk.set_fault(daemon, "crash_in", call)
        disk.clear_fault(daemon, "hold_rows")
        daemon.process.wait(60)
        disk.clear_fault(daemon, "crash_in")
        disk.cut_power(daemon, rng)
        with daemon.start().connect() as wire:
            assert all(check_rows(wire, name) == 64 for name in names)
    wait_until(lambda: disk.disk_usage(daemon, "rows/*") < MIB * 0.8, "the packs to be tidied")


@pytest.mark.parametrize("seed", range(4))
def test_one_failed_call_in_rows_refuses_and_loses_nothing(start_on_faulty_disk, seed):
    daemon = start_on_faulty_disk(*BUSY)
    work = Work(daemon)
    disk.set_fault(daemon, "fail_rows", random.Random(seed).randrange(1, 40))
    with daemon.connect() as wire:
        wait_until(lambda: work.step(wire) or "can be written out again" in daemon.log)
    disk.clear_fault(daemon, "fail_rows")
    disk.cut_power(daemon, random.Random(seed))
    daemon.start()
    work.check(work.confirmed)


def test_with_disk_and_memory_both_full_one_can_list_and_delete(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "16M")
    with daemon.connect() as wire:
        extend(wire, "old", 0, 24 * PER_MIB)
        disk.set_fault(daemon, "fail_rows")
        with pytest.raises(Refused, match=r"io: .*memory is full.*Input/output error"):
            extend(wire, "new", 0, 24 * PER_MIB)
        disk.set_fault(daemon, "quota", disk.disk_usage(daemon))
        disk.clear_fault(daemon, "fail_rows")
    with daemon.connect() as wire:
        assert [info["name"] for info in wire.call("list")] == ["new", "old"]
        wire.call("delete", "old")
        wait_until(lambda: is_accepted(wire, "append", "more", bytes(2 * MIB)), "room")
        count = check_rows(wire, "new")
    daemon.kill()
    with daemon.start().connect() as wire:
        assert check_rows(wire, "new") == count > 0


def test_a_delete_that_cannot_be_recorded_frees_its_files(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--max-memory", "16M", no_reserving=0)
    with daemon.connect() as wire:
        extend(wire, "old", 0, 20 * PER_MIB)
        extend(wire, "kept", 0, 8)
    with daemon.restart().connect() as wire:
        disk.set_fault(daemon, "quota", disk.disk_usage(daemon) - MIB)
        wire.call("delete", "old")
        wait_until(lambda: is_accepted(wire, "append", "more", bytes(MIB)), "room")
        assert "no room to record" in daemon.log and check_rows(wire, "kept") == 8


def put_a_copy_in_place(daemon):
    (daemon.data_dir / "rows").rename(daemon.folder / "elsewhere")
    shutil.copytree(daemon.folder / "elsewhere", daemon.data_dir / "rows")
    shutil.rmtree(daemon.folder / "elsewhere")


MOVES = {
    "directory moved": lambda d: d.data_dir.rename(d.folder / "elsewhere"),
    "rows moved": lambda d: (d.data_dir / "rows").rename(d.folder / "elsewhere"),
    "rows replaced by a copy": put_a_copy_in_place,
}

REMOVALS = {
    "directory removed": lambda d: shutil.rmtree(d.data_dir),
    "rows removed": lambda d: shutil.rmtree(d.data_dir / "rows"),
    "files removed": lambda d: [path.unlink() for path in row_files(d)],
}

BIG = 5 * PER_MIB + 3


@pytest.fixture
def resting(start_on_faulty_disk):
    """Its rows are in a pack and in column files, and nowhere else."""
    daemon = start_on_faulty_disk("--compact-slack", "1M", *SOON_IDLE)
    with daemon.connect() as wire:
        extend(wire, "big", 0, BIG, step=BIG)
        log_losses(wire, 0, 0, 4000)
    return daemon.restart()


@pytest.mark.parametrize("mishap", MOVES)
def test_files_that_were_moved_are_brought_back(resting, mishap):
    with paused(resting):
        MOVES[mishap](resting)
    with resting.connect() as wire:
        assert check_rows(wire, "big") == BIG
        wire.call("flush", sync=True)
    resting.kill()
    shutil.rmtree(resting.folder / "elsewhere", ignore_errors=True)
    with resting.start().connect() as wire:
        assert (check_rows(wire, "big"), check_losses(wire, 0)) == (BIG, 4000)


def test_a_directory_that_was_moved_away_shares_no_later_rows(resting):
    (resting.folder / "other").mkdir()
    other = Daemon(resting.folder / "other", *SOON_IDLE, persist=True)
    resting.data_dir.rename(other.data_dir)
    with resting.connect() as wire:
        extend(wire, "big", BIG, BIG + 8)
    wait_until_at_rest(resting, "big")
    try:
        with other.start().connect() as wire:
            assert check_rows(wire, "big") == BIG
            extend(wire, "big", 0, 8)
        wait_until_at_rest(other, "big")
    finally:
        other.stop()
    with resting.restart().connect() as wire:
        assert check_rows(wire, "big") == BIG + 8


@pytest.mark.parametrize("mishap", REMOVALS)
def test_rows_still_in_memory_outlast_their_files(start_on_faulty_disk, mishap):
    daemon = start_on_faulty_disk("--compact-slack", "256K", "--idle-seconds", "1000")
    with daemon.connect() as wire:
        log_losses(wire, 0, 0, 4000)
        extend(wire, "big", 0, BIG, step=BIG)
        wait_until(lambda: all(info["disk"] for info in wire.call("list")), "rows to be written")
        with paused(daemon):
            REMOVALS[mishap](daemon)
        wire.call("flush", sync=True)
    daemon.kill()
    with daemon.start().connect() as wire:
        assert (check_rows(wire, "big"), check_losses(wire, 0)) == (BIG, 4000)


@pytest.mark.parametrize("mishap", REMOVALS)
def test_files_that_were_removed_fail_only_their_rows_until_put_back(resting, mishap):
    shutil.copytree(resting.data_dir / "rows", resting.folder / "backup")
    with paused(resting):
        REMOVALS[mishap](resting)
    with resting.connect() as wire:
        extend(wire, "new", 0, 6 * PER_MIB)
        wire.call("flush", sync=True)
        assert "files have gone" in resting.log
        with pytest.raises(Refused, match=r"io: .*\.column"):
            check_rows(wire, "big")
        shutil.copytree(resting.folder / "backup", resting.data_dir / "rows", dirs_exist_ok=True)
        assert (check_rows(wire, "big"), check_losses(wire, 0)) == (BIG, 4000)
    with resting.restart().connect() as wire:
        assert check_rows(wire, "new") == 6 * PER_MIB
