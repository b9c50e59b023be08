"""Framing, argument checks, and the methods that describe buffers."""

import random
import socket
import time

import msgpack
import numpy as np
import pytest

from support.daemon import wait_until
from support.feed import sealed_memfd
from support.wire import Refused, array, tensor

APPEND = msgpack.packb([0, 7, "append", ["b", tensor([1.5, 2.5], "float32")]])


def test_a_message_cut_at_any_byte_changes_nothing(daemon, wire):
    for cut in range(len(APPEND)):
        with daemon.connect() as other:
            other.socket.sendall(APPEND[:cut])
    wait_until(lambda: wire.call("stats")["connections"] == 1)
    assert wire.call("list") == []


def test_a_message_split_at_any_byte_is_applied_once(wire, daemon):
    with daemon.connect() as barrier:
        for cut in range(1, len(APPEND)):
            wire.socket.sendall(APPEND[:cut])
            barrier.call("stats")
            wire.socket.sendall(APPEND[cut:])
            assert wire.response() == [1, 7, None, cut]


def test_small_large_and_slow_responses_keep_their_order(wire):
    rows = np.arange(1 << 19, dtype="float64")
    wire.call("extend", "b", tensor(rows))
    requests = [
        (("shape", "b"), {}, lambda got: got == [len(rows)]),
        (("values", "b"), {}, lambda got: (array(got) == rows).all()),
        (("values", "b"), {"step": -3}, lambda got: (array(got) == rows[::-3]).all()),
        (("values", "b"), {"stop": 50_000, "plain": True}, lambda got: got == [*rows[:50_000]]),
        (("reduce", "b", "sum"), {"plain": True}, lambda got: got == rows.sum()),
    ]
    chosen = random.Random(1).choices(requests, k=60)
    ids = [wire.send(*arguments, **options) for arguments, options, _ in chosen]
    for id_, (_, _, check) in zip(ids, chosen, strict=True):
        _, got_id, error, result = wire.response()
        assert (got_id, error) == (id_, None) and check(result)


def test_a_write_waits_for_the_slow_read_before_it(wire):
    wire.call("extend", "b", tensor(np.ones(1 << 21)))
    wire.send("reduce", "b", "sum", plain=True)
    wire.send("delete", "b")
    assert [wire.result(), wire.result()] == [1 << 21, True]


def test_requests_count_when_the_client_leaves_its_responses_unread(daemon, wire):
    with daemon.connect() as other:
        other.call("extend", "big", tensor(np.zeros(1 << 20)))
        other.send("values", "big")
        other.socket.recv(1, socket.MSG_PEEK)
        other.socket.sendall(APPEND * 500)
    wait_until(lambda: wire.call("stats")["connections"] == 1)
    assert wire.call("shape", "b") == [500, 2]


@pytest.mark.parametrize(
    ("request_", "says"),
    [
        (("append", "b"), r"invalid: append: expected the params \[name, row, options if any\]"),
        (("append", "b", 1, {"crate": True}), 'unknown option "crate"; it takes create'),
        (("append", "b", 1, {"create": 1}), 'invalid: append: option "create"'),
        (("append", "b", 1, {5: 1}), "invalid: append: an option's name"),
        (("list", {"limit": 0}), 'option "limit": expected at least 1, got 0'),
        (("tail", "b", 0, {"timeout": float("nan")}), "expected 0 or more seconds"),
        (("log", "r", [1]), "invalid: log: expected a map"),
        (("log", "r", {"a": {"": 1}}), "invalid: log: a key"),
        (("set_attrs", "b", [1]), "expected a map of attrs"),
        (("set_attrs", "b", {b"\xff": 1}), "not UTF-8"),
        (("set_attrs", "b", {"k": "x" * 70_000}), 'limit: "b": the attr "k" is larger'),
        (("reduce", "b", "sum", {"axis": "rows"}), 'expected an integer or "all"'),
        (("histogram", "b", {"range": [1]}), 'option "range": expected 2 numbers, got 1'),
        (("set_attrs", "b", {1: 1}), "invalid: .*an attr's key"),
        (("set_shape", "b", 3), "invalid: .*expected an array as the shape"),
        (("set_shape", "b", [1] * 100), "limit: .*rank 100"),
        (("shape", "b", {"expect": "x"}), 'invalid: option "expect"'),
        (("shape", "b", {"field": 1.5}), "invalid: .*a member's name or index"),
        (("values", "b", {"repeats": "x"}), 'invalid: option "repeats"'),
        (("changes", 5), "invalid: changes: cursor"),
        (("reduce", "b", "quantile", {"q": "x"}), 'invalid: option "q"'),
        (("series", "b", {"x": "time", "start": float("nan")}), "expected a time, got NaN"),
        (("set_priorities", "b", "x", [1]), "invalid: set_priorities: positions"),
        (("set_priorities", "b", [0], "x"), "invalid: set_priorities: priorities"),
        (("log", "r", {"k": {**tensor([1]), "data": "x"}}), 'invalid: "r/k": .*a bin'),
        (("append", "c", {**tensor([1]), "splits": 1}), "invalid: .*the splits"),
        (("append", "c", {"nd": True, "type": "<i8", "data": b""}), "invalid: .*no shape"),
        (("create", "c", {"record": {"x": {"dtype": "int7"}}}), 'invalid: .*"x".*int7'),
        (("open_feed", 0), "whose writer is not 0"),
        (("feed", 0, b""), "comes after open_feed"),
        (("sample", "b", 2**40), "limit"),
        (("histogram", "b", {"bins": 2**40}), "limit"),
        (("values", "b", {"repeats": 2**40}), "limit"),
        (("\x1b[2J",), r'unknown_method: there is no method "\?\[2J"'),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(wire, request_, says):
    wire.call("append", "b", 1)
    before = wire.call("list")
    with pytest.raises(Refused, match=says):
        wire.call(*request_)
    assert wire.call("list") == before


def test_an_attr_string_must_be_utf8(wire):
    wire.call("append", "b", 1)
    message = msgpack.packb([0, 9, "set_attrs", ["b", {"k": [{"x": "ZZ"}]}]])
    wire.socket.sendall(message.replace(b"ZZ", b"\xff\xff"))
    with pytest.raises(Refused, match="not UTF-8"):
        wire.result()


def test_bounds_past_int64_clamp_as_a_slice_does(wire):
    wire.call("extend", "b", [1, 2, 3])
    assert wire.call("values", "b", start=-(2**63), stop=2**64 - 1, plain=True) == [1, 2, 3]
    assert wire.call("tail", "b", -(2**63), limit=2**64 - 1, plain=True)["rows"] == [1, 2, 3]
    assert wire.call("drain", "b", before=-(2**63), plain=True) == []


def test_a_write_whose_answer_is_too_large_says_that_it_was_applied(start_daemon):
    wire = start_daemon("--max-message", "1K").connect()
    wire.call("create", "b", {}, attrs={"a": "x" * 600})
    with pytest.raises(Refused, match="limit: the write was applied"):
        wire.call("set_attrs", "b", {"b": "x" * 600})
    assert list(wire.call("set_attrs", "b", {"a": None})) == ["b"]


def test_a_clean_stop_still_delivers_drained_rows(daemon, wire):
    rows = np.arange(1 << 19)
    wire.call("extend", "b", tensor(rows))
    wire.send("drain", "b")
    wire.socket.recv(1, socket.MSG_PEEK)
    daemon.process.terminate()
    assert (array(wire.result()) == rows).all()


def test_a_mailbox_must_have_its_size_and_come_once(wire):
    with pytest.raises(Refused, match="one mailbox, of 8192 bytes"):
        wire.call("open_mailbox", fds=[sealed_memfd(4096)])
    wire.call("open_mailbox", fds=[sealed_memfd(8192)])
    with pytest.raises(Refused, match="one mailbox"):
        wire.call("open_mailbox", fds=[sealed_memfd(8192)])
    assert [wire.call("append", "b", n) for n in range(100)] == list(range(1, 101))


def test_flush_counts_refusals_even_from_the_pool(wire):
    wire.call("extend", "b", tensor(np.full(1 << 20, 2**62)))
    wire.notify("reduce", "b", "sum")
    wire.notify("append", "b", "text")
    with pytest.raises(Refused, match=r"range: .*\(2 refusals in all\)"):
        wire.call("flush")
    assert wire.call("flush") is None


def test_a_closing_connection_takes_its_temporary_buffers(daemon, wire):
    with daemon.connect() as maker:
        maker.call("create", "mine", {}, temporary=True)
        maker.call("create", "kept", {})
    wait_until(lambda: [info["name"] for info in wire.call("list")] == ["kept"])


def test_a_stop_lets_a_slow_reader_have_its_drained_rows(daemon, wire):
    wire.call("extend", "other", tensor(np.arange(300_000)))
    wire.call("extend", "queue", tensor(np.arange(300_000)))
    wire.send("values", "other")  # which it never reads
    with daemon.connect() as slow:
        slow.send("drain", "queue")
        slow.unpacker.feed(slow.socket.recv(1))
        daemon.process.terminate()
        while data := slow.socket.recv(1 << 17):
            slow.unpacker.feed(data)
            time.sleep(0.08)
        assert len(array(slow.result())) == 300_000
    assert daemon.process.wait(60) == 0
