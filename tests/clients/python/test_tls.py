"""Clients over TLS: whom they trust, and that writes still count once."""

import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import tensord
from support.certificates import Authority
from support.daemon import wait_until
from support.places import BIN


@pytest.fixture
def remote(tls_daemon, tls_address):
    with tensord.connect(tls_address) as client:
        yield client


def test_values_of_any_size_cross_whole(remote):
    random = np.random.default_rng(1)
    for size in [1, 16384, *random.integers(16300, 16400, 10), 262144, 9 << 20]:
        rows = {"a": random.integers(256, size=size, dtype="uint8"), "b": np.ones(size, bool)}
        remote.extend("b", rows)
        found = remote.drain("b")
        assert all(np.array_equal(found[key], rows[key]) for key in rows)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"names": "DNS:other.invalid,IP:192.0.2.1"}, "certificate is for another host"),
        ({"until": 2021}, "has expired"),
        ({"since": 2119}, "not yet valid"),
    ],
)
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_bad_certificate_is_refused(settings, says, host, start_daemon, tls_address, authority):
    address = tls_address.replace("127.0.0.1", host)
    start_daemon("--listen", address, *authority.issue(**settings).flags)
    with pytest.raises(tensord.DeniedError, match=f"cannot trust {address}: .*{says}"):
        tensord.connect(address)


def test_a_host_is_known_by_its_name(start_daemon, tls_address, authority):
    address = tls_address.replace("127.0.0.1", "localhost")
    start_daemon("--listen", address, *authority.issue("DNS:localhost").flags)
    tensord.connect(address).close()


def test_whose_word_counts(tls_daemon, tls_address, authority, pair, folder, monkeypatch):
    def refused(error, says):
        with pytest.raises(error, match=says):
            tensord.connect(tls_address)

    monkeypatch.chdir(folder)
    monkeypatch.setenv("TENSORD_TLS_CA", "trusted.pem")
    refused(tensord.InvalidError, "TENSORD_TLS_CA: .* trusted.pem: No such file")
    Path("trusted.pem").write_text("no certificate\n")
    refused(tensord.InvalidError, "TENSORD_TLS_CA: cannot read certificates")
    stranger = Authority(folder).cert.read_text()
    Path("trusted.pem").write_text(stranger)
    refused(tensord.DeniedError, "unknown authority .* set TENSORD_TLS_CA")
    both = f"\ufeff{authority.cert.read_text()}\n# another\n{stranger}"
    Path("trusted.pem").write_text(both, newline="\r\n")
    tensord.connect(tls_address).close()
    monkeypatch.chdir("/")
    tensord.connect(tls_address).close()

    monkeypatch.setenv("TENSORD_TLS_CA", str(pair.cert))
    tensord.connect(tls_address).close()
    monkeypatch.delenv("TENSORD_TLS_CA")
    refused(tensord.DeniedError, "unknown authority")


def test_the_systems_authorities_count_only_by_default(tls_daemon, tls_address, authority, folder):
    def listing(**settings):
        env = os.environ | {"SSL_CERT_FILE": str(authority.cert), **settings}
        command = [BIN / "tensorctl", "-a", tls_address, "ls"]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert listing(TENSORD_TLS_CA="").returncode == 0
    assert "unknown authority" in listing(TENSORD_TLS_CA=str(Authority(folder).cert)).stderr


def test_a_plain_peer_is_refused_at_either_end(start_daemon, tls_address, tcp_address, pair):
    start_daemon("--listen", tcp_address, "--listen", tls_address, *pair.flags)
    with pytest.raises(tensord.DeniedError, match="does not speak TLS"):
        tensord.connect(tcp_address.replace("tcp", "tls"))
    with pytest.raises(tensord.DeniedError, match="connect with tls://"):
        tensord.connect(tls_address.replace("tls", "tcp"))


def test_a_stalled_handshake_ends_at_the_deadline(tls_settings):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tls://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(tensord.ConnectionError, match="deadline"):
            tensord.connect(address, deadline=0.05)


class Cutter(socketserver.ThreadingTCPServer):
    """Relays bytes. Once `cut` is set to a side, what that says next is cut off in the middle."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), None)
        self.address = f"tls://127.0.0.1:{self.server_address[1]}"
        self.upstream = ("127.0.0.1", int(upstream.rpartition(":")[2]))
        self.cut, self.heard = None, bytearray()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with socket.create_connection(self.upstream) as daemon, suppress(OSError):
            routes = {request: ("client", daemon), daemon: ("daemon", request)}
            for end in routes:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select(routes, [], [])[0][0]).recv(1 << 16):
                side, other = routes[source]
                self.heard += data
                if side == self.cut:
                    self.cut = None
                    other.sendall(data[: len(data) // 2])
                    return
                other.sendall(data)


@pytest.mark.parametrize("wait", [True, False])
def test_writes_count_once_across_cuts(wait, tls_daemon, tls_address):
    with Cutter(tls_address) as cutter, tensord.connect(cutter.address) as client:
        for number in range(12):
            cutter.cut = [None, "daemon", "client"][number % 3]
            client.append("private-name", np.full(5000, number), wait=wait)
            client.flush()
            assert cutter.cut is None
        assert client.values("private-name")[:, -1].tolist() == list(range(12))
    assert b"private-name" not in cutter.heard
    assert os.environ["TENSORD_TOKEN"].encode() not in cutter.heard


def test_writes_count_once_across_a_kill(start_daemon, tls_address, pair):
    daemon = start_daemon("--listen", tls_address, *pair.flags, persist=True)
    with tensord.connect(tls_address) as client:
        for number in range(200):
            client.append("b", number, wait=number % 7 == 0)
            if number == 100:
                daemon.kill()
                daemon.start()
        assert client.values("b").tolist() == list(range(200))


@pytest.mark.unsanitized  # whose allocator may be locked at a fork
def test_forks_leave_the_parents_connections_whole(remote, script):
    script(f"""
        import threading, warnings
        warnings.filterwarnings("ignore", ".*multi-threaded")
        td = tensord.connect({remote.address!r})
        td.buffer("temporary", temporary=True).append(1)  # which goes if its connection does

        def shake_hands():
            while True:
                tensord.connect(td.address).close()

        threading.Thread(target=shake_hands, daemon=True).start()
        for i in range(10):
            td.append("parent", i, wait=False)
            if (child := os.fork()) == 0:
                td.append("children", i, wait=False)
                td.close()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        assert td.values("temporary").tolist() == [1]
    """)
    assert remote.values("parent").tolist() == remote.values("children").tolist() == [*range(10)]


def test_a_run_that_is_left_open_ends_with_its_process(remote, script):
    script(f"""
        run = tensord.connect({remote.address!r}).run("r").__enter__()
        for step in range(100):
            run.log({{"loss": step}})
    """)
    assert remote.values("r/loss")["value"].tolist() == list(range(100))
    assert [run["status"] for run in remote.call("runs")] == ["finished"]


def test_threads_meet(remote):
    def join(rank):
        return remote.allreduce("g", np.full(50_000, rank), 4, rank=rank, timeout=60)

    with ThreadPoolExecutor(4) as pool:
        assert all((total == 6).all() for total in pool.map(join, range(4)))


def test_a_renewed_certificate_is_checked_at_the_next_connection(
    start_daemon, tls_address, authority, folder
):
    served = authority.issue()
    daemon = start_daemon("--listen", tls_address, *served.flags)
    with tensord.connect(tls_address) as client:
        shutil.copytree(Authority(folder).issue().key.parent, served.key.parent, dirs_exist_ok=True)
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "read the certificate" in daemon.log)
        assert client.append("b", 1) == 1
        daemon.restart()
        with pytest.raises(tensord.DeniedError, match="unknown authority"):
            client.values("b")


def test_sync_reads_a_daemon(remote, td):
    remote.log("r", {"loss": 0.5}, step=3)
    remote.flush()
    td.sync(remote.address)
    assert td.values("r/loss")["value"].tolist() == [0.5]


@pytest.mark.unsanitized
def test_only_tls_needs_openssl(start_daemon, tls_address, tcp_address, pair, folder):
    (folder / "libssl.so.3").write_text("no library\n")
    without = {"LD_LIBRARY_PATH": str(folder)}

    def run(program, *words):
        return subprocess.run(
            [BIN / program, *words], env=os.environ | without, capture_output=True, text=True
        )

    start_daemon("--listen", tcp_address, env=without)
    assert run("tensorctl", "-a", tcp_address, "ls").returncode == 0
    for refused in (
        run("tensorctl", "-a", tcp_address.replace("tcp", "tls"), "ls"),
        run("tensord", "--no-persist", "--listen", tls_address, *pair.flags),
    ):
        assert refused.returncode != 0 and "TLS needs OpenSSL 3" in refused.stderr
