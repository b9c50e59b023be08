"""A cluster on one machine: two hosts' workers log a loss, and a collector has the merged curve.

worker, worker -> tensord -> forward --+
                                       +-> 3 x NATS -> collect -> tensord -> tensorctl plot
worker, worker -> tensord -> forward --+
"""

import math
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.context import ForkProcess
from pathlib import Path

import tensord

HOSTS, WORKERS_PER_HOST, STEPS = ("alpha", "beta"), 2, 300
SERVERS = 3
INTERRUPTED = 130

# Signals are only noted, since a KeyboardInterrupt in the middle of a fork would lose the child.
stop_signals: list[int] = []


class Programs(ExitStack):
    """Programs that log to one file in a temporary folder. They end, last first, when it does."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.log = self.enter_context((self.folder / "log").open("a+"))
        self.started: list[subprocess.Popen[bytes]] = []

    def start(self, *command: str) -> None:
        # This example's NATS has no credentials, so it is given none of the user's.
        env = {name: text for name, text in os.environ.items() if not name.startswith("NATS_")}
        process = self.enter_context(subprocess.Popen(command, stderr=self.log, env=env))
        self.callback(process.kill)
        self.started.append(process)

    def fork(self, target: Callable[..., None], *arguments: object) -> ForkProcess:
        process = ForkProcess(target=target, args=arguments)
        process.start()
        self.callback(process.join)
        self.callback(process.kill)
        return process

    def wait_for(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 90
        while not condition():
            if stop_signals:
                sys.exit(INTERRUPTED)
            if time.monotonic() > deadline or any(p.poll() is not None for p in self.started):
                self.log.seek(0)
                sys.exit(f"{self.log.read()}\nThe cluster did not work. Its log is above.")
            time.sleep(0.05)


def start_nats(programs: Programs) -> str:
    holders = [programs.enter_context(socket.socket()) for _ in range(2 * SERVERS)]
    for holder in holders:  # NATS can listen on such a port, but nobody else is handed it
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
    ports = [holder.getsockname()[1] for holder in holders]
    urls = [f"nats://127.0.0.1:{port}" for port in ports]
    server = shutil.which("nats-server") or "/usr/sbin/nats-server"
    for index in range(SERVERS):
        programs.start(
            *(server, "--name", f"nats{index}", "--addr", "127.0.0.1", "--port", str(ports[index])),
            *("--jetstream", "--store_dir", str(programs.folder / f"nats{index}")),
            *("--cluster_name", "example", "--cluster", urls[SERVERS + index]),
            *("--routes", ",".join(urls[SERVERS:])),
        )
    return ",".join(urls[:SERVERS])


def is_listening(address: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(address) == 0


def start_host(programs: Programs, name: str, *bridge: str) -> str:
    """Starts a daemon and its bridge, and returns the daemon's address."""
    address = str(programs.folder / f"{name}.sock")
    programs.start("tensord", "--listen", address, "--no-persist")
    programs.wait_for(lambda: is_listening(address))
    programs.start("tensord-bridge", *bridge, "--address", address, "--max-bytes", "64M")
    return address


def work(address: str, rank: int) -> None:
    noise = random.Random(rank)
    with tensord.connect(address) as td, td.run("job", worker=rank) as run:
        for step in range(STEPS):
            run.log({"loss": 0.2 + 2 * math.exp(-step / 60) * noise.uniform(0.8, 1.2)}, step=step)
            time.sleep(0.003)


def main() -> None:
    with Programs() as programs:
        nats = start_nats(programs)
        print(f"{SERVERS} NATS servers are at {nats}")
        hosts = [
            start_host(programs, host, "forward", "job/*", "--nats", nats, "--host", host)
            for host in HOSTS
        ]
        hub = start_host(programs, "hub", "collect", "job/*", "--nats", nats)
        print(f"{' and '.join(HOSTS)} forward job/*, with {WORKERS_PER_HOST} workers each")

        places = enumerate(hosts * WORKERS_PER_HOST)
        workers = [programs.fork(work, address, rank) for rank, address in places]
        programs.wait_for(lambda: all(worker.exitcode == 0 for worker in workers))
        with tensord.connect(hub, retry=0) as td:

            def collected() -> int:
                return sum(int(info["size"]) for info in td.list(pattern="job/loss"))

            programs.wait_for(lambda: collected() >= len(workers) * STEPS)
            print(f"The collector has {collected()} of the {len(workers) * STEPS} rows")
        print("\n$ tensorctl plot job/loss", flush=True)
        subprocess.run(["tensorctl", "plot", "job/loss", "--address", hub], check=True)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: stop_signals.append(caught))
    try:
        main()
    finally:
        if stop_signals:  # Ctrl-C ends the other programs too, which may have failed a call
            sys.exit(INTERRUPTED)
