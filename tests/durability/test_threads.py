"""Every thread that touches rows works at once. It is for TSan, but checks answers too."""

import itertools
import mmap
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import msgpack
import numpy as np

from durability import disk
from durability import rows as numbered
from support.daemon import wait_until
from support.feed import sealed_memfd
from support.resting import SOON_IDLE, row_files, wait_until_at_rest
from support.wire import array, metric_rows, tensor

STEPS = 3000
FRAME = 64 << 10
OLD_RUNS = [f"old{number}" for number in range(8)]


def log_steps(wire, run, key, start=0):
    steps = np.arange(start, STEPS)
    rows = metric_rows(steps, np.sin(steps), times=steps)
    wire.call("log_rows", run, key, rows)


def check_metric(wire, name):
    values = array(wire.call("values", name)["record"]["value"])
    assert np.array_equal(values, np.sin(np.arange(STEPS)))


def read_old_runs(wire, turn):
    run = OLD_RUNS[turn % len(OLD_RUNS)]
    check_metric(wire, f"{run}/kept")
    wire.call("series", f"{run}/kept", points=20)
    wire.call("runs")


def resume_old_runs(wire, turn):
    run, step = f"resumed{turn % 4}", 100 + 37 * turn % 2000
    assert wire.call("rewind", run, step) == STEPS - step
    log_steps(wire, run, "loss", step)
    check_metric(wire, f"{run}/loss")


def turn_frames_over(wire, turn):
    numbers = np.arange(8 * turn, 8 * turn + 8) % 251
    wire.call("extend", "frames", tensor(np.repeat(numbers, FRAME).reshape(8, FRAME), "uint8"))
    drawn = wire.call("sample", "frames", 4, prioritized=True)
    assert np.array_equal(array(drawn["rows"])[:, -1], array(drawn["positions"]) % 251)
    wire.call("set_priorities", "frames", drawn["positions"], [1.0, 2.0, 3.0, 4.0])
    wire.call("reduce", "frames", "sum", start=0, stop=8)


def pass_through_a_queue(wire, turn):
    wire.call("extend", "queue", tensor(np.arange(4000 * turn, 4000 * turn + 4000)))
    rows = array(wire.call("drain", "queue", limit=2000))
    assert np.array_equal(rows, np.arange(2000 * turn, 2000 * turn + 2000))
    assert wire.call("accumulate", "fold", tensor(np.ones(8000))) == turn + 1


def sample_windows(wire, turn):
    episodes = np.arange(2000 * turn, 2000 * turn + 2000) // 5
    options = {"episode": "e", "max_rows": 30_000}
    wire.call("extend", "episodes", {"record": {"e": tensor(episodes)}}, create=options)
    drawn = array(wire.call("sample", "episodes", 4, window=[0, 5])["rows"]["record"]["e"])
    assert (drawn == drawn[:, :1]).all()


def read_a_backup(wire, turn):
    number = turn % wire.call("open_backup")["files"]
    size = min(wire.call("list_backup", number)[0][1], FRAME)
    assert len(wire.call("read_backup", number, 0, size)) == size
    wire.call("hash_backup", number, 0, size)


def test_spilling_reading_tidying_rewinding_and_compacting_overlap(start_daemon):
    daemon = start_daemon(
        "--max-memory",
        "16M",
        "--compact-slack",
        "256K",
        "--fsync",
        "never",
        *SOON_IDLE,
        persist=True,
    )
    with daemon.connect() as wire:
        for run in OLD_RUNS:
            for key in ("kept", "a", "b", "c"):
                log_steps(wire, run, key)
        for number in range(4):
            log_steps(wire, f"resumed{number}", "loss")
        wire.call("create", "frames", {}, max_rows=300)
    wait_until_at_rest(daemon, *(f"{run}/{key}" for run in OLD_RUNS for key in ("kept", "c")))
    packs, enough = row_files(daemon, "*.pack"), Event()

    def repeat(work):
        with daemon.connect() as wire:
            turn = 0
            while turn < 50 or not enough.is_set():
                work(wire, turn)
                turn += 1

    works = [read_old_runs, read_old_runs, resume_old_runs, turn_frames_over, pass_through_a_queue]
    works += [sample_windows, read_a_backup]
    with ThreadPoolExecutor(len(works)) as pool, daemon.connect() as wire:
        workers = [pool.submit(repeat, work) for work in works]
        try:
            for run in OLD_RUNS:
                for key in "abc":
                    wire.call("delete", f"{run}/{key}")
            wait_until(lambda: not all(map(Path.exists, packs)), "a pack to be tidied away")
            disk.compact(daemon)
        finally:
            enough.set()
        for worker in workers:
            worker.result()
    with daemon.restart().connect() as wire:
        for run in OLD_RUNS:
            check_metric(wire, f"{run}/kept")


def extend_through_scratch(daemon, name, total):
    """In pieces on both sides of the size from which the pool copies them."""
    chance, fd = random.Random(name), sealed_memfd(4 << 20)
    with daemon.connect() as wire, mmap.mmap(fd, 0) as scratch:
        wire.call("open_scratch", fds=[fd])
        os.close(fd)
        start = 0
        while start < total:
            stop = min(start + chance.choice([1, 100, 255, 256, 301, 700]), total)
            rows = numbered.rows(start, stop)
            scratch[: rows.nbytes] = rows.tobytes()
            span = msgpack.ExtType(2, struct.pack("<QQ", 0, rows.nbytes))
            wire.call("extend", name, tensor(rows) | {"data": span})
            start = stop


def test_journalled_rows_from_scratch_memory_are_whole_at_once_and_after_a_kill(start_daemon):
    daemon = start_daemon("--compact-slack", "8M", "--fsync", "never", persist=True)
    totals = {"growing": 11_000, "capped": 6000}  # the first passes 32 MiB, and takes huge pages
    with ThreadPoolExecutor() as pool, daemon.connect() as wire:
        for name, cap in (("growing", None), ("capped", 1500)):
            wire.call("create", name, {"dtype": "uint64", "shape": [numbered.WIDTH]}, max_rows=cap)
        writers = [pool.submit(extend_through_scratch, daemon, *each) for each in totals.items()]
        while not all(writer.done() for writer in writers):
            if size := wire.call("info", "growing")["size"]:
                last = wire.call("values", "growing", start=size - 1, stop=size)
                assert np.array_equal(array(last), numbered.rows(size - 1, size))
        for writer in writers:
            writer.result()
        assert {name: numbered.check_rows(wire, name) for name in totals} == totals
    daemon.kill()
    with daemon.start().connect() as wire:
        assert {name: numbered.check_rows(wire, name) for name in totals} == totals


def test_a_view_is_read_while_its_rows_move_to_a_file(start_daemon):
    daemon = start_daemon("--max-memory", "16M", "--fsync", "never", persist=True)
    rows = np.arange(16, dtype=np.uint8).repeat(FRAME).reshape(16, FRAME)

    def write(name, count):
        with daemon.connect() as wire:
            for _ in range(count):
                wire.call("extend", name, tensor(rows), create={"persist": False})

    write("viewed", 6)
    with ThreadPoolExecutor(1) as pool, daemon.connect() as wire:
        view = wire.call("pin", "viewed")["view"]
        wire.call("delete", "viewed")
        writing = pool.submit(write, "other", 8)
        for turn in itertools.count():
            assert (array(wire.call("gather", "viewed", [turn % 96], view=view)) == turn % 16).all()
            if writing.done() and turn >= 96:
                break
        writing.result()
