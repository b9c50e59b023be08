"""Running the test programs of the C and C++ clients."""

import os
import subprocess
from contextlib import contextmanager

from support.places import BIN


def run_program(name, address=None, **env):
    """Fails with all that it printed unless it succeeds, and returns its standard output."""
    if address:
        env["TENSORD_ADDRESS"] = str(address)
    done = subprocess.run([BIN / name], env={**os.environ, **env}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Probe:
    """tests/clients/c/probe.c. Calling it gives the outcome of an action, or of connecting."""

    def __init__(self, process):
        self.process = process

    def __call__(self, action=None):
        if action:
            print(action, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()


@contextmanager
def probe(retry=30, program=BIN / "client_probe", pass_fds=(), stderr=None, **env):
    with subprocess.Popen(
        [program, str(retry)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        pass_fds=pass_fds,
        env={**os.environ, **env},
        text=True,
    ) as process:
        try:
            yield Probe(process)
            process.stdin.close()
            assert process.wait(60) == 0, "the probe failed, or was left with a child"
        finally:
            process.kill()
