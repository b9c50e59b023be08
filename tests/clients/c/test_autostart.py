import os
import re
import shutil
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.daemon import wait_until
from support.places import BIN, BUILD, FULL_SIZE
from support.programs import probe
from support.wire import Wire


class DefaultDaemon:
    """Whatever listens on the test's own default socket."""

    def __init__(self, folder):
        self.socket = folder / "run" / "tensord.sock"
        self.data = folder / "state" / "tensord" / os.uname().nodename

    @property
    def pid(self):
        with Wire(str(self.socket)) as wire:
            return wire.call("stats")["pid"]

    def end(self, number):
        pid = self.pid
        os.kill(pid, number)
        wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe"), "the daemon to exit")


@pytest.fixture
def default(folder, monkeypatch):
    monkeypatch.delenv("TENSORD_AUTOSTART")
    daemon = DefaultDaemon(folder)
    yield daemon
    with suppress(FileNotFoundError, ConnectionError):
        daemon.end(signal.SIGTERM)


def test_racing_clients_get_one_daemon(default, folder):
    count = 100 if FULL_SIZE else 25
    with (folder / "said").open("a") as said, ExitStack() as stack:
        clients = [stack.enter_context(probe(stderr=said)) for _ in range(count)]
        assert [(client(), client("append")) for client in clients] == [("ok", "ok")] * count
    [line] = (folder / "said").read_text().splitlines()
    assert f"data in {default.data} and its log in {default.data}/tensord.log" in line
    logged = (default.data / "tensord.log").read_text().splitlines()
    assert len([line for line in logged if "listening on" not in line]) == 1, "only one is ready"
    with Wire(str(default.socket)) as wire:
        assert wire.call("shape", "probe") == [count]


def test_the_daemon_inherits_nothing(default, folder):
    with (folder / "private").open("w") as private, probe(pass_fds=[private.fileno()]) as client:
        assert client() == "ok"
    process = Path(f"/proc/{default.pid}")
    files = set()
    for link in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            files.add(link.readlink())
    assert folder / "private" not in files
    assert (process / "fd/0").readlink() == Path("/dev/null")
    assert (process / "fd/2").readlink() == default.data / "tensord.log"
    assert os.getsid(default.pid) == default.pid
    masks = dict(re.findall(r"(Sig\w+):\t(\w+)", (process / "status").read_text()))
    assert not int(masks["SigBlk"], 16) >> (signal.SIGUSR1 - 1) & 1
    assert not int(masks["SigIgn"], 16) >> (signal.SIGUSR2 - 1) & 1


def test_a_crashed_daemon_is_started_again(default):
    with probe() as client:
        assert [client(), client("append"), client("nowait")] == ["ok"] * 3
        default.end(signal.SIGKILL)
        assert client("append") == "ok"
    with Wire(str(default.socket)) as wire:
        assert wire.call("shape", "probe") == [3]


def test_a_daemon_that_was_stopped_stays_stopped(default):
    with probe(0.3) as stopper, probe(0.3) as bystander:
        assert [stopper(), bystander(), stopper("nowait"), stopper("shutdown")] == ["ok"] * 4
        wait_until(lambda: not default.socket.exists(), "the socket to go")
        for client in (stopper, bystander):
            assert client("stats").startswith("connection: lost the daemon")
            assert client("close") == "ok"
    assert not default.socket.exists()


@pytest.mark.parametrize("variable", ["TENSORD_AUTOSTART", "TENSORD_ADDRESS"])
def test_none_is_started_where_that_is_forbidden(variable, default):
    value = "0" if variable == "TENSORD_AUTOSTART" else str(default.socket)
    with probe(**{variable: value}) as client:
        assert client().startswith(f"connection: no daemon answers at {default.socket}")
    assert not default.data.exists()


def test_a_bad_setting_is_explained_from_the_log(default):
    with probe(TENSORD_MAX_MEMORY="lots") as client:
        assert re.match('connection: cannot start a daemon .*tensord.log.*"lots"', client())


def test_a_daemon_that_fails_after_it_has_listened_is_explained_too(default, start_daemon):
    holder = start_daemon(persist=True)
    with probe(TENSORD_DATA_DIR=str(holder.data_dir)) as client:
        said = client()
    last_logged = (holder.data_dir / "tensord.log").read_text().splitlines()[-1]
    assert said.startswith("connection: cannot start a daemon")
    assert said.endswith(last_logged)


def test_the_program_is_looked_for_on_the_path_last(default, folder):
    apart = folder / "a" / "b" / "c"
    apart.mkdir(parents=True)
    shutil.copy(BUILD / "lib/libtensord.so.1", apart)
    moved = {"program": shutil.copy(BIN / "client_probe", apart), "LD_LIBRARY_PATH": str(apart)}
    with probe(**moved, PATH=str(folder)) as client:
        assert client().endswith("the program tensord is not beside this one, nor on PATH")
    with probe(**moved, PATH=str(BIN)) as client:
        assert client() == "ok"
    default.end(signal.SIGTERM)
    with probe(PATH=str(folder)) as client:
        assert client() == "ok"
