"""A real daemon on a socket and data directory of its own."""

import os
import signal
import subprocess
import time
from pathlib import Path

from support.places import BUILD
from support.wire import Wire


def wait_until(condition, what="the condition", seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


class Daemon:
    """`prefix` is a command that execs the daemon, such as prlimit."""

    def __init__(self, folder, *flags, persist=False, env=None, prefix=(), build=BUILD):
        self.folder = Path(folder)
        self.address = str(self.folder / "socket")
        self.data_dir = self.folder / "data"
        self.log_path = self.folder / "log"
        storage = ["--data-dir", str(self.data_dir)] if persist else ["--no-persist"]
        program = build / "bin" / "tensord"
        self.command = [*prefix, program, "--listen", self.address, *storage, *flags]
        self.env = env or {}
        self.process = None

    def spawn(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **self.env},
            )

    def start(self):
        self.spawn()
        wait_until(self._answers, "the daemon to answer")
        return self

    def _answers(self):
        assert self.process.poll() is None, f"the daemon exited:\n{self.log}"
        try:
            with self.connect() as wire:
                return wire.call("hello")
        except OSError:
            return False

    def connect(self):
        return Wire(self.address)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Stops it if it runs, and fails if it crashed or a sanitizer spoke."""
        if self.process is None:
            return
        # No SIGCONT here: it would cancel the stop that LeakSanitizer waits for, in a daemon that
        # is already exiting. A test that pauses one resumes or kills it.
        self.process.terminate()
        try:
            status = self.process.wait(60)
        finally:
            self.kill()
        assert status in (0, -signal.SIGKILL), f"exit status {status}:\n{self.log}"

    def restart(self):
        self.stop()
        return self.start()
