"""Client.backup. tests/durability has what it shares with tensorctl."""

import os
import signal
import subprocess

import msgpack
import pytest

import tensord
from support.daemon import Daemon
from support.proxy import Proxy


def test_it_holds_no_wait_writes_and_the_client_goes_on(start_daemon, folder):
    daemon, copy = start_daemon(persist=True), Daemon(folder, persist=True)
    with tensord.connect(daemon.address) as td:
        numbers = td.buffer("n", dtype="int64")
        for n in range(1000):
            numbers.append(n, wait=False)
        first = td.backup(copy.data_dir)
        assert first["copied"] == first["bytes"] > 8000
        assert td.append("n", 1000) == 1001
        assert 0 < td.backup(str(copy.data_dir))["copied"] < 1000
        with pytest.raises(tensord.ExistsError, match="holds other files"):
            td.backup(folder)
        with pytest.raises(ValueError, match="null"):
            td.backup("a\0b")
    with pytest.raises(tensord.ConnectionError, match="closed"):
        td.backup(copy.data_dir)
    command = ["tensorctl", "-a", daemon.address, "backup", copy.data_dir]
    assert f" KiB to {copy.data_dir}; " in subprocess.check_output(command, text=True)
    try:
        with tensord.connect(copy.start().address) as td:
            assert td.values("n").tolist() == list(range(1001))
    finally:
        copy.stop()


def test_ctrl_c_ends_it_and_frees_the_directory(start_daemon, folder, request):
    daemon = start_daemon(persist=True)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGUSR1, before))

    def interrupt(asked, response):
        if asked[0] != "read_backup":
            return msgpack.packb(response)
        os.kill(os.getpid(), signal.SIGUSR1)
        return msgpack.packb(response)[:-1]

    with Proxy(daemon, respond=interrupt) as proxy, tensord.connect(proxy.address) as td:
        with pytest.raises(KeyboardInterrupt):
            td.backup(folder / "backup")
        assert td.append("n", 1) == 1
    with tensord.connect(daemon.address) as td:
        assert td.backup(folder / "backup")["files"] == 1
