"""--repair of journals that say where rows rest: any frame lost, little memory, and a crash."""

import itertools
import os
import shutil
import signal
import struct
import subprocess
import tempfile

import numpy as np
import pytest

from durability import disk
from durability.disk import flip
from support.daemon import Daemon
from support.places import FULL_SIZE
from support.resting import SOON_IDLE, row_files, wait_until_at_rest
from support.wire import Refused, array, metric_rows, tensor

FILE_HEADER, FRAME_HEADER, EFFECTS = 40, 32, 1
BATCH = 600
WIDTHS = {"large": 900, "small": 2}


def numbered(first, count, width):
    return np.arange(first, first + count).repeat(width).reshape(count, width)


def log_rows(wire, first_step, first, count):
    rows = metric_rows(np.arange(count) + first_step, np.arange(count) + float(first), times=1)
    wire.call("log_rows", "run", "loss", rows)


def numbers(wire, name):
    """Of the rows of a buffer or metric, each of which holds its own number."""
    try:
        rows = wire.call("values", name)
    except Refused as refusal:
        assert refusal.code == "not_found"
        return None
    if name == "run/loss":
        return array(rows["record"]["value"])
    assert (array(rows) == array(rows)[:, :1]).all()
    return array(rows)[:, 0]


def frames(path):
    data, offset = path.read_bytes(), FILE_HEADER
    while offset < len(data):
        [word] = struct.unpack_from("<Q", data, offset)
        if word & 0xFF == EFFECTS:
            yield offset
        offset += FRAME_HEADER + (word >> 8)


@pytest.fixture(scope="module")
def original():
    """Three batches go to rest one by one, and a rewind takes the metric's first."""
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, *SOON_IDLE, "--compact-slack", "1G", persist=True).start()
        try:
            with daemon.connect() as wire:
                for batch in range(3):
                    for name, width in WIDTHS.items():
                        wire.call("extend", name, tensor(numbered(batch * BATCH, BATCH, width)))
                    if batch == 1:
                        wire.call("rewind", "run", 0)
                    log_rows(wire, max(batch - 1, 0) * BATCH, batch * BATCH, BATCH)
                    wait_until_at_rest(daemon, *WIDTHS, "run/loss")
                wire.call("flush", sync=True)
        finally:
            daemon.kill()
        daemon.start().kill()  # which notes that all of that was synced
        yield daemon.data_dir


@pytest.fixture
def daemon(folder):
    made = Daemon(folder, persist=True)
    yield made
    made.stop()


def restore(daemon, original):
    shutil.rmtree(daemon.data_dir, ignore_errors=True)
    shutil.copytree(original, daemon.data_dir)
    return disk.last_journal(daemon)


def test_a_lost_frame_costs_at_most_its_own_rows(daemon, original):
    offsets = list(frames(restore(daemon, original)))
    assert len(offsets) >= 13
    for offset in offsets:
        journal = restore(daemon, original)
        files = {path.name for path in row_files(daemon)}
        flip(journal, offset + FRAME_HEADER)
        check = disk.run_to_exit(daemon, "--check")
        assert check.returncode == 1 and f"{journal} has lost" in check.stderr
        repair = disk.run_to_exit(daemon, "--repair")
        assert repair.returncode == 0, repair.stderr
        assert disk.run_to_exit(daemon, "--check").returncode == 0
        with daemon.start().connect() as wire:
            for name in (*WIDTHS, "run/loss"):
                kept = numbers(wire, name)
                if kept is None:
                    assert "lost+found/" in repair.stderr
                    continue
                wanted = np.arange(BATCH if name == "run/loss" else 0, 3 * BATCH)
                assert (np.diff(kept) > 0).all(), (offset, name, repair.stderr)
                assert len(np.setdiff1d(wanted, kept)) <= BATCH, (offset, name, repair.stderr)
        daemon.kill()
        assert files <= {path.name for path in disk.files(daemon, "damaged-1/rows/*")}


def test_a_crash_at_any_moment_of_a_repair_loses_nothing_more(daemon, original):
    outcomes = set()
    for call in itertools.count(1, 1 if FULL_SIZE else 7):
        restore(daemon, original)
        for path in row_files(daemon):
            flip(path, path.stat().st_size - 1 if path.suffix == ".column" else 0)
        disk.preload_faults(daemon)
        disk.set_fault(daemon, "crash_at", call)
        daemon.command.append("--repair")
        daemon.spawn()
        status = daemon.process.wait(60)
        daemon.command.pop()
        daemon.env = {}
        assert status in (0, -signal.SIGKILL), daemon.log
        assert disk.run_to_exit(daemon, "--repair").returncode == 0
        with daemon.start().connect() as wire:
            outcomes.add(tuple(numbers(wire, name).tobytes() for name in (*WIDTHS, "run/loss")))
        daemon.kill()
        if status == 0:
            break
    assert call > 10 and len(outcomes) == 1


def test_rows_outlast_the_frames_that_defined_their_buffers_and_runs(start_daemon):
    daemon = start_daemon("--fsync", "always", persist=True)
    with daemon.connect() as wire:
        wire.call("create", "open", {})
        wire.call("create", "columns", {"dtype": "int16", "shape": [2, 2], "layout": [0, 1]})
        wire.call("append", "open", 1)
        wire.call("set_run", "run", {"a": 1})
        wire.call("append", "columns", [[1, 2], [3, 4]])
        wire.call("append", "open", 2)
        wire.call("log", "run", {"loss": 5})
    daemon.stop()
    journal = disk.last_journal(daemon)
    data = bytearray(journal.read_bytes())
    for offset in list(frames(journal))[1:4]:
        data[offset + FRAME_HEADER] ^= 1
    journal.write_bytes(data)
    assert disk.run_to_exit(daemon, "--repair").returncode == 0
    with daemon.start().connect() as wire:
        [found] = wire.call("list", pattern="lost+found/*")
        assert wire.call("values", found["name"], plain=True) == [[[1, 2], [3, 4]]]
        assert wire.call("values", "open", plain=True) == [2]
        assert wire.call("runs")[0]["metrics"]["loss"]["last"] == 5


def test_an_accumulator_that_loses_a_slice_is_emptied(start_daemon):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    with daemon.connect() as wire:
        wire.call("create", "sum", {}, op="sum", persist=True)
        wire.call("accumulate", "sum", tensor(np.ones(200_000)))
    disk.compact(daemon)
    daemon.stop()
    [snapshot] = disk.files(daemon, "*.snapshot")
    flip(snapshot, snapshot.stat().st_size // 2)
    assert "sum has lost a part of its state" in disk.run_to_exit(daemon, "--repair").stderr
    with daemon.start().connect() as wire:
        assert wire.call("info", "sum")["size"] == 0


@pytest.mark.unsanitized
def test_check_and_repair_keep_to_max_memory(folder):
    roomy = ("--max-memory", "4G", "--compact-slack", "2G", "--idle-seconds", "1000")
    daemon = Daemon(folder, *roomy, persist=True).start()
    try:
        with daemon.connect() as wire:
            for batch in range(96):
                wire.call("extend", "large", tensor(numbered(batch * 128, 128, 1024)))
            wire.call("flush", sync=True)
    finally:
        daemon.kill()
    assert not row_files(daemon)
    journal = disk.last_journal(daemon)
    flip(journal, list(frames(journal))[-9] + FRAME_HEADER)
    temporary = folder / "temporary"
    temporary.mkdir()

    def run(flag):
        command = ["prlimit", f"--data={48 << 20}", *daemon.command, "--max-memory", "24M", flag]
        env = os.environ | {"TMPDIR": str(temporary)}
        return subprocess.run(command, capture_output=True, text=True, timeout=60, env=env)

    assert "the journal is not sound, and 0 of" in run("--check").stderr
    assert not row_files(daemon) and not list(temporary.iterdir())
    assert run("--repair").returncode == 0
    flip(row_files(daemon, "*.column")[0], 64 << 10)
    assert "and 1 rows at rest" in run("--repair").stderr
    assert run("--check").returncode == 0
    try:
        with daemon.start().connect() as wire:
            assert wire.call("info", "large")["size"] == 95 * 128 - 1
    finally:
        daemon.stop()
