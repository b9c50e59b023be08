"""A write's option `create` may say how to make a missing buffer."""

import msgpack
import numpy as np
import pytest

from support.feed import Ring, message_record, row_record
from support.wire import Refused

CAPPED = {"spec": {"dtype": "float32"}, "max_rows": 2, "persist": False, "attrs": {"k": 1}}
FORMS = pytest.mark.parametrize("form", [dict, msgpack.packb])


def facts(info):
    return info["spec"], info["max_rows"], info["persist"], info["attrs"], info["total"]


def made(total):
    return {"dtype": "float32", "shape": []}, 2, False, {"k": 1}, total


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(persist=True)


@FORMS
def test_each_write_makes_a_missing_buffer_by_it(wire, form):
    assert "define" in wire.call("hello")["features"]
    assert wire.call("append", "a", 1, create=form(CAPPED)) == 1
    assert wire.call("extend", "b", [1, 2, 3], create=form(CAPPED)) == 2
    assert wire.call("accumulate", "c", 1, op="max", create=form({"spec": {"dtype": "int8"}})) == 1
    assert [facts(wire.call("info", name)) for name in "ab"] == [made(1), made(3)]
    assert [wire.call("info", "c")[key] for key in ("op", "spec")] == [
        "max",
        {"dtype": "int8", "shape": []},
    ]


@FORMS
def test_records_carry_it(wire, form):
    ring = Ring().attach(wire)
    ring.write(row_record("a", np.int64(1), form(CAPPED)) * 3)
    ring.write(message_record("append", "b", 1, {"create": form(CAPPED)}))
    wire.call("flush")
    assert [facts(wire.call("info", name)) for name in "ab"] == [made(3), made(1)]


def test_a_buffer_that_exists_is_left_as_it_is(wire):
    wire.call("append", "a", 1)
    assert wire.call("extend", "a", [2, 3], create=CAPPED) == 3


def test_what_the_first_row_settles_is_journalled(daemon, wire):
    wire.call("append", "a", [1, 2], create={"spec": {"dtype": "int8"}, "max_rows": 4})
    wire.call("accumulate", "b", [1, 2], create={"op": "mean"})
    with daemon.restart().connect() as again:
        assert again.call("info", "a")["spec"] == {"dtype": "int8", "shape": [2]}
        assert [again.call("values", name, plain=True) for name in "ab"] == [[[1, 2]], [1, 2]]


@pytest.mark.parametrize(
    ("method", "create", "code"),
    [
        ("accumulate", False, "not_found"),
        ("append", 3, "invalid"),
        ("append", b"\xc1", "invalid"),
        ("append", msgpack.packb([1]), "invalid"),
        ("append", {"max_rows": 0}, "invalid"),
        ("append", {"colour": 1}, "invalid"),
        ("append", {"op": "sum"}, "invalid"),
        ("accumulate", {"max_rows": 1}, "invalid"),
        ("append", {"spec": {"shape": [2]}}, "shape"),
    ],
)
def test_a_refused_write_makes_nothing(wire, method, create, code):
    with pytest.raises(Refused) as refusal:
        wire.call(method, "a", 1, create=create)
    assert (refusal.value.code, wire.call("list")) == (code, [])


def test_a_record_with_a_bad_definition_is_refused_alone(wire):
    Ring().attach(wire).write(row_record("a", np.int64(1), b"\xc1") + row_record("b", np.int64(1)))
    with pytest.raises(Refused):
        wire.call("flush")
    assert [info["name"] for info in wire.call("list")] == ["b"]
