"""The upgrade of a release's data directory, and what the release makes of it afterwards."""

import bisect
import functools
import hashlib
import itertools
import os
import random
import shutil
import signal
import tempfile
from contextlib import suppress

import msgpack
import numpy as np
import pytest

from durability import disk, everything
from durability.disk import MIB
from support.daemon import Daemon, wait_until
from support.places import FULL_SIZE, sanitized
from support.process import own_memory
from support.resting import row_files
from support.wire import tensor

MEMORY = 16 * MIB
SMALL = ("--max-memory", str(MEMORY))


def write_history(wire, scale):
    """About `scale` times 20 MiB: in one large write, in many, and in metrics that are rewound."""
    rng = np.random.default_rng(1)
    wire.call("extend", "huge", tensor(rng.random((scale * 2500, 512))))
    wire.call("create", "ring", {}, max_rows=scale * 500)
    for turn in range(scale * 10):
        wire.call("extend", "ring", tensor(rng.random((100, 512))))
        wire.call("extend", "words", [rng.bytes(n * 80) for n in range(100)])
        for step in range(20 * turn, 20 * turn + 20):
            values = {"loss": rng.random(), "image": tensor(rng.random(1024))}
            wire.call("log", "run", values, step=step, worker=step % 2)
        if turn % 9 == 8:
            wire.call("rewind", "run", 10 * turn, worker=1)
            wire.call("drain", "words", limit=7)
    wire.call("set_priorities", "huge", [3], [1000.0])


def fingerprint(daemon):
    """Read in pages, since no response may be larger than memory."""
    with daemon.connect() as wire:
        drawn = wire.call("sample", "huge", 9, prioritized=True, seed=1)
        found = {"drawn": digest([drawn[key] for key in ("positions", "probabilities", "rows")])}
        for info in wire.call("list"):
            pages = [
                wire.call("values", info["name"], start=start, stop=start + 100)
                for start in range(0, info["size"], 100)
            ]
            found[info["name"]] = [info[key] for key in everything.INFO_KEYS], digest(pages)
        return found


def digest(value):
    return hashlib.sha256(msgpack.packb(value)).hexdigest()


@pytest.fixture(scope="module")
def history(release):
    """Gives the directory and fingerprint of a history that the release wrote."""
    with tempfile.TemporaryDirectory() as folder:

        @functools.cache
        def make(scale, compacted=False):
            flags = ["--compact-slack", "4K" if compacted else "1G"]
            old = Daemon(tempfile.mkdtemp(dir=folder), *flags, persist=True, build=release.build)
            try:
                with old.start().connect() as wire:
                    write_history(wire, scale)
                    while compacted and (
                        disk.is_compacting(old) or not disk.files(old, "*.snapshot")
                    ):
                        disk.make_garbage(wire, 8 * MIB)
                return old.data_dir, fingerprint(old)
            finally:
                old.stop()

        yield make


def put_in_place(daemon, directory):
    daemon.kill()
    shutil.rmtree(daemon.data_dir)
    shutil.copytree(directory, daemon.data_dir)


def formats(daemon):
    found = []
    for path in disk.files(daemon, "*.journal") + disk.files(daemon, "*.snapshot"):
        with path.open("rb") as file:
            found.append(file.read(9)[8])
    return found


def assert_release_refuses(release, daemon):
    old = Daemon(daemon.folder, persist=True, build=release.build)
    before = disk.contents(daemon), row_files(daemon)
    for flags in ([], ["--repair"]):
        refused = disk.run_to_exit(old, *flags)
        assert refused.returncode == 1 and "format 2, which is newer" in refused.stderr
        assert "--repair" not in refused.stderr
    assert (disk.contents(daemon), row_files(daemon)) == before


def peak_of_own_memory(daemon):
    """Sampled from its spawning until it has upgraded. File pages are the kernel's."""
    daemon.spawn()
    peak = 0

    def is_upgraded():
        nonlocal peak
        peak = max(peak, own_memory(daemon.process.pid))
        with suppress(FileNotFoundError):
            return 1 not in formats(daemon)
        return False

    wait_until(is_upgraded, "the upgrade")
    return peak


@pytest.mark.parametrize("compacted", [False, True], ids=["journal", "snapshot"])
def test_data_larger_than_memory_opens_within_it(release, history, start_daemon, compacted):
    directory, expected = history(3, compacted)
    daemon = start_daemon(*SMALL, persist=True)
    put_in_place(daemon, directory)
    peak = peak_of_own_memory(daemon)
    assert sanitized() or peak < 1.5 * MEMORY
    daemon.kill()
    assert fingerprint(daemon.start()) == expected
    with daemon.connect() as wire:
        live = sum(info["disk"] for info in wire.call("list"))
    assert sum(path.stat().st_blocks * 512 for path in row_files(daemon)) < 1.3 * live
    daemon.stop()
    assert_release_refuses(release, daemon)


def crash_at(daemon, call):
    """Whether it died in that call of those that change its files, before it answered."""
    disk.set_fault(daemon, "crash_at", call)
    with suppress(AssertionError):
        daemon.start()
    crashed = daemon.process.poll() is not None
    daemon.kill()
    assert daemon.process.returncode == -signal.SIGKILL, daemon.log
    disk.clear_fault(daemon, "crash_at")
    return crashed


def test_a_crash_in_any_call_of_a_small_upgrade_loses_nothing(
    release, start_daemon, start_on_faulty_disk
):
    old = start_daemon(persist=True, build=release.build)
    everything.write_everything(old, "p")
    expected = everything.read_everything(old)
    old.stop()
    daemon = start_on_faulty_disk()
    for call in itertools.count(1):
        put_in_place(daemon, old.data_dir)
        if not crash_at(daemon, call):
            break
        if 2 in formats(daemon):
            assert_release_refuses(release, daemon)
        entries, runs = everything.read_everything(daemon.start())
        assert (without_ids(entries), runs) == (without_ids(expected[0]), expected[1]), call
    assert call > 10 and formats(daemon) == [1, 2]


def without_ids(entries):
    """A write that a crash cuts within a page passes for a torn tail, which renews them."""
    return {name: (info[1:], rows) for name, (info, rows) in entries.items()}


def lose_what_is_not_synced(daemon, original):
    """As a power cut may, of the files that are not in the original directory."""
    log = daemon.folder / "synced"
    synced = dict(map(int, line.split()[:2]) for line in log.read_text().splitlines())
    for path in disk.files(daemon, "0*") + row_files(daemon):
        if not (original / path.name).exists():
            os.truncate(path, min(path.stat().st_size, synced.get(path.stat().st_ino, 0)))


def test_crashes_during_a_large_upgrade_lose_nothing(release, history, start_on_faulty_disk):
    directory, expected = history(1)
    drawn = expected["drawn"]
    expected = without_ids({name: each for name, each in expected.items() if name != "drawn"})
    daemon = start_on_faulty_disk(*SMALL)

    def crashes(call):
        put_in_place(daemon, directory)
        (daemon.folder / "synced").write_text("")
        return crash_at(daemon, call)

    calls = bisect.bisect_left(range(1, 512), True, key=lambda call: not crashes(call))
    assert 40 < calls < 511
    # The last calls are those that publish it.
    early = random.Random(1).sample(range(1, calls - 30), 4)
    for call in [*early, *range(calls - 30, calls + 1, 1 if FULL_SIZE else 3)]:
        crashes(call)
        lose_what_is_not_synced(daemon, directory)
        if 2 in formats(daemon):
            assert_release_refuses(release, daemon)
        crash_at(daemon, call // 2)
        found = fingerprint(daemon.start())
        assert found.pop("drawn") == drawn
        assert without_ids(found) == expected, call
        assert 1 not in formats(daemon)


def test_an_upgrade_that_was_cut_short_leaves_the_release_its_data(
    release, history, start_on_faulty_disk
):
    directory, expected = history(1)
    daemon = start_on_faulty_disk(*SMALL)
    put_in_place(daemon, directory)
    assert crash_at(daemon, 20) and row_files(daemon)
    old = Daemon(daemon.folder, persist=True, build=release.build)
    try:
        assert fingerprint(old.start()) == expected
    finally:
        old.stop()


@pytest.mark.parametrize("refused", ["rows", "snapshot"])
def test_an_upgrade_waits_for_a_disk_that_refuses_it(history, start_on_faulty_disk, refused):
    directory, expected = history(1)
    daemon = start_on_faulty_disk(*SMALL)
    put_in_place(daemon, directory)
    obstacle = daemon.data_dir / "00000002.snapshot.tmp"
    if refused == "rows":
        disk.set_fault(daemon, "quota", disk.disk_usage(daemon) - MIB)
    else:
        obstacle.mkdir()
    for _ in range(2):
        daemon.kill()
        assert fingerprint(daemon.start()) == expected
        assert "Writes wait or are refused" in daemon.log and 1 in formats(daemon)

    disk.clear_fault(daemon, "quota") if refused == "rows" else obstacle.rmdir()
    with daemon.connect() as wire:
        wait_until(lambda: disk.is_accepted(wire, "append", "later", 1), "writes to resume")
    daemon.kill()
    found = fingerprint(daemon.start())
    assert found.pop("later") and found == expected


def test_damage_stops_an_upgrade_and_leaves_no_file(history, start_daemon):
    daemon = start_daemon(*SMALL, persist=True)
    put_in_place(daemon, history(1)[0])
    with disk.last_journal(daemon).open("r+b") as journal:
        journal.seek(-100_000, os.SEEK_END)
        journal.write(b"damage")
    before = disk.contents(daemon)
    refused = disk.run_to_exit(daemon)
    assert "rows are written out as they are read" in refused.stderr
    assert refused.returncode == 1 and "is damaged at offset" in refused.stderr
    assert disk.contents(daemon) == before and not row_files(daemon)


@pytest.mark.parametrize("written_with", ["1G", "80M"])
def test_a_long_journal_opens_under_less_memory(start_daemon, written_with):
    """Its effects count on where its writer put rows, which with 80M it did often."""
    daemon = start_daemon("--compact-slack", "1G", "--max-memory", written_with, persist=True)
    with daemon.connect() as wire:
        write_history(wire, 2)
        for _ in range(14):
            wire.call("extend", "last", tensor(np.arange(2.0**17).reshape(256, 512)))
    expected = fingerprint(daemon)
    daemon.kill()
    daemon.command += SMALL
    for _ in range(2):
        assert fingerprint(daemon.start()) == expected
        daemon.kill()
    assert "rows are written out as they are read" in daemon.log
