"""What the daemon tells an operator: its clients, slow calls, figures, and who deleted what."""

import os
import re
import time

import msgpack
import numpy as np
import pytest

from support.daemon import wait_until
from support.feed import Ring, message_record, row_record
from support.wire import Refused, Wire, tensor

ME = f"uid {os.getuid()}"


def test_clients_says_who_waits_for_what_and_holds_what(daemon, wire):
    with daemon.connect() as other:
        other.call("extend", "queue", [1, 2])
        other.call("claim", "queue", limit=1)
        other.call("pin", "queue")
        other.call("create", "scratch", {}, temporary=True)
        other.send("tail", "queue", 2)
        other.send("barrier", "gate", 2)
        other.send("changes", wire.call("changes", None)["cursor"], pattern="none")
        other.call("hold", "run", 1)
        *_, mine, theirs = wire.call("clients")
    assert (theirs["who"], theirs["pid"], theirs["state"]) == (ME, os.getpid(), "waiting")
    waits = [(wait["method"], wait["name"]) for wait in theirs["waits"]]
    assert waits == [("tail", "queue"), ("barrier", "gate"), ("changes", None)]
    holds = [(hold["kind"], hold["name"]) for hold in theirs["holds"]]
    assert holds == [
        ("run", "run"),
        ("claim", "queue"),
        ("view", "queue"),
        ("temporary", "scratch"),
    ]
    assert (theirs["requests"], theirs["wait_count"], theirs["hold_count"]) == (8, 3, 4)
    assert (mine["state"], mine["waits"], mine["requests"]) == ("idle", [], 1)
    assert mine["sent"] == len(msgpack.packb([0, 1, "changes", [None]]))


def test_clients_counts_a_ring_and_lists_only_some_of_many_waits(wire):
    ring = Ring().attach(wire)
    (before,) = wire.call("clients")[-1:]
    ring.write(100 * row_record("b", np.zeros(16)))
    for _ in range(40):
        wire.send("take", "sum")
    wire.call("flush")
    (after,) = wire.call("clients")[-1:]
    os.close(ring.fd)
    assert after["requests"] - before["requests"] == 1 + 100 + 40 + 1
    assert after["sent"] - before["sent"] > ring.head and after["memory"] > ring.size
    assert (after["wait_count"], len(after["waits"])) == (40, 32)


def test_a_remote_client_is_known_by_its_address_and_never_by_its_token(start_daemon, tcp_address):
    token = "a secret of some length"
    daemon = start_daemon("--listen", tcp_address, "--slow-ms", "0", env={"TENSORD_TOKEN": token})
    with Wire(tcp_address) as stranger, Wire(tcp_address) as remote:
        with pytest.raises(Refused, match="denied"):
            stranger.call("clients")
        remote.call("hello", token=token)
        remote.call("append", "b", 1)
        remote.call("delete", "b")
        who = f"127.0.0.1:{remote.socket.getsockname()[1]}"
        clients, slow = remote.call("clients"), remote.call("slow")
    assert (clients[-2]["state"], clients[-1]["who"], clients[-1]["pid"]) == ("stranger", who, None)
    assert f'{who} deleted "b"' in daemon.log
    assert token not in repr([clients, slow, daemon.log])


def test_slow_has_the_latest_calls_wherever_they_ran(start_daemon):
    with start_daemon("--slow-ms", "0").connect() as wire:
        for n in range(200):
            wire.call("create", f"b{n}", {})
        wire.call("extend", "large", tensor(np.zeros(1 << 20)))
        wire.call("reduce", "large", "sum")  # on the pool
        for name in ["bad\x1bname", "n" * 1000]:
            with pytest.raises(Refused):
                wire.call("info", name)
        slow = wire.call("slow")
    assert [(call["method"], call["name"]) for call in slow["calls"][:5]] == [
        ("info", None),
        ("info", None),
        ("reduce", "large"),
        ("extend", "large"),
        ("create", "b199"),
    ]
    assert len(slow["calls"]) == 128 and {call["who"] for call in slow["calls"]} == {ME}
    assert all(0 < call["seconds"] < time.time() - call["time"] for call in slow["calls"])
    assert sum(turn["requests"] for turn in slow["turns"]) > 0


def test_what_is_quicker_than_the_threshold_is_not_slow(start_daemon):
    with start_daemon("--slow-ms", "3600000").connect() as wire:
        wire.call("append", "b", 1)
        assert wire.call("slow") == {"threshold": 3600, "calls": [], "turns": []}


def test_every_call_is_counted_once_and_a_wait_is_not_its_latency(daemon, wire):
    wire.socket.sendall(1000 * msgpack.packb([2, "append", ["b", 1]]))
    wire.call("flush")
    with daemon.connect() as follower:
        follower.send("tail", "b", 1000)
        follower.call("flush")
        assert "tail" not in wire.call("stats", calls=True)["calls"]
        woken = time.monotonic()
        wire.call("append", "b", 1)
        follower.result()
        since_woken = time.monotonic() - woken
    calls = wire.call("stats", calls=True)["calls"]
    assert (calls["append"]["count"], calls["tail"]["count"]) == (1001, 1)
    assert 0 < calls["tail"]["seconds"] < since_woken
    counts = [count for _, count in calls["append"]["within"]]
    assert counts == sorted(counts) and 0 < counts[-1] <= 1001
    assert "calls" not in wire.call("stats")


def test_refusals_are_counted_by_cause_however_they_came(start_daemon):
    with start_daemon("--max-buffers", "1").connect() as wire:
        wire.call("append", "b", 1)
        wire.notify("append", "b", [1, 2])
        ring = Ring().attach(wire)
        ring.write(3 * row_record("b", np.zeros(2, np.int64)))
        for request in [("append", "c", 1), ("info", "c"), ("info", "d"), ("nonsense",)]:
            with pytest.raises(Refused):
                wire.call(*request)
        os.close(ring.fd)
        expected = {"shape": 4, "max_buffers": 1, "not_found": 2, "unknown_method": 1}
        assert wire.call("stats", calls=True)["refusals"] == expected


def deeds(daemon):
    return re.findall(rf"tensord: {ME} \(pid {os.getpid()}\) (.*)", daemon.log)


def test_the_log_says_who_removed_or_renamed_what(daemon, wire):
    odd = 'a" to "b\\\u202e损'
    wire.call("append", odd, 1)
    wire.call("rename", odd, "b")
    wire.call("set_ttl", "b", 3600)
    wire.call("set_ttl", "b", 3600)
    wire.call("set_ttl", "b", None)
    ring = Ring().attach(wire)
    ring.write(2 * message_record("delete", "b"))
    for step in range(3):
        wire.call("log", "r", {"loss": 1}, step=step)
    wire.call("rewind", "r", 9)
    wire.call("rewind", "r", 1, worker=0)
    wire.call("rename_run", "r", "s")
    with pytest.raises(Refused):
        wire.call("rename_run", "r", "t")
    wire.call("new_run", "s", replace=True)
    wire.call("delete_run", "s")
    wire.call("delete_run", "s")
    os.close(ring.fd)
    assert deeds(daemon) == [
        'renamed "a\\" to \\"b\\\\\\u202e损" to "b"',
        'gave "b" a ttl of 3600 seconds',
        'lifted the ttl of "b"',
        'deleted "b"',
        'rewound the run "r" to step 1 for worker 0, which removed 2 rows',
        'renamed the run "r" to "s"',
        'replaced the run "s"',
        'deleted the run "s"',
    ]


def test_the_longest_names_are_cut_only_if_they_grow(daemon, wire):
    wire.call("append", "n" * 1024, 1)
    wire.call("rename", "n" * 1024, '"' * 1024)
    (deed,) = deeds(daemon)
    assert re.fullmatch(r'renamed "n{1024}" to "(\\")+"\.\.\.', deed)


def test_a_flood_of_deletions_is_logged_at_a_bounded_rate_and_the_rest_counted(daemon, wire):
    start = time.monotonic()
    pair = msgpack.packb([2, "append", ["b", 1]]) + msgpack.packb([2, "delete", ["b"]])
    wire.socket.sendall(3000 * pair)
    wire.call("flush")
    seconds = time.monotonic() - start
    daemon.stop()
    counted = sum(map(int, re.findall(rf"{ME} made (\d+) more deletions", daemon.log)))
    assert 200 <= len(deeds(daemon)) <= 201 + 10 * seconds
    assert len(deeds(daemon)) + counted == 3000


def test_a_client_that_does_not_read_is_seen(daemon, wire):
    wire.call("extend", "b", tensor(np.zeros(1 << 20)))
    with daemon.connect() as deaf:
        deaf.send("values", "b")
        wait_until(lambda: wire.call("clients")[-1]["state"] == "unread")
