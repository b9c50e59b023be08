"""Workers in network namespaces of their own meet at one daemon over TCP."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

WORKER = """
import sys, numpy as np, tensord
rank = int(sys.argv[1])
with tensord.connect(sys.argv[2]) as td:
    for step in range(3):
        value = np.full(100_000, 10 * step + rank, "float32")
        mean = td.allreduce("gradient", value, 2, op="mean", round=step, rank=rank, timeout=60)
        print(*np.unique(mean))
"""


@contextmanager
def host():
    """A new, unconnected network namespace: its keeper's pid, and the words that enter it."""
    command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("cannot make network namespaces here")
        yield keeper.pid, ["nsenter", f"--net=/proc/{keeper.pid}/ns/net"]


@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
def test_allreduce_between_two_hosts(start_daemon, monkeypatch):
    monkeypatch.setenv("TENSORD_TOKEN", "a-token-for-two-hosts")
    with ExitStack() as stack:
        (_, first), (second_pid, second) = (stack.enter_context(host()) for _ in range(2))
        cable = f"ip link add wire type veth peer name wire netns {second_pid}"
        subprocess.run([*first, *cable.split()], check=True)
        for number, enter in enumerate((first, second), 1):
            script = f"addr add 192.0.2.{number}/30 dev wire\nlink set wire up\nlink set lo up\n"
            subprocess.run([*enter, "ip", "-batch", "-"], input=script, text=True, check=True)
        address = "tcp://192.0.2.1:7000"
        start_daemon("--listen", address, prefix=first)
        workers = []
        for rank, enter in enumerate((first, second)):
            command = [*enter, sys.executable, "-c", WORKER, str(rank), address]
            workers.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
            stack.callback(workers[-1].kill)
        for worker in workers:
            assert worker.communicate(timeout=90)[0].split() == [b"0.5", b"10.5", b"20.5"]
