"""The three forms of an error, and the data that one of them carries."""

import msgpack
import numpy as np
import pytest

from support.feed import Ring, row_record
from support.wire import Refused, refusal, tensor


def asking_for_data(daemon):
    wire = daemon.connect()
    wire.call("hello", errors="data")
    return wire


def test_an_error_is_a_pair_until_the_client_asks(wire):
    def error():
        wire.send("info", "a")
        return wire.response()[2]

    message = '"a": there is no such buffer'
    assert error() == [3, message]
    wire.call("hello", errors="data")
    wire.call("hello")
    assert error() == [3, message, {}]
    wire.call("hello", errors="text")
    assert error() == f"not_found: {message}"
    wire.call("hello", errors="pair")
    assert error() == [3, message]
    assert "expected pair, data or text" in refusal(wire, "hello", errors="json").message


def test_nil_stands_for_no_arguments(wire):
    wire.socket.sendall(msgpack.packb([0, 1, "list", None]) + msgpack.packb([0, 2, "info", None]))
    assert wire.result() == []
    with pytest.raises(Refused, match=r"invalid: info: expected the params \[name"):
        wire.result()


@pytest.mark.parametrize(
    ("limit", "value", "call"),
    [
        ("max_rank", 2, ("append", "b", [[[1]]])),
        ("max_depth", 1, ("append", "b", {"x": {"y": 1}})),
        ("max_fields", 1, ("append", "b", {"x": 1, "y": 1})),
        ("max_attrs", 64, ("set_run", "r", {"note": "x" * 100})),
        ("max_buffers", 1, ("log", "r", {"x": 1, "y": 1})),
        ("max_message", 4096, ("append", "b", bytes(5000))),
        ("max_memory", 4 << 20, ("append", "b", bytes(5 << 20))),
        ("max_memory", 8 << 20, ("append", "b", bytes(5 << 20))),
    ],
)
def test_a_limit_is_named_with_its_value(start_daemon, limit, value, call):
    wire = asking_for_data(start_daemon(f"--{limit.replace('_', '-')}", str(value)))
    error = refusal(wire, *call)
    assert (error.code, error.data["limit"], error.data["max"]) == ("limit", limit, value)
    if limit == "max_memory":
        assert 0 < error.data["used"] <= value
        assert "to make room, delete or drain" in error.message


def test_the_option_at_fault_is_named(daemon):
    wire = asking_for_data(daemon)
    assert refusal(wire, "list", limit=0).data == {"option": "limit"}
    assert refusal(wire, "list", newest=True).data == {"option": "newest", "unknown": 1}


def test_flush_counts_the_refusals_whatever_the_length_of_the_first(daemon):
    wire = asking_for_data(daemon)
    ring = Ring().attach(wire)
    for _ in range(3):
        wire.notify("append", "n" * 1024, 1, create=False)
    ring.write(row_record("missing", np.zeros(2), create=False) * 4)
    error = refusal(wire, "flush")
    assert error.data == {"count": 7}
    assert error.message.endswith("(7 refusals in all)")
    wire.notify("delete", 5)
    assert refusal(wire, "flush").data == {"count": 1}


def test_a_ring_that_finds_no_room_hears_the_figures(start_daemon):
    wire = asking_for_data(start_daemon("--max-memory", "4M"))
    ring = Ring().attach(wire)
    with pytest.raises(Refused, match=r"of 4194304 bytes are in use.*to make room"):
        for _ in range(200):
            ring.write(row_record("b", np.zeros(7000)))
            wire.call("flush")
    assert refusal(wire, "append", "b", tensor(np.zeros(7000))).data["limit"] == "max_memory"
