"""The data directory, or a part of it, goes from under a running daemon."""

import os
import shutil

import pytest

from durability import disk
from durability.disk import is_accepted, rows_after_a_kill
from support.daemon import Daemon, wait_until
from support.pausing import paused
from support.wire import Refused


def only(daemon, pattern):
    return disk.files(daemon, pattern)[-1]


def swap_in_a_copy(path):
    shutil.copy(path, path.with_name("copy"))
    path.with_name("copy").rename(path)


def empty(folder):
    for path in list(folder.iterdir()):
        (shutil.rmtree if path.is_dir() else os.unlink)(path)


MISHAPS = {
    "directory removed": lambda d: shutil.rmtree(d.data_dir),
    "directory moved": lambda d: d.data_dir.rename(d.folder / "elsewhere"),
    "directory emptied": lambda d: empty(d.data_dir),
    "journal removed": lambda d: only(d, "*.journal").unlink(),
    "journal replaced": lambda d: swap_in_a_copy(only(d, "*.journal")),
    "journal cut": lambda d: os.truncate(only(d, "*.journal"), 0),
    "snapshot removed": lambda d: only(d, "*.snapshot").unlink(),
    "snapshot cut": lambda d: os.truncate(only(d, "*.snapshot"), 50),
    "rows removed": lambda d: shutil.rmtree(d.data_dir / "rows"),
    "lock removed": lambda d: only(d, "lock").unlink(),
}


@pytest.fixture
def daemon(start_on_faulty_disk):
    """It has a row in its snapshot and one in its journal, both synced."""
    daemon = start_on_faulty_disk("--compact-slack", "16K", "--fsync", "never")
    with daemon.connect() as wire:
        wire.call("append", "n", 0)
    disk.compact(daemon)
    daemon.command += ["--compact-slack", "64M"]
    with daemon.restart().connect() as wire:
        wire.call("append", "n", 1)
        wire.call("flush", sync=True)
    return daemon


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_stop_writes_the_data_out_again(daemon, mishap):
    MISHAPS[mishap](daemon)
    daemon.stop()
    assert "was removed or replaced" in daemon.log
    assert rows_after_a_kill(daemon, "n") == [0, 1]


@pytest.mark.parametrize("mishap", ["directory removed", "journal cut", "snapshot removed"])
def test_a_sync_answers_only_once_the_data_is_back(daemon, mishap):
    with daemon.connect() as wire:
        old_id = wire.call("info", "n")["id"]
        MISHAPS[mishap](daemon)
        wire.call("flush", sync=True)
    assert rows_after_a_kill(daemon, "n") == [0, 1]
    with daemon.connect() as wire:
        assert wire.call("info", "n")["id"] == old_id


def test_an_idle_daemon_notices_each_time_and_locks_the_new_directory(daemon):
    for times in (1, 2):
        shutil.rmtree(daemon.data_dir)
        wait_until(lambda times=times: daemon.log.count("writes resume") == times)
    assert "is locked" in disk.run_to_exit(daemon, "--repair").stderr
    assert rows_after_a_kill(daemon, "n") == [0, 1]


def test_a_write_leads_to_a_look_at_the_files(daemon):
    MISHAPS["snapshot cut"](daemon)
    with daemon.connect() as wire:
        wire.call("append", "n", 2)
    wait_until(lambda: "writes resume" in daemon.log)
    assert rows_after_a_kill(daemon, "n") == [0, 1, 2]


def test_under_fsync_always_an_answered_write_is_never_in_a_removed_file(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--fsync", "always")
    with daemon.connect() as wire:
        wire.call("append", "n", 0)
        with paused(daemon):
            wire.send("append", "n", 1)
            shutil.rmtree(daemon.data_dir)
        wire.result()
    assert rows_after_a_kill(daemon, "n") == [0, 1]


def test_a_directory_may_go_in_the_middle_of_a_compaction(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--compact-slack", "16K", hold_snapshot=0)
    with daemon.connect() as wire:
        wire.call("append", "n", 0)
        disk.make_garbage(wire)
        wait_until(lambda: disk.last_journal(daemon).name == "00000002.journal")
        shutil.rmtree(daemon.data_dir, ignore_errors=True)  # the daemon may remove its draft first
        wire.send("flush", sync=True)
        wait_until(lambda: "was removed or replaced" in daemon.log)
        disk.clear_fault(daemon, "hold_snapshot")
        wire.result()
    assert rows_after_a_kill(daemon, "n") == [0]


@pytest.fixture
def second(daemon):
    second = Daemon(daemon.folder, persist=True)
    second.address = second.command[2] = str(daemon.folder / "second")
    second.log_path = daemon.folder / "second.log"
    yield second
    second.stop()


@pytest.mark.parametrize("mishap", ["directory removed", "lock removed"])
@pytest.mark.parametrize("second_has_left", [False, True])
def test_a_second_daemons_data_is_left_alone(daemon, second, mishap, second_has_left):
    with paused(daemon):
        MISHAPS[mishap](daemon)
        with second.start().connect() as wire:
            wire.call("append", "theirs", 7)
        if second_has_left:
            second.stop()
    with daemon.connect() as wire:
        with pytest.raises(Refused, match=r"io: .*another tensord"):
            wire.call("flush", sync=True)
        assert not is_accepted(wire, "append", "n", 2)
        assert not is_accepted(wire, "delete", "n")
        assert wire.call("values", "n", plain=True) == [0, 1]
    daemon.process.terminate()
    assert daemon.process.wait(60) == 1 and "all data may be lost" in daemon.log
    second.stop()
    assert rows_after_a_kill(daemon, "theirs") == [7]


def test_writes_resume_once_the_path_is_free(daemon):
    with paused(daemon):
        shutil.rmtree(daemon.data_dir)
        daemon.data_dir.write_text("in the way")
    with daemon.connect() as wire:
        assert not is_accepted(wire, "flush", sync=True)
        assert not is_accepted(wire, "append", "n", 9)
        daemon.data_dir.unlink()
        wait_until(lambda: is_accepted(wire, "append", "n", 2))
    assert rows_after_a_kill(daemon, "n") == [0, 1, 2]
