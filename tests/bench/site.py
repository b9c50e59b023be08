"""The servers, files and processes of one line, all gone when it ends."""

import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tensord
from support.daemon import Daemon
from support.places import BIN

from .valkey import Valkey


class Site(ExitStack):
    def __init__(self, quick):
        super().__init__()
        self.quick = quick

    def size(self, full):
        """A count or size, which --quick shrinks."""
        return max(1, full // 64) if self.quick else full

    def folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="td-bench-")))

    def daemon(self, *flags, persist=False):
        daemon = Daemon(self.folder(), *flags, persist=persist)
        self.callback(daemon.stop)
        return daemon.start()

    def connect(self, daemon):
        return self.enter_context(tensord.connect(daemon.address, retry=0))

    def client(self, persist=False):
        """Of a new daemon."""
        return self.connect(self.daemon(persist=persist))

    def valkey(self, persist=False, tls=None):
        server = Valkey(self.folder(), persist, tls)
        self.callback(server.stop)
        return server.start()

    def alternate(self, sides, rounds=5):
        """Warms up each side, runs them in turn, and gives the median of each one's figures."""
        for side in sides.values():
            side()
        taken = [[side() for side in sides.values()] for _ in range(1 if self.quick else rounds)]
        return dict(zip(sides, map(statistics.median, zip(*taken, strict=True)), strict=True))

    def round_trip_floor(self):
        return self._floor("socket round trip", "round-trip", self.size(5000))

    def copy_floor(self, size):
        return self._floor("memcpy", "copy", size)

    def pass_floor(self, size):
        return self._floor("memory pass", "pass", size)

    def _floor(self, name, *job):
        return {name: statistics.median(native("floor", *job)[0] for _ in range(3))}


@contextmanager
def running(*command, **options):
    """A process that is ended on leaving, if it has not ended by then."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def native(program, *arguments, stdin=b""):
    """The numbers that one of the C programs prints."""
    command = [BIN / f"bench_{program}", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True)
    return [float(word) for word in done.stdout.split()]


def timed(work, check, repeats=1):
    """The seconds for each call of `work`, whose last result must pass `check`."""
    start = time.perf_counter()
    for _ in range(repeats):
        result = work()
    seconds = time.perf_counter() - start
    assert check(result), f"a wrong result: {result!r}"
    return seconds / repeats
