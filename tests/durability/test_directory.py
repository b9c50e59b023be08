"""The data directory as its user meets it: its lock, modes, size, damage and repair."""

import os
import socket
import stat
import subprocess

import numpy as np
import pytest

from durability import disk
from durability.disk import MIB
from support.places import BIN, FULL_SIZE
from support.process import descriptor_count, status_number
from support.wire import tensor


def test_second_daemon_and_repair_are_locked_out(start_daemon):
    daemon = start_daemon(persist=True)
    for flags in (["--listen", daemon.folder / "second"], ["--repair"]):
        command = [BIN / "tensord", "--data-dir", daemon.data_dir, *flags]
        second = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert second.returncode == 1
        assert f"{daemon.data_dir} is locked" in second.stderr


def test_files_are_private(start_daemon):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    disk.compact(daemon)
    daemon.stop()
    paths = [daemon.data_dir, *disk.files(daemon, "**/*")]
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_damage_stops_the_start_until_a_repair(start_daemon):
    daemon = start_daemon(persist=True)
    with daemon.connect() as wire:
        for word in ("before", "damaged", "after"):
            wire.call("append", "words", word)
        old_id = wire.call("info", "words")["id"]
        wire.call("flush", sync=True)
    daemon.kill()
    journal = disk.last_journal(daemon)
    journal.write_bytes(journal.read_bytes().replace(b"damaged", b"DAMAGED"))
    damaged = disk.contents(daemon)

    refused = disk.run_to_exit(daemon)
    assert refused.returncode == 1
    assert f"{journal} is damaged at offset " in refused.stderr
    assert "tensord --repair" in refused.stderr
    assert disk.contents(daemon) == damaged

    repair = disk.run_to_exit(daemon, "--repair")
    assert repair.returncode == 0 and "has lost" in repair.stderr
    assert (daemon.data_dir / "damaged-1" / journal.name).read_bytes() == damaged[journal.name]
    with daemon.start().connect() as wire:
        assert wire.call("values", "words", plain=True) == ["before", "after"]
        assert wire.call("info", "words")["id"] != old_id


def test_repair_of_a_mistyped_directory_makes_nothing(folder):
    command = [BIN / "tensord", "--repair", "--data-dir", folder / "typo"]
    repair = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert repair.returncode == 1 and "No such file" in repair.stderr
    assert not (folder / "typo").exists()


def test_newer_format_is_refused_untouched(start_daemon):
    daemon = start_daemon(persist=True)
    daemon.stop()
    disk.last_journal(daemon).write_bytes(b"tensord\n\x03\x00\x00\x00" + bytes(100))
    newer = disk.contents(daemon)
    for flags in ([], ["--repair"]):
        refused = disk.run_to_exit(daemon, *flags)
        assert refused.returncode == 1 and "format 3, which is newer" in refused.stderr
    assert disk.contents(daemon) == newer


def test_disk_stays_flat_under_a_capped_buffer(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--compact-slack", "1M")
    live = (16 if FULL_SIZE else 1) * MIB
    batch = tensor(np.zeros((32, 4096), np.uint8))
    peak = 0
    with daemon.connect() as wire:
        wire.call("create", "ring", {}, max_rows=live // 4096)
        for _ in range(100 * live // len(batch["data"])):
            wire.call("extend", "ring", batch)
            peak = max(peak, disk.disk_usage(daemon))
    assert peak < 6 * live + 8 * MIB
    daemon.kill()
    with daemon.start().connect() as wire:
        assert wire.call("info", "ring")["total"] == 100 * live // 4096


def test_growing_data_is_not_rewritten_over_and_over(start_daemon):
    rows = np.random.default_rng(1).random((1000, 1000))
    daemon = start_daemon("--compact-slack", "64K", persist=True)
    with daemon.connect() as wire:
        for row in rows:
            wire.call("append", "rows", tensor(row))
    # Once to the journal, once to rest, and a few times more while chunks are small.
    assert status_number(f"/proc/{daemon.process.pid}/io", "wchar") < 6 * rows.nbytes


@pytest.mark.parametrize("slack", ["64M", "64K"])
def test_many_runs_restart_with_few_descriptors(start_daemon, slack):
    runs = 10_000 if FULL_SIZE else 600
    prefix = ["prlimit", "--nofile=256"]
    daemon = start_daemon("--compact-slack", slack, persist=True, prefix=prefix)
    at_first = descriptor_count(daemon.process.pid)
    with daemon.connect() as wire:
        for step in range(20):
            for run in range(runs):
                wire.notify("log", f"run{run}", dict.fromkeys("abcde", step))
        wire.call("flush")
    if slack == "64K":
        disk.compact(daemon)
    with daemon.restart().connect() as wire:
        names = []
        while page := wire.call("list", after=names[-1] if names else None):
            names += [info["name"] for info in page]
        assert len(names) == 5 * runs
        assert wire.call("series", names[-7], plain=True)["mean"] == list(range(20))
        assert descriptor_count(daemon.process.pid) <= at_first + 4


def start_second(daemon):
    command = [BIN / "tensord", "--data-dir", daemon.data_dir, "--listen", daemon.folder / "second"]
    environment = {**os.environ, **daemon.env}
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)


@pytest.mark.parametrize("has_other_locks", [True, False])
def test_without_flock_it_starts_and_still_keeps_out_a_second(
    start_on_faulty_disk, has_other_locks
):
    daemon = start_on_faulty_disk(no_locks=0 if has_other_locks else 1)
    assert ("has no locks" in daemon.log) != has_other_locks
    with daemon.connect() as wire:
        wire.call("append", "n", 1)
    second = start_second(daemon)
    assert second.returncode == 1 and "is locked" in second.stderr
    assert disk.rows_after_a_kill(daemon, "n") == [1]


def test_without_locks_another_hosts_claim_holds_until_it_is_removed(start_on_faulty_disk):
    daemon = start_on_faulty_disk(no_locks=1)
    lock = daemon.data_dir / "lock"
    assert lock.read_text() == socket.gethostname()
    daemon.stop()
    assert lock.read_text() == ""
    lock.write_text("node7")
    refused = start_second(daemon)
    assert refused.returncode == 1
    assert "the host node7" in refused.stderr and f"remove {lock}" in refused.stderr
    lock.unlink()
    daemon.start()


def test_a_directory_that_cannot_be_synced_is_used_with_a_warning(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--compact-slack", "4K", no_folder_sync=0)
    assert "cannot sync a directory" in daemon.log
    with daemon.connect() as wire:
        wire.call("append", "n", 1)
    disk.compact(daemon)
    assert disk.rows_after_a_kill(daemon, "n") == [1]
