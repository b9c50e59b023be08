"""Flags, sockets, who may connect, and stopping."""

import fcntl
import grp
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
from contextlib import contextmanager

import pytest

from support.daemon import wait_until
from support.places import BIN
from support.wire import Refused, Wire


def tensord(*flags, **env):
    command = [BIN / "tensord", *flags]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env, timeout=30)


@contextmanager
def on_defaults(**env):
    with subprocess.Popen([BIN / "tensord"], env=os.environ | env) as process:
        try:
            yield process
        finally:
            process.terminate()
    assert process.returncode == 0


def answers(path):
    try:
        with Wire(str(path)) as wire:
            return wire.call("hello")
    except OSError:
        return False


def test_help_and_version():
    assert re.fullmatch(r"tensord \d+\.\d+\.\d+\n", tensord("--version").stdout)
    assert "--max-memory SIZE" in tensord("--help").stdout


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--colour"], "unknown flag --colour"),
        (["-x"], "unknown flag -x"),
        (["--listen"], "--listen needs a value"),
        (["start"], 'expected only flags, got "start"'),
        (["--max-memory", "1.5G"], "--max-memory: expected a whole number"),
        (["--max-memory", "-1"], "--max-memory: expected a whole number"),
        (["--max-memory", "99999999999999G"], "--max-memory: expected 4194304 to"),
        (["--max-message", "2T"], "--max-message: expected 1024 to 4294967295, got 2T"),
        (["--max-rank", "100"], "--max-rank: expected 0 to 62, got 100"),
        (["--fsync", "often"], "expected always, second or never"),
        (["--listen", "/" + "x" * 200], "at most 107 bytes"),
        (["--listen", "tcp://localhost"], "tcp://HOST:PORT"),
        (["--listen", "http://localhost:1"], "tcp://HOST:PORT"),
        (["--group", "no such group"], "there is no group"),
        (["--token-file", "/dev/null"], "expected a token of 1 to 1024 bytes"),
        (["--token-file", "/no/such/file"], "cannot read /no/such/file"),
        (["--data-dir", ""], "expected a path"),
        (["--listen", "x"] * 17, "at most 16 addresses"),
        (["--repair", "--no-persist"], "--repair needs a journal"),
    ],
)
def test_a_bad_flag_is_a_usage_error(flags, says):
    outcome = tensord(*flags)
    assert outcome.returncode == 2 and says in outcome.stderr


def test_the_environment_gives_flags_and_the_command_line_wins(start_daemon):
    env = {"TENSORD_MAX_RANK": "3", "TENSORD_MAX_ATTRS": "1k"}
    limits = start_daemon("--max-rank", "5", env=env).connect().call("hello")["limits"]
    assert (limits["max_rank"], limits["max_attrs"]) == (5, 1024)
    assert "TENSORD_NO_PERSIST: expected 1 or 0" in tensord(TENSORD_NO_PERSIST="perhaps").stderr


@pytest.mark.parametrize("job", ["", "123"])
def test_the_default_places_are_private_and_a_slurm_job_has_its_own(folder, job):
    path = folder / "run" / (f"job-{job}" if job else "") / "tensord.sock"
    data = folder / "state/tensord" / (socket.gethostname() + (f"-job-{job}" if job else ""))
    with on_defaults(SLURM_JOB_ID=job):
        wait_until(lambda: answers(path))
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        for made in (path.parent, data, *data.iterdir()):
            assert made.stat().st_mode & 0o077 == 0, made
    assert not path.exists()


def test_a_default_directory_that_others_can_enter_is_refused(folder):
    (folder / "run").mkdir()
    (folder / "run").chmod(0o755)
    outcome = tensord("--no-persist")
    assert outcome.returncode == 1 and "with mode 700" in outcome.stderr


def test_a_removed_socket_is_bound_again_with_its_directory(folder):
    path = folder / "run/tensord.sock"
    with on_defaults(TENSORD_NO_PERSIST="1") as process:
        for remove in (path.unlink, lambda: shutil.rmtree(path.parent)):
            wait_until(lambda: answers(path))
            process.send_signal(signal.SIGSTOP)  # or it may bind again inside a slow rmtree
            try:
                remove()
            finally:
                process.send_signal(signal.SIGCONT)
        wait_until(lambda: answers(path))


def test_a_stale_socket_is_replaced_and_a_live_one_is_not(daemon):
    outcome = tensord("--no-persist", "--listen", daemon.address)
    assert outcome.returncode == 1 and "another daemon is listening" in outcome.stderr
    assert answers(daemon.address)
    daemon.kill()
    assert os.path.exists(daemon.address)
    daemon.start()


def test_a_file_in_the_sockets_place_is_left_alone(folder):
    (folder / "notes").write_text("mine")
    assert "no socket" in tensord("--no-persist", "--listen", str(folder / "notes")).stderr
    assert (folder / "notes").read_text() == "mine"


def test_group_opens_the_socket_to_a_group(start_daemon):
    group = grp.getgrgid(os.getgid())
    status = os.stat(start_daemon("--group", group.gr_name).address)
    assert (stat.S_IMODE(status.st_mode), status.st_gid) == (0o660, group.gr_gid)


def test_an_address_that_cannot_be_had_says_why(folder):
    assert "No such file" in tensord("--no-persist", "--listen", folder / "no/socket").stderr
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = f"tcp://127.0.0.1:{other.getsockname()[1]}"
        outcome = tensord("--no-persist", "--listen", taken, TENSORD_TOKEN="secret")
    assert outcome.returncode == 1 and "already in use" in outcome.stderr


def test_tcp_needs_a_token():
    outcome = tensord("--no-persist", "--listen", "tcp://127.0.0.1:0")
    assert outcome.returncode == 1 and "needs a token" in outcome.stderr


@pytest.fixture
def tcp(start_daemon, folder):
    (folder / "token").write_text("secret\r\n")
    daemon = start_daemon("--listen", "tcp://127.0.0.1:0", "--token-file", folder / "token")
    with Wire(re.search(r"listening on (tcp://\S+)", daemon.log)[1]) as wire:
        yield wire


def test_over_tcp_nothing_but_hello_comes_before_the_token(tcp):
    for token in (None, "", "secre", "secret!", "secret\0", "x" * 2000):
        with pytest.raises(Refused, match="denied"):
            tcp.call("hello", token=token)
    for method in ("stats", "flush", "nonsense"):
        with pytest.raises(Refused, match="denied"):
            tcp.call(method)
    features = set(tcp.call("hello", token="secret")["features"])
    assert {"resume", "feed"} <= features
    assert (
        not {"ring", "mapped", "scratch", "mailbox", "trays", "scratch_rows", "bundles", "parcels"}
        & features
    )
    assert tcp.call("append", "b", bytes(100_000)) == 1
    with pytest.raises(Refused, match="denied"):
        tcp.call("shutdown")


def test_a_stranger_cannot_send_a_large_message(tcp):
    with pytest.raises(Refused, match="limit"):
        tcp.call("append", "b", bytes(5000))


@pytest.mark.unsanitized  # ten seconds are enough once
def test_a_stranger_is_hung_up_on(tcp):
    with pytest.raises(ConnectionError):
        tcp.response()


def test_a_clean_stop_ends_waits_and_removes_the_socket(daemon, wire):
    wire.send("tail", "b", 0)
    wire.call("stats")
    daemon.stop()
    assert daemon.process.returncode == 0 and not os.path.exists(daemon.address)
    with pytest.raises(ConnectionError):
        wire.response()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_is_clean_as_soon_as_the_socket_exists(folder, number):
    path = folder / "socket"
    reader, writer = os.pipe()
    # A full pipe holds the daemon at its first line of log, just after it made the socket.
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    command = [BIN / "tensord", "--listen", path, "--data-dir", folder / "data"]
    with subprocess.Popen(command, stderr=writer) as process, open(reader, "rb") as log:
        os.close(writer)
        try:
            wait_until(path.exists, "the socket")
        finally:
            process.send_signal(number)
        assert f"stopping on {number.name}".encode() in log.read()
    assert process.returncode == 0 and not path.exists()


def test_more_signals_do_not_cut_a_stop_short(daemon):
    while daemon.process.poll() is None:
        daemon.process.terminate()
    assert daemon.process.returncode == 0
