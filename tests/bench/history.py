"""Daemons with more data than memory, and the state of their files."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np

from support.daemon import wait_until

from .data import MIB
from .site import native

KEYS = [f"metric{index:02}" for index in range(20)]
IMAGE = (4, 84, 84)


def small_daemon(site, memory=256 * MIB):
    return site.daemon("--max-memory", str(memory), persist=True)


def resting_daemon(site):
    """Its rows leave memory after a second."""
    return site.daemon("--max-memory", "256M", "--idle-seconds", "1", persist=True)


def wait_for_rest(td):
    def all_rest():
        return all(info["memory"] == 0 for info in td.list())

    wait_until(all_rest, "the rows to leave memory")


def training_curve(count, first=0):
    """A noisy float32 loss, logged about every 100 ms by the clock."""
    draw, steps = np.random.default_rng(first), np.arange(first, first + count)
    loss = 0.3 + 2 / (1 + steps / 1e4) + draw.normal(0, 0.05, count)
    return {
        "step": steps,
        "time": 1.7e9 + 0.1 * (steps + draw.normal(0, 0.05, count)),
        "worker": np.zeros(count, np.int32),
        "value": loss.astype(np.float32).astype(np.float64),
    }


def log_runs(td, runs, rows):
    for run in runs:
        for key in KEYS:
            td.log_rows(f"run{run:05}", key, rows)


def images(count):
    return np.random.default_rng(0).integers(0, 256, (count, *IMAGE), np.uint8)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def disk_bytes(folder):
    """Blocks in use, with reserved room and without holes."""
    total = 0
    for path in files_in(folder):
        with suppress(FileNotFoundError):
            total += 512 * path.stat().st_blocks
    return total


def make_cold(folder):
    """Takes its files out of the page cache."""
    for path in files_in(folder):
        with suppress(FileNotFoundError), path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def append_percentile(site, td):
    """The 99th, of a C client that appends every half millisecond."""
    taken = native("tensord", "latencies", td.address, "rows", site.size(4000))
    assert len(td.drain("rows")) == len(taken)
    return np.percentile(taken, 99)


@contextmanager
def repeating(work, pause=0):
    """Calls `work` over and over on another thread, and yields the list of its results."""
    results, done = [], threading.Event()

    def repeat():
        while not results or not done.wait(pause):
            results.append(work())

    with ThreadPoolExecutor() as pool:
        running = pool.submit(repeat)
        try:
            yield results
        finally:
            done.set()
            running.result()
