"""Runs every job at once, while it kills workers and the daemon and fills the disk."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

import tensord
from durability.disk import clear_fault, disk_usage, is_accepted, preload_faults, set_fault
from support.daemon import Daemon, wait_until
from support.places import ROOT

from . import growth, model, workers
from .model import Floor, Notes, expect
from .workers import TETHER


class Soak:
    def __init__(self, folder: Path, seed: int, stack: ExitStack) -> None:
        self.folder, self.seed = folder, seed
        self.dice = random.Random(seed)
        self.notes = Notes(folder)
        self.events: Counter[str] = Counter()
        self.lives: Counter[str] = Counter()
        self.workers: dict[str, subprocess.Popen[bytes]] = {}
        self.samples: dict[str, list[growth.Sample]] = {"main": [], "mirror": []}
        for name in "main", "mirror", "backup", "logs":
            (folder / name).mkdir()
        limits = f"--max-memory={growth.MEMORY_MIB}M", f"--compact-slack={growth.SLACK_MIB}M"
        self.daemons = {
            name: Daemon(folder / name, *limits, "--idle-seconds=5", persist=True, prefix=TETHER)
            for name in self.samples
        }
        self.main = self.daemons["main"]
        preload_faults(self.main)
        for daemon in self.daemons.values():
            stack.callback(daemon.kill)
            daemon.start()
        stack.callback(self.kill_workers)

    def log_path(self, name: str) -> Path:
        return self.folder / "logs" / name.replace("/", "-")

    def start_worker(self, name: str) -> None:
        self.lives[name] += 1
        seed = f"{self.seed} {name} {self.lives[name]}"
        with self.log_path(name).open("ab") as log:
            self.workers[name] = subprocess.Popen(
                [*TETHER, sys.executable, "-m", "soak.workers", name, self.folder, seed],
                cwd=ROOT / "tests",
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "TENSORD_AUTOSTART": "0"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill_worker(self, name: str) -> None:
        process = self.workers.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def kill_workers(self) -> None:
        for name in list(self.workers):
            self.kill_worker(name)

    def check_alive(self) -> None:
        for name, daemon in self.daemons.items():
            if daemon.process.poll() is not None:
                raise AssertionError(f"the daemon {name} ended:\n{daemon.log[-2000:]}")
        for name, process in self.workers.items():
            if process.poll() is not None:
                raise AssertionError(f"{name} failed:\n{self.log_path(name).read_text()[-2000:]}")

    def rounds(self) -> dict[str, int]:
        return {name: self.notes.count(f"rounds/{name}") for name in workers.JOBS}

    def start_jobs(self, *names: str) -> None:
        for name in names:
            self.start_worker(name)
        self.await_rounds(*names)

    def await_rounds(self, *names: str) -> None:
        before, deadline = self.rounds(), time.monotonic() + 300
        while stuck := [name for name in names if self.rounds()[name] == before[name]]:
            self.check_alive()
            expect(time.monotonic() < deadline, f"no progress in {stuck}")
            time.sleep(0.2)

    def note(self, event: str, detail: str = "") -> None:
        self.events[event] += 1
        with self.log_path("events").open("a") as log:
            print(time.strftime("%T"), event, detail, file=log)

    def records_removals(self) -> bool:
        """A daemon that has lost its reserve says so, and a restart then undoes confirmations."""
        with self.main.connect() as wire:
            wire.socket.settimeout(2)
            with suppress(TimeoutError):
                return is_accepted(wire, "flush", sync=True)
        return False

    def disturb(self, may_kill_daemon: bool) -> None:
        """Called each second."""
        is_full = (self.main.folder / "quota").exists()
        worker, daemon, disk = (self.dice.random() for _ in range(3))
        name = self.dice.choice(list(workers.JOBS))
        if worker < 0.3:
            self.note("workers killed", name)
            self.kill_worker(name)
            self.start_worker(name)
        if daemon < 0.12 and may_kill_daemon and self.records_removals():
            self.note("daemons killed")
            self.main.kill()
            self.main.start()
            self.samples["main"].clear()
        if is_full and disk < 0.15:
            self.note("disks freed")
            clear_fault(self.main, "quota")
        elif not is_full and disk < 0.06:
            self.note("disks filled")
            # With none, another program takes whatever room the daemon gives back.
            set_fault(self.main, "quota", 0 if daemon < 0.5 else disk_usage(self.main))

    def sample(self) -> None:
        for name, daemon in self.daemons.items():
            with tensord.connect(daemon.address) as td:
                sizes = {each: len(td[each]) for each in ("archive", "replay") if each in td}
                steps = sum(self.notes.count(run) for run in model.TRAININGS)
                data = sum(sizes.values()) * (4 * model.WIDTH + 16) + steps * 112
                data += self.notes.count("pipeline") * 8
                if name == "mirror":  # It copies no ttl.
                    data += len(td.list("scratch/*")) * model.BATCH * (4 * model.WIDTH + 16)
                self.samples[name].append(growth.measure(daemon, td.stats()["bytes"], data))
        for log in "synced", "listed":  # The faulty disk's own, which nothing here reads.
            clear_fault(self.main, log)

    def run(self, seconds: float) -> None:
        self.start_jobs(*model.TRAININGS, "archive", "replay", "queue")
        self.start_jobs(*(name for name in workers.JOBS if name not in self.workers))
        print("seconds daemon", *(f"{key:>11}" for key in growth.COLUMNS), "(sizes in MiB)")
        start, shown = time.monotonic(), 0.0
        while (now := time.monotonic() - start) < seconds:
            self.check_alive()
            # A restart would hide a leak, so one daemon lives through the second half.
            self.disturb(may_kill_daemon=now < seconds / 2)
            self.sample()
            if now >= shown:
                shown += max(5, seconds / 30)
                for name, samples in self.samples.items():
                    figures = (f"{samples[-1][key]:11.0f}" for key in growth.COLUMNS)
                    print(f"{now:7.0f} {name:6}", *figures, flush=True)
            time.sleep(1)

    def finish(self) -> None:
        clear_fault(self.main, "quota")
        self.await_rounds(*workers.JOBS)
        self.kill_workers()
        with tensord.connect(self.main.address) as td:
            wait_until(lambda: not td.list("scratch/*"), "the last ttl to pass")
            model.check_state(td, self.notes, Floor.now(self.notes))
            model.check_queue(td, self.notes)
            workers.sync_mirror(self.folder, self.notes)
            with tensord.connect(self.daemons["mirror"].address) as mirror:
                for name in (f"{run}/loss" for run in model.TRAININGS):
                    same = np.array_equal(td[name]["step"], mirror[name]["step"])
                    expect(same, f"the mirror's {name} differs")
            workers.check_backup(td, self.folder, self.notes)
        for name, samples in self.samples.items():
            self.daemons[name].stop()
            growth.check_growth(name, samples[len(samples) // 4 :])
        setbacks = {name: self.notes.count(f"setbacks/{name}") for name in workers.JOBS}
        for what, counts in (
            ("faults", self.events),
            ("rounds", self.rounds()),
            ("setbacks", setbacks),
        ):
            print(f"{what}:", ", ".join(f"{name} {count}" for name, count in counts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run soak", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=60)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    arguments = parser.parse_args()
    if not 0 < arguments.minutes < float("inf"):
        parser.error("minutes must be a number above 0")
    for ending in signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="tensord-soak-")).resolve()
    print(f"seed {arguments.seed}, in {folder}", flush=True)
    try:
        with ExitStack() as stack:
            soak = Soak(folder, arguments.seed, stack)
            soak.run(60 * arguments.minutes)
            soak.finish()
    except BaseException:
        print(f"FAILED with seed {arguments.seed}; data and logs are in {folder}", flush=True)
        raise
    shutil.rmtree(folder)
    print("Nothing was lost or doubled, and nothing grew but the data.")


if __name__ == "__main__":
    main()
