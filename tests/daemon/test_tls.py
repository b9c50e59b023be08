"""The daemon's side of TLS, as a stock client over Python's `ssl` sees it."""

import contextlib
import os
import random
import shutil
import signal
import socket
import ssl
import subprocess

import msgpack
import numpy as np
import pytest

from support.certificates import Authority, Pair, openssl
from support.daemon import wait_until
from support.places import BIN
from support.wire import Refused, Wire, array, tensor


def endpoint(address):
    return "127.0.0.1", int(address.rpartition(":")[2])


def greeted(address, context):
    wire = Wire(address, tls=context)
    wire.call("hello", token=os.environ["TENSORD_TOKEN"])
    return wire


@pytest.fixture
def secure(tls_daemon, tls_address, authority):
    with greeted(tls_address, authority.context()) as wire:
        yield wire


def test_it_needs_the_token_too(tls_daemon, tls_address, authority):
    with Wire(tls_address, tls=authority.context()) as wire, pytest.raises(Refused, match="token"):
        wire.call("append", "b", 1)
    assert f"listening on {tls_address}\n" in tls_daemon.log


def test_messages_of_any_size_in_records_of_any_size(secure):
    choose = random.Random(1)
    sizes = [0, 1, 4096, 16383, 16384, 16385, 3 << 20, *choose.sample(range(300_000), 8)]
    for number, size in enumerate(sizes):
        rows = np.frombuffer(choose.randbytes(size), "uint8")
        message = msgpack.packb([0, 1, "extend", [f"b{number}", tensor(rows)]])
        cuts = sorted(choose.sample(range(len(message)), 5))
        for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
            secure.socket.sendall(message[start:stop])
        assert secure.result() == size
        assert np.array_equal(array(secure.call("values", f"b{number}")), rows)


def test_requests_that_share_a_record_are_all_served(secure):
    """They are more than the inbox holds, and nothing more arrives to announce the rest."""
    secure.socket.sendall(msgpack.packb([0, 1, "append", ["b", 1]]) * 1000)
    assert [secure.result() for _ in range(1000)] == list(range(1, 1001))


def test_replies_keep_their_order_when_the_socket_fills(secure, tls_daemon):
    rows = np.arange(1 << 20)
    secure.call("extend", "b", tensor(rows))
    for _ in range(3):
        secure.send("values", "b")
        secure.send("shape", "b")
    with tls_daemon.connect() as other:
        assert other.call("append", "c", 1) == 1
    for _ in range(3):
        assert np.array_equal(array(secure.result()), rows)
        assert secure.result() == [len(rows)]


def test_a_half_close_is_still_answered_and_then_told_of_the_close(secure):
    secure.send("append", "b", 1)
    secure.send("tail", "b", 1, timeout=60)
    socket.socket.shutdown(secure.socket, socket.SHUT_WR)  # beneath TLS
    secure.socket.suppress_ragged_eofs = False
    assert secure.result() == 1
    with pytest.raises(Refused, match="connection closed"):
        secure.result()
    assert secure.socket.recv(1) == b""


def test_notice_of_a_close_is_answered_in_kind(secure):
    secure.socket.unwrap()


def test_a_plain_client_is_told_to_use_tls(tls_daemon, tls_address):
    """A client with a deadline relies on this answer to learn that the daemon lives."""
    with Wire(tls_address.replace("tls", "tcp")) as wire:
        with pytest.raises(Refused, match=r"denied: .* only TLS; connect with tls://"):
            wire.call("hello", token=os.environ["TENSORD_TOKEN"])
        assert wire.socket.recv(1) == b""


def test_an_old_version_is_refused(tls_daemon, tls_address, authority):
    context = authority.context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        Wire(tls_address, tls=context)


def test_stalled_and_broken_handshakes_hold_up_nobody(tls_daemon, tls_address, authority):
    said = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        authority.context().wrap_bio(ssl.MemoryBIO(), said, server_hostname="a").do_handshake()
    hello, choose = said.read(), random.Random(2)
    openings = [hello[:size] for size in (0, 1, 5, 100, len(hello))]
    openings += [hello[: choose.randrange(len(hello))] + choose.randbytes(600) for _ in range(30)]
    with contextlib.ExitStack() as stack:
        for opening in openings:
            stack.enter_context(socket.create_connection(endpoint(tls_address))).sendall(opening)
        with greeted(tls_address, authority.context()) as wire:
            assert wire.call("append", "b", 1) == 1


def test_a_damaged_record_ends_only_its_connection(secure, tls_daemon):
    secure.call("append", "b", 1)
    os.write(secure.socket.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32))
    with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
        secure.result()
    with tls_daemon.connect() as other:
        assert other.call("shape", "b") == [1]


def test_a_certificate_may_span_records(start_daemon, tls_address, authority):
    names = ",".join(["IP:127.0.0.1", *(f"DNS:host-{i}.example.invalid" for i in range(3000))])
    start_daemon("--listen", tls_address, *authority.issue(names).flags)
    greeted(tls_address, authority.context()).close()


def test_a_full_daemon_can_be_read_and_emptied(start_daemon, tls_address, authority, pair):
    start_daemon("--listen", tls_address, *pair.flags, "--max-memory", "8M")
    rows = np.arange(4000)
    with greeted(tls_address, authority.context()) as wire, pytest.raises(Refused, match="limit"):
        for number in range(1000):
            wire.call("extend", f"b{number}", tensor(rows))
    with greeted(tls_address, authority.context()) as wire:
        assert np.array_equal(array(wire.call("values", "b0")), rows)
        wire.call("delete", "b0")


@pytest.fixture(scope="module")
def bad_pairs(authority, pair):
    """With what the daemon says of each."""
    folder = authority.folder
    openssl(folder, f"pkey -in {pair.key} -aes128 -passout pass:secret -out locked.key")
    openssl(folder, "genpkey -algorithm ed25519 -out other-kind.key")
    (folder / "cut.pem").write_text(pair.cert.read_text()[:300])
    return [
        (Pair(pair.cert, folder / "ca.key"), "is not the key of the first certificate in"),
        (Pair(pair.cert, folder / "other-kind.key"), "is not the key of the first certificate in"),
        (Pair(pair.cert, folder / "locked.key"), "cannot read a key in PEM, with no passphrase"),
        (Pair(pair.key, pair.cert), "--tls-key: cannot read a key"),
        (Pair(folder / "cut.pem", pair.key), "--tls-cert: cannot read certificates"),
    ]


def test_it_does_not_start_with_a_bad_pair(bad_pairs, pair, tls_address, folder):
    cases = [(bad.flags, says) for bad, says in bad_pairs]
    cases += [(Pair(folder / "none", pair.key).flags, "No such file or directory")]
    cases += [(pair.flags[:2], "needs --tls-cert and --tls-key")]
    for flags, says in cases:
        command = [BIN / "tensord", "--no-persist", "--listen", tls_address, *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 1 and says in done.stderr, done.stderr


def test_sighup_takes_a_good_pair_and_no_other(
    start_daemon, tls_address, authority, pair, bad_pairs, folder
):
    served = Pair(folder / "cert.pem", folder / "key.pem")

    def install(new):
        shutil.copy(new.cert, served.cert)
        shutil.copy(new.key, served.key)

    def reload(new, says):
        install(new)
        seen = len(daemon.log)
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: says in daemon.log[seen:], says)

    install(pair)
    daemon = start_daemon("--listen", tls_address, *served.flags)
    with greeted(tls_address, authority.context()) as old:
        for bad, says in [*bad_pairs, (authority.issue(until=2021), "has expired")]:
            reload(bad, says)
            greeted(tls_address, authority.context()).close()
        successor = Authority(folder)
        reload(successor.issue(), "read the certificate in")
        greeted(tls_address, successor.context()).close()
        assert old.call("append", "b", 1) == 1


def test_a_socket_from_systemd_speaks_tls_once_there_is_a_certificate(tls_address, authority, pair):
    def connect():
        with contextlib.suppress(ConnectionRefusedError):
            return greeted(tls_address, authority.context())

    command = ["systemd-socket-activate", "-l", tls_address.removeprefix("tls://")]
    command += ["-E", "TENSORD_TOKEN", BIN / "tensord", "--no-persist", *pair.flags]
    with subprocess.Popen(command) as process:
        try:
            wait_until(connect).close()
        finally:
            process.terminate()
    assert process.returncode == 0
