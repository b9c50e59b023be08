"""Every thread that touches rows works at once. It is for TSan, but checks answers too."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np

from durability import disk
from support.daemon import wait_until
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
