import os
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from support.pausing import paused
from support.places import sanitized


def listener_pid(address):
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(address)
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def has_exited(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture(params=["default", "explicit"])
def place(request, folder, monkeypatch):
    monkeypatch.chdir(folder)
    flags = ["-a", "own.sock"] if request.param == "explicit" else []
    yield flags
    subprocess.run(["tensorctl", "stop", *flags], capture_output=True)


def test_start_detaches_and_stop_waits(alone, place):
    first = alone.json("start", *place)
    pid = listener_pid(first["address"])
    assert first["started"] and os.getsid(pid) != os.getsid(0)
    assert "already" in alone("start", *place)
    alone("append", "x", "1", *place)
    alone("stop", *place)
    assert has_exited(pid)
    alone("ls", *place, status=3)


def test_a_command_starts_the_default_daemon_but_stop_does_not(alone, monkeypatch):
    monkeypatch.delenv("TENSORD_AUTOSTART")
    alone("stop", status=3)
    try:
        assert alone.json("append", "x", "1") == 1
        assert "tensord.log" in alone.stderr
    finally:
        alone("stop")


def test_start_says_why_it_failed(alone, place, monkeypatch):
    monkeypatch.setenv("TENSORD_MAX_MEMORY", "plenty")
    assert "plenty" in alone("start", *place, status=3)


@pytest.mark.parametrize("command", [["stats"], ["start"], ["stop"], ["export", "*", "out.npz"]])
def test_a_deadline_bounds_a_paused_daemon(ctl, daemon, folder, monkeypatch, command):
    if command[0] == "export" and sanitized():
        pytest.skip("needs a build without sanitizers")
    monkeypatch.chdir(folder)
    with paused(daemon):
        assert "deadline of 0.1 seconds" in ctl(*command, "--deadline", "0.1", status=3)


def test_a_deadline_is_positive(ctl):
    assert "more than 0" in ctl("--deadline", "0", "stats", status=2)
