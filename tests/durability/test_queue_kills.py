"""A queue whose producers, consumers and daemon are all killed at random."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

import pytest

from support.daemon import wait_until
from support.places import FULL_SIZE

# It forks a worker for each line of its input, which is cheaper than starting Python again. Each
# event is one write to a file that is opened for appending.
WORKERS = """
import os, random, signal, sys, time
import tensord

address, log = sys.argv[1], os.open(sys.argv[2], os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def note(event, rows):
    os.write(log, f"{event} {' '.join(map(str, rows))}\\n".encode())

def produce(queue, number, rng):
    for first in range(number * 10**6, (number + 1) * 10**6, 3):
        rows = range(first, first + rng.randint(1, 3))
        note("writing", rows)
        queue.extend(list(rows)) if len(rows) > 1 else queue.append(first, wait=False)
        note("written", rows)

def consume(queue, number, rng):
    while True:
        try:
            with queue.claim(rng.randint(1, 5), min_rows=1, lease=rng.choice([60, 0.001])) as rows:
                time.sleep(rng.choice([0, 0.002]))
                if rng.random() < 0.1:
                    raise ZeroDivisionError
                note("confirming", rows)
            note("confirmed", rows)
        except ZeroDivisionError:
            pass
        except tensord.NotFoundError:
            note("void", rows)

workers = {}
for number, line in enumerate(sys.stdin):
    slot, job = line.split()
    if slot in workers:
        os.kill(workers[slot], signal.SIGKILL)
        assert os.waitpid(workers.pop(slot), 0)[1] == signal.SIGKILL
    if job == "none":
        print(flush=True)
    elif pid := os.fork():
        workers[slot] = pid
    else:
        queue = tensord.Client(address, retry=120)["queue"]
        print(flush=True)
        globals()[job](queue, number, random.Random(number))
"""
JOBS = ["produce", "produce", "consume", "consume", "consume"]


@pytest.mark.unsanitized
def test_no_row_is_lost_or_confirmed_twice(start_daemon, folder):
    daemon, rng = start_daemon("--compact-slack", "4K", persist=True), random.Random(1)
    with daemon.connect() as wire:
        wire.call("create", "queue", {"dtype": "int64", "shape": []}, max_rows=16, on_full="wait")

    def info():
        with daemon.connect() as wire:
            return wire.call("info", "queue")

    def wait_for_progress():
        total = info()["total"]
        wait_until(lambda: info()["total"] > total + 16, "rows to pass through")

    with ExitStack() as stack:
        command = [sys.executable, "-c", WORKERS, daemon.address, folder / "events"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        parent = subprocess.Popen(command, text=True, process_group=0, **pipes)
        stack.enter_context(parent)
        stack.callback(os.killpg, parent.pid, signal.SIGKILL)

        def replace(slot, job):
            print(slot, job, file=parent.stdin, flush=True)
            assert parent.stdout.readline(), "a worker failed"

        for slot, job in enumerate(JOBS):
            replace(slot, job)
        kills = Counter()
        for _ in range(600 if FULL_SIZE else 40):
            wait_for_progress()
            time.sleep(rng.uniform(0, 0.005))
            if (slot := rng.randrange(len(JOBS) + 2)) < len(JOBS):
                replace(slot, JOBS[slot])
                kills[JOBS[slot]] += 1
            else:
                daemon.kill()
                daemon.start()
        for slot, job in enumerate(JOBS):
            if job == "consume":
                wait_until(lambda: info()["size"] == 0, "the queue to empty")
                kills[job] += 1
            replace(slot, "none")
        total = info()["total"]

    events = defaultdict(Counter)
    for event, *rows in map(str.split, (folder / "events").read_text().splitlines()):
        events[event].update(rows)
    confirmed = events["confirmed"]
    # A consumer that is killed as it confirms leaves no word of how that went.
    unsure = events["confirming"] - confirmed - events["void"]
    gone = confirmed.keys() | unsure.keys()
    assert max(confirmed.values()) == 1
    assert unsure.total() <= 5 * kills["consume"]
    assert events["written"].keys() <= gone <= events["writing"].keys()
    assert len(gone) == total == info()["total"]
