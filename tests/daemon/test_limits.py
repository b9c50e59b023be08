"""A client that stalls, floods or never reads harms only itself."""

import contextlib
import resource
import select
import threading
import time

import msgpack
import numpy as np
import pytest

from support.daemon import wait_until
from support.places import FULL_SIZE
from support.process import descriptor_count, resident_bytes
from support.wire import Refused, array, tensor

MIB = 1 << 20


def head_of_a_row(size):
    """An append, up to the first byte of a row of that size."""
    return msgpack.packb([0, 1, "append", ["big", None]])[:-1] + b"\xc6" + size.to_bytes(4, "big")


def test_a_header_that_claims_much_allocates_nothing(daemon, wire):
    before = wire.call("stats")["memory"]
    with daemon.connect() as claimant:
        claimant.socket.sendall(head_of_a_row(1000 * MIB) + bytes(100))
        wait_until(lambda: wire.call("stats")["connections"] == 2)
        assert wire.call("stats")["memory"] < before + 100_000


def test_a_message_that_does_not_fit_is_skipped(start_daemon):
    wire = start_daemon("--max-memory", "8M").connect()
    with pytest.raises(Refused, match=r"limit: a message of .* does not fit in max_memory"):
        wire.call("append", "big", bytes(20 * MIB))
    wire.notify("append", "big", bytes(20 * MIB))
    with pytest.raises(Refused, match="limit"):
        wire.call("flush")
    with pytest.raises(Refused, match="limit"):
        wire.call("append", "big", [0] * MIB)  # small on the wire, and large once parsed
    with pytest.raises(Refused, match=r"out of memory.*\(5\d{6} of 8388608 bytes are in use"):
        wire.call("append", "big", bytes(5 * MIB))  # which fits once, but not twice
    assert wire.call("append", "b", 1) == 1


def fill(wire, row):
    with pytest.raises(Refused, match="limit"):
        for _ in range(100_000):
            wire.call("append", "b", row)
    return wire.call("shape", "b")[0]


def test_a_full_daemon_is_still_read_and_emptied(start_daemon):
    daemon = start_daemon("--max-memory", "16M")
    row = tensor(np.arange(4096))
    size = fill(daemon.connect(), row)
    wire = daemon.connect()
    assert 8 * MIB < wire.call("stats")["memory"] <= 16 * MIB
    assert array(wire.call("values", "b")).shape == (size, 4096)
    assert wire.call("reduce", "b", "max", axis="all", plain=True) == 4095
    assert len(array(wire.call("drain", "b"))) == size
    assert wire.call("append", "b", row) == 1


@pytest.mark.unsanitized
def test_resident_memory_stays_within_max_memory(start_daemon):
    daemon = start_daemon("--max-memory", "64M")
    empty = resident_bytes(daemon.process.pid)
    wire = daemon.connect()
    for n in range(200_000):
        wire.notify("append", f"buffer/{n}", [n, n])
    with pytest.raises(Refused, match="limit"):
        wire.call("flush")
    assert resident_bytes(daemon.process.pid) - empty <= 64 * MIB


def test_a_client_that_never_reads_is_not_read_from(daemon, wire):
    wire.call("extend", "b", list(range(1000)))
    before = wire.call("stats")["memory"]
    with daemon.connect() as deaf:
        deaf.socket.settimeout(0.5)
        with pytest.raises(TimeoutError):
            deaf.socket.sendall(msgpack.packb([0, 1, "values", ["b"]]) * 500_000)
        assert wire.call("stats")["memory"] < before + MIB


def test_memory_comes_back_from_a_client_that_stalls(start_daemon):
    daemon = start_daemon("--max-memory", "32M")
    wire, stalled = daemon.connect(), daemon.connect()
    stalled.socket.sendall(head_of_a_row(22 * MIB) + bytes(21 * MIB))
    wait_until(lambda: "left unfinished" in daemon.log)
    assert wire.call("append", "b", bytes(4 * MIB)) == 1
    stalled.socket.sendall(bytes(MIB))
    with pytest.raises(Refused, match="limit"):
        stalled.result()


def test_memory_comes_back_from_a_client_that_stops_reading(start_daemon):
    daemon = start_daemon("--max-memory", "32M")
    wire, deaf = daemon.connect(), daemon.connect()
    wire.call("append", "b", tensor(np.zeros(MIB, "uint8")))
    deaf.send("values", "b", repeats=20)
    wait_until(lambda: "stopped reading" in daemon.log)
    wait_until(lambda: wire.call("stats")["memory"] < 4 * MIB)


def test_others_are_served_during_a_flood(daemon, wire):
    wire.call("extend", "b", tensor(np.zeros(50_000)))
    count = 200_000
    flooder = daemon.connect()

    def flood():
        with contextlib.suppress(OSError):
            flooder.socket.sendall(msgpack.packb([2, "reduce", ["b", "var"]]) * count)

    thread = threading.Thread(target=flood)
    thread.start()
    wait_until(lambda: wire.call("stats")["requests"] > 100)
    served = [wire.call("stats")["requests"] for _ in range(50)]
    daemon.stop()
    thread.join()
    assert np.median(np.diff(served)) < 1000  # one read holds several thousand of them


def test_a_thousand_clients_at_once(daemon, wire):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(daemon.connect()) for _ in range(1000)]
        for n, client in enumerate(clients):
            client.send("append", "b", n)
            client.send("allreduce", "r", n, 1000, rank=n, plain=True)
        assert sorted(client.result() for client in clients) == list(range(1, 1001))
        assert {client.result() for client in clients} == {sum(range(1000))}
    assert sorted(wire.call("values", "b", plain=True)) == list(range(1000))


def test_running_out_of_descriptors_refuses_connections_and_recovers(start_daemon):
    daemon = start_daemon(prefix=["prlimit", "--nofile=64:64"])
    first = daemon.connect()
    others = [daemon.connect() for _ in range(80)]
    with pytest.raises(Refused, match="limit: too many connections"):
        others[-1].result()
    assert "refusing new connections" in daemon.log
    assert first.call("append", "b", 1) == 1
    for other in others:
        other.close()
    wait_until(lambda: first.call("stats")["connections"] == 1)
    assert daemon.connect().call("append", "b", 2) == 2


@pytest.mark.unsanitized
def test_stored_data_leaves_descriptors_for_clients(start_daemon):
    daemon = start_daemon(prefix=["prlimit", "--nofile=64:64"])
    with daemon.connect() as wire:
        for index in range(40):
            wire.call("append", f"b{index}", bytes(MIB + 1))
        assert daemon.connect().call("stats")["buffers"] == 40


def test_very_many_buffers(daemon, wire):
    count = 1_000_000 if FULL_SIZE else 100_000
    descriptors = descriptor_count(daemon.process.pid)
    wire.socket.sendall(
        b"".join(msgpack.packb([2, "append", [f"{n:07}", n]]) for n in range(count))
    )
    wire.call("flush")
    assert wire.call("stats")["buffers"] == count
    assert descriptor_count(daemon.process.pid) <= descriptors + 1
    assert [info["name"] for info in wire.call("list", after="0054320", limit=1)] == ["0054321"]
    assert wire.call("values", "0054321", plain=True) == [54321]


@pytest.mark.unsanitized
def test_memory_stays_flat_under_a_capped_buffer(daemon, wire):
    live = (32 if FULL_SIZE else 4) * MIB
    wire.call("create", "b", {"dtype": "uint8", "shape": [1024]}, max_rows=live // 1024)
    empty, most = resident_bytes(daemon.process.pid), 0
    for _ in range(100):
        for _ in range(live // (64 * 1024)):
            wire.notify("extend", "b", bytes(64 * 1024))
        assert wire.call("info", "b")["bytes"] <= 1.25 * live + 2 * MIB
        most = max(most, resident_bytes(daemon.process.pid))
    assert wire.call("info", "b")["total"] == 100 * live // 1024
    assert most - empty <= 1.25 * live + 6 * MIB


def test_a_new_writer_can_empty_a_full_daemon(start_daemon):
    daemon = start_daemon("--max-memory", "4M", persist=True)
    filler = daemon.connect()
    for n in range(20_000):
        filler.notify("append", str(n), n)
    with pytest.raises(Refused, match="limit"):
        filler.call("flush")
    with daemon.connect() as writer:
        writer.call("hello", writer=1)
        writer.call("open_feed", 2)
        assert writer.call("delete", "0") is True


def test_one_connection_cannot_fill_memory_with_waits(start_daemon):
    daemon = start_daemon("--max-memory", "16M")
    wire, flooder = daemon.connect(), daemon.connect()
    unsent = memoryview(msgpack.packb([0, 1, "tail", ["n" * 1000, 0]]) * 15_000)
    # Until it has been refused, and its socket takes no more.
    while unsent and select.select([flooder.socket], [flooder.socket], [])[1]:
        unsent = unsent[flooder.socket.send(unsent) :]
    with pytest.raises(Refused, match=r'limit: "n+": the waiting requests of one connection'):
        flooder.result()
    assert wire.call("append", "b", bytes(MIB)) == 1


def test_refused_parties_do_not_grow_their_round(wire):
    wire.send("allreduce", "r", 1, 2, rank=0)
    before = wire.call("stats")["memory"]
    for _ in range(1000):
        with pytest.raises(Refused, match="rank 0 is taken"):
            wire.call("allreduce", "r", 1, 2, rank=0)
    assert wire.call("stats")["memory"] < before + 50_000


def test_a_small_unread_response_does_not_keep_a_deleted_buffer(start_daemon):
    daemon = start_daemon("--max-memory", "32M")
    wire, deaf = daemon.connect(), daemon.connect()
    fill(wire, tensor(np.zeros(4096)))
    deaf.send("values", "b", stop=12)  # a little more than its socket holds
    deaf.socket.recv(1)
    wire.call("delete", "b")
    wait_until(lambda: wire.call("stats")["memory"] < 4 * MIB)


def test_small_drains_outlast_a_stall_while_memory_is_short(start_daemon):
    daemon = start_daemon("--max-memory", "32M")
    wire, slow, deaf = daemon.connect(), daemon.connect(), daemon.connect()
    wire.call("extend", "queue", tensor(np.arange(100_000)))
    for _ in range(17):
        wire.call("append", "ballast", tensor(np.zeros(MIB, "uint8")))
    slow.socket.sendall(msgpack.packb([0, 1, "drain", ["queue", {"limit": 1000}]]) * 100)
    time.sleep(1.1)  # so that the sweep that ends `deaf` has judged `slow` already
    deaf.send("values", "ballast")
    wait_until(lambda: "stopped reading" in daemon.log)
    assert [n for _ in range(100) for n in array(slow.result())] == list(range(100_000))
