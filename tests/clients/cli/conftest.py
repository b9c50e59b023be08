"""tensorctl, run through pipes and on a terminal, against the test's own daemon."""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import termios
from contextlib import ExitStack

import pytest

from support.daemon import wait_until
from support.places import BIN


def finish(process):
    process.kill()
    process.wait()


class Piped:
    def __call__(self, *words, status=0, stdin=b""):
        """Returns standard output, or standard error if a failure is expected."""
        result = subprocess.run(
            [BIN / "tensorctl", *words],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            timeout=60,
        )
        assert result.returncode == status, result.stderr
        self.stderr = result.stderr.decode()
        return self.stderr if status else result.stdout.decode()

    def json(self, *words, **options):
        return json.loads(self("--json", *words, **options))


class Terminal:
    """A program whose controlling terminal is a pty."""

    def __init__(self, *command, columns=80, lines=24):
        self.master, slave = pty.openpty()
        self.resize(columns, lines)
        self.received = b""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)

    def resize(self, columns, lines):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            try:
                self.received += os.read(self.master, 1 << 16)
            except OSError:
                break
        return self.received.decode(errors="replace").replace("\r\n", "\n")

    def expect(self, text):
        try:
            wait_until(lambda: text in self.read(), repr(text), seconds=30)
        finally:
            print(self.read())

    def type(self, text):
        os.write(self.master, text.encode())

    def output(self, status=0):
        wait_until(lambda: (self.read(), self.process.poll())[1] is not None, "it to exit")
        assert self.process.returncode == status, self.read()
        return self.read()


@pytest.fixture(autouse=True)
def usual_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    for name in ("COLUMNS", "LINES"):
        monkeypatch.setenv(name, "")


@pytest.fixture
def alone():
    """tensorctl with no daemon."""
    return Piped()


@pytest.fixture
def ctl(daemon, monkeypatch):
    monkeypatch.setenv("TENSORD_ADDRESS", daemon.address)
    return Piped()


@pytest.fixture
def on_terminal():
    with ExitStack() as stack:

        def start(*command, **size):
            terminal = Terminal(*command, **size)
            stack.callback(os.close, terminal.master)
            stack.callback(finish, terminal.process)
            return terminal

        yield start


@pytest.fixture
def tty(ctl, on_terminal):
    return lambda *words, **size: on_terminal("tensorctl", *words, **size)


@pytest.fixture
def background(ctl):
    with ExitStack() as stack:

        def start(*words):
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            process = stack.enter_context(
                subprocess.Popen(["tensorctl", *words], text=True, **pipes)
            )
            stack.callback(finish, process)
            return process

        yield start
