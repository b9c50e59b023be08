"""Workers that use the Python package, while the daemon is killed under them."""

import random
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

from durability.writers import Writer
from support.daemon import wait_until
from support.places import FULL_SIZE

WORKER = """
import select, sys
import tensord

address, name, wait = sys.argv[1], sys.argv[2], sys.argv[3] == "wait"
with tensord.connect(address, retry=120) as td:
    rows, total, run = td.buffer(f"{name}/rows"), td.accumulator(f"{name}/sum"), td.run(name)
    print(flush=True)
    count = 0
    while not select.select([sys.stdin], [], [], 0.001)[0]:
        for n in range(count, count + 5):
            rows.append(n, wait=wait)
            total.add(n)
            run.log({"a": n, "b": n})
        count += 5
    td.flush()
print(count)
"""


@pytest.mark.unsanitized
def test_each_write_counts_once(start_daemon):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    rng = random.Random(1)
    with ExitStack() as stack:
        workers = {}
        for mode in ("wait", "no-wait"):
            command = [sys.executable, "-c", WORKER, daemon.address, mode, mode]
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            workers[mode] = worker
        assert all(worker.stdout.readline() for worker in workers.values())

        for _ in range(100 if FULL_SIZE else 12):
            with daemon.connect() as wire:
                wait_for_writes(wire, workers)
            time.sleep(rng.uniform(0, 0.02))
            daemon.kill()
            daemon.start()

        for name, worker in workers.items():
            expected = Writer(daemon, name)
            expected.count = int(worker.communicate(timeout=120)[0])
            with daemon.connect() as wire:
                expected.check(wire)


def wait_for_writes(wire, workers):
    def sizes():
        assert all(worker.poll() is None for worker in workers.values())
        return np.array([wire.call("info", f"{name}/rows")["size"] for name in workers])

    before = sizes()
    wait_until(lambda: (sizes() > before).all(), "every worker to write")
