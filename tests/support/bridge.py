"""A real tensord-bridge."""

import os
import subprocess
import tempfile
from pathlib import Path

from support.daemon import wait_until
from support.places import BUILD


class Bridge:
    """Its log goes in the daemon's folder. `url` is always given, so it meets no other NATS."""

    def __init__(self, daemon, url, *arguments, env=None, build=BUILD):
        program = build / "bin" / "tensord-bridge"
        self.command = [program, *arguments, "-a", daemon.address, "--nats", url]
        self.env = {name: text for name, text in os.environ.items() if not name.startswith("NATS_")}
        self.env |= env or {}
        self.log_path = Path(tempfile.mkdtemp(dir=daemon.folder)) / "log"
        self.process = None

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stderr=log, env=self.env
            )
        return self

    @property
    def log(self):
        return self.log_path.read_text()

    def expect(self, text):
        wait_until(lambda: text in self.log, f"the bridge to say {text!r}")

    def wait(self, status=0):
        assert self.process.wait(60) == status, self.log
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Stops it if it runs, and fails unless that is clean."""
        try:
            if self.process.returncode is None:
                self.process.terminate()
                self.wait()
        finally:
            self.kill()
