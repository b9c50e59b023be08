"""kill -9 at any moment loses no acknowledged write, and doubles none."""

import contextlib
import itertools
import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from durability import disk
from durability.writers import Churner, FeedWriter, RequestWriter, RingWriter
from support.daemon import wait_until
from support.places import FULL_SIZE
from support.wire import Refused

KILLS = 1000 if FULL_SIZE else 36


def keep_writing(writer, stop):
    while not stop.wait(0.002):
        writer.write()
    writer.persevere(lambda: writer.wire.call("flush"))
    writer.close()


def kill_in_recovery(daemon, rng):
    """The daemon kills itself in one of the first calls that change its files."""
    plain = daemon.env
    disk.preload_faults(daemon)
    disk.set_fault(daemon, "crash_at", rng.randint(1, 4))
    daemon.spawn()
    assert daemon.process.wait(60) == -signal.SIGKILL, daemon.log
    daemon.env = plain


def kill_often(daemon, is_healthy):
    rng = random.Random(5)
    moments = Counter()
    while moments.total() < KILLS and is_healthy():
        started = time.monotonic()
        daemon.start()
        start_time = time.monotonic() - started
        time.sleep(rng.uniform(0, 0.04))
        if moments.total() % 2:
            wait_until(lambda: disk.is_compacting(daemon) or not is_healthy(), "a compaction")
        daemon.kill()
        moments["compaction" if disk.is_compacting(daemon) else "writing"] += 1
        if moments.total() % 5 == 0:
            kill_in_recovery(daemon, rng)
            daemon.spawn()
            time.sleep(rng.uniform(0, start_time))
            daemon.kill()
            moments.update(["recovery", "start"])
    return moments


@pytest.mark.timeout(3600 if FULL_SIZE else 300)
def test_kills_at_random_moments(start_daemon):
    daemon = start_daemon("--compact-slack", "64K", persist=True)
    daemon.kill()
    kinds = [RequestWriter, RequestWriter, FeedWriter, RingWriter, RingWriter, Churner]
    writers = [kind(daemon, f"w{i}") for i, kind in enumerate(kinds)]
    stop = threading.Event()
    with ThreadPoolExecutor(len(writers)) as pool:
        jobs = [pool.submit(keep_writing, writer, stop) for writer in writers]
        try:
            moments = kill_often(daemon, lambda: not any(job.done() for job in jobs))
            daemon.start()
        finally:
            stop.set()
        for job in jobs:
            job.result()

    print(dict(moments), [writer.count for writer in writers])
    assert moments["compaction"] and moments["recovery"]
    daemon.kill()
    with daemon.start().connect() as wire:
        for writer in writers:
            assert writer.count > 0
            writer.check(wire)


def append_through_a_compaction(daemon, acknowledged):
    wait_until(lambda: daemon.process.poll() is not None or is_listening(daemon))
    with daemon.connect() as wire:
        for _ in range(2):
            acknowledged.append(wire.call("append", "n", len(acknowledged)) - 1)
        disk.make_garbage(wire)
        first = daemon.data_dir / "00000001.journal"
        wait_until(lambda: daemon.process.poll() is not None or not first.exists())
        acknowledged.append(wire.call("append", "n", len(acknowledged)) - 1)
        wire.call("shutdown")


def is_listening(daemon):
    try:
        daemon.connect().close()
    except OSError:
        return False
    return True


def test_crash_in_each_call_of_recovery_compaction_and_stop(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--compact-slack", "4K", "--fsync", "always")
    with daemon.connect() as wire:
        wire.call("append", "n", 0)
        old_id = wire.call("info", "n")["id"]
    daemon.kill()
    with disk.last_journal(daemon).open("ab") as journal:
        journal.write(b"a torn tail")
    original = daemon.data_dir.rename(daemon.folder / "original")

    for call in itertools.count(1):
        shutil.copytree(original, daemon.data_dir)
        disk.set_fault(daemon, "crash_at", call)
        acknowledged = [0]
        daemon.spawn()
        with contextlib.suppress(ConnectionError, FileNotFoundError):
            append_through_a_compaction(daemon, acknowledged)
        status = daemon.process.wait(60)
        disk.clear_fault(daemon, "crash_at")
        with daemon.start().connect() as wire:
            rows = wire.call("values", "n", plain=True)
            assert rows in (acknowledged, [*acknowledged, len(acknowledged)]), call
            assert wire.call("info", "n")["id"] != old_id, call
        daemon.kill()
        shutil.rmtree(daemon.data_dir)
        if status == 0:
            break
    assert call > 30


def test_refusal_in_a_feed_is_reported_once_after_a_kill(start_daemon):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    writer = RingWriter(daemon, "w")
    with daemon.connect() as wire:
        wire.call("create", "w/rows", {"dtype": "int64", "shape": [3]})
    writer.put()
    writer.persevere(lambda: writer.wire.call("doorbell"))
    disk.compact(daemon)
    daemon.kill()
    daemon.start()
    with pytest.raises(Refused, match=r"shape: .*inconsistent shape"):
        writer.flush()
    writer.wire.call("doorbell")  # which shows that it has heard
    daemon.kill()
    daemon.start()
    writer.flush()
    writer.close()


def test_a_kill_within_a_write_changes_no_id_and_leaves_no_file(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--fsync", "never")
    with daemon.connect() as wire:
        wire.call("append", "rows", b"answered")
        old_id = wire.call("info", "rows")["id"]
        wire.call("append", "rows", bytes(disk.MIB))
    daemon.kill()
    journal = disk.last_journal(daemon)
    os.truncate(journal, disk.MIB // 2)  # between two pages, as a kill does
    for _ in range(2):
        assert disk.rows_after_a_kill(daemon, "rows") == [b"answered"]
        with daemon.connect() as wire:
            assert wire.call("info", "rows")["id"] == old_id
    assert not disk.files(daemon, "*.torn*")


def test_losing_rows_that_a_reader_saw_changes_the_ids(start_on_faulty_disk):
    daemon = start_on_faulty_disk("--fsync", "never")
    with daemon.connect() as writer, daemon.connect() as reader:
        writer.call("append", "n", 0)
        old_id = reader.call("info", "n")["id"]
        disk.set_fault(daemon, "fail_write")
        writer.send("append", "n", 1)
        wait_until(lambda: reader.call("values", "n", plain=True) == [0, 1])
        daemon.kill()
    disk.clear_fault(daemon, "fail_write")
    with daemon.start().connect() as wire:
        assert wire.call("values", "n", plain=True) == [0]
        assert wire.call("info", "n")["id"] != old_id
