"""The units, activation, readiness and the watchdog."""

import os
import socket
import subprocess

import pytest

from support.daemon import wait_until
from support.places import BIN, BUILD
from support.wire import Wire


@pytest.fixture(scope="module")
def units(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    install = ["cmake", "--install", BUILD, "--prefix", prefix, "--component", "systemd"]
    subprocess.run(["flock", BUILD, *install], check=True, capture_output=True)
    (prefix / "bin").symlink_to(BIN)
    return prefix / "lib/systemd"


def analyze(folder, *arguments):
    command = ["systemd-analyze", *arguments]
    env = os.environ | {"XDG_RUNTIME_DIR": str(folder)}
    outcome = subprocess.run(command, capture_output=True, text=True, env=env)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


@pytest.mark.parametrize("manager", ["system", "user"])
def test_the_units_verify(units, folder, manager):
    files = sorted((units / manager).iterdir())
    assert {"tensord.service", "tensord.socket"} <= {file.name for file in files}
    analyze(folder, "verify", f"--{manager}", "--man=no", "--recursive-errors=no", *files)


def test_the_system_units_are_hardened(units, folder):
    services = list(units.glob("system/*.service"))
    assert services
    for service in services:
        analyze(folder, "security", "--offline=true", "--threshold=20", service)


def test_activation_readiness_and_the_watchdog(folder):
    path = folder / "activated"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))
        manager.settimeout(60)
        command = ["systemd-socket-activate", "-l", path, "-E", f"NOTIFY_SOCKET={folder}/notify"]
        command += ["-E", "WATCHDOG_USEC=100000", "-E", "TENSORD_RUNTIME_DIR"]
        command += [BIN / "tensord", "--data-dir", folder / "data"]
        with subprocess.Popen(command) as process:
            try:
                wait_until(path.exists)
                with wait_until(lambda: connect(path)) as wire:
                    assert wire.call("append", "b", 1) == 1
                states = (manager.recv(100) for _ in range(100))
                assert b"READY=1" in states
                assert [next(states), next(states)] == [b"WATCHDOG=1"] * 2
                process.terminate()
                assert b"STOPPING=1" in states
            finally:
                process.terminate()
    assert process.returncode == 0 and path.exists()
    assert not (folder / "run").exists()


def connect(path):
    try:
        return Wire(str(path))
    except ConnectionRefusedError:
        return None
