"""The rules of barrier, broadcast, allgather and allreduce, whoever comes first."""

from itertools import permutations

import numpy as np
import pytest

from support.wire import Refused, array, tensor

CALLS = {"barrier": (), "broadcast": (None,), "allgather": ([1],), "allreduce": (1,)}


def in_every_order(wire, method, values, weights=None, **options):
    """The one result that all parties get, whatever the order in which they come."""
    results = []
    for order in permutations(range(len(values))):
        for rank in order:
            weight = {"weight": weights[rank]} if weights else {}
            wire.send(method, "r", values[rank], len(values), rank=rank, **weight, **options)
        results += [wire.result() for _ in values]
    assert all(result == results[0] for result in results)
    return results[0]


def test_a_barrier_holds_all_until_the_last_has_come(wire):
    for _ in range(2):
        wire.send("barrier", "r", 3)
        assert "buffers" in wire.call("stats")
    wire.send("barrier", "r", 3)
    assert [wire.result() for _ in range(3)] == [None] * 3


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([0, 0.5], tensor(0.5)),
        ([1, 2.0, 3], tensor(6.0)),
        ([1, tensor(0.5, "float32")], tensor(1.5, "float32")),
        ([1, 2], tensor(3)),
        (
            [{"a": 0, "b": 0.25}, {"a": 0.5, "b": 1}],
            {"record": {"a": tensor(0.5), "b": tensor(1.25)}},
        ),
    ],
)
def test_a_bare_integer_gives_way_to_a_float(wire, values, total):
    assert in_every_order(wire, "allreduce", values) == total


def test_a_typed_integer_does_not_give_way(wire):
    wire.send("allreduce", "r", tensor(1), 2)
    with pytest.raises(Refused, match="dtype"):
        wire.call("allreduce", "r", 0.5, 2)


@pytest.mark.parametrize("op", ["mean", "var", "std"])
@pytest.mark.parametrize("nothing", [0, None, tensor([np.nan, np.inf])])
def test_a_party_of_no_weight_adds_nothing(wire, op, nothing):
    rows = np.array([[1, 2], [5, 10]], "float32")
    values = [tensor(rows[0]), nothing, tensor(rows[1])]
    result = array(in_every_order(wire, "allreduce", values, [3, 0, 1], op=op))
    assert result.dtype == "float32"
    np.testing.assert_allclose(result, getattr(np, op)(rows.repeat([3, 1], 0), 0), rtol=1e-6)


def test_no_weight_at_all_is_nan_and_a_bad_weight_is_refused(wire):
    assert np.isnan(array(in_every_order(wire, "allreduce", [0, None], [0, 0], op="mean")))
    for op, weight in [("mean", -1), ("mean", np.nan), ("sum", 0)]:
        with pytest.raises(Refused, match=r"invalid: .*weight"):
            wire.call("allreduce", "r", 1, 1, op=op, weight=weight)


@pytest.mark.parametrize(
    ("shards", "joined"),
    [
        ([[1, 2], [], [0.5]], [1, 2, 0.5]),
        ([[[1, 2]], tensor(np.zeros(0)), [[3], [], [4, 5]]], [[1, 2], [3], [], [4, 5]]),
        ([["a", ""], ["bc"]], ["a", "", "bc"]),
        ([[{"id": 1, "y": "a"}], [], {"id": [2], "y": ["b"]}], {"id": [1, 2], "y": ["a", "b"]}),
        ([[], []], []),
    ],
)
def test_shards_join_in_rank_order(wire, shards, joined):
    assert in_every_order(wire, "allgather", shards, plain=True) == joined


def test_empty_shards_keep_their_form(wire):
    none = tensor(np.zeros((0, 3), "int8"))
    assert in_every_order(wire, "allgather", [[], none]) == none


def test_a_shard_that_does_not_fit_is_refused_alone(wire):
    wire.send("allgather", "r", [[1, 2]], 2, plain=True)
    for rows, code in [([[1]], "shape"), (3, "shape"), (None, "dtype"), ([["a", "b"]], "dtype")]:
        with pytest.raises(Refused, match=code):
            wire.call("allgather", "r", rows, 2)
    assert wire.call("allgather", "r", [[3, 4]], 2, plain=True) == wire.result() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("value", [0, 2**64 - 1, "text", b"\xff", [], [[1], []], {"a": [False]}])
def test_a_broadcast_gives_the_one_value(wire, value):
    assert in_every_order(wire, "broadcast", [None, value, None], plain=True) == value


def test_a_broadcast_needs_exactly_one_value(wire):
    wire.send("broadcast", "r", 1, 2, plain=True)
    with pytest.raises(Refused, match=r"invalid: .*only one party"):
        wire.call("broadcast", "r", 2, 2)
    assert wire.call("broadcast", "r", None, 2, plain=True) == wire.result() == 1
    for _ in range(2):
        wire.send("broadcast", "r", None, 2)
    for _ in range(2):
        with pytest.raises(Refused, match=r"invalid: .*none did"):
            wire.result()


@pytest.mark.parametrize("method", CALLS)
def test_the_collectives_fail_alike(daemon, wire, method):
    given = CALLS[method]
    wire.send(method, "r", *given, 3, rank=0, round=5)
    other = "barrier" if method != "barrier" else "allgather"
    with pytest.raises(Refused, match=f"invalid: .*one of {method}"):
        wire.call(other, "r", *CALLS[other], 3, rank=1, round=5)
    for parties, rank, number in [(2, 1, 5), (3, 0, 5), (3, 3, 5), (3, None, 5), (3, 1, 6)]:
        with pytest.raises(Refused, match="invalid"):
            wire.call(method, "r", *given, parties, rank=rank, round=number)
    with daemon.connect() as dying:
        dying.send(method, "r", *given, 3, rank=1, round=5)
        dying.call("stats")
    with pytest.raises(Refused, match=r"timeout: .*2 of 3 .*refused .*round is 5, got 6"):
        wire.result()


@pytest.mark.parametrize("timeout", [0, 0.01])
@pytest.mark.parametrize(
    ("value", "options", "says"), [("text", {}, "string"), (1, {"rank": "0"}, "rank")]
)
def test_a_refusal_reaches_those_who_come_after_it_once(wire, value, options, says, timeout):
    with pytest.raises(Refused, match=says):
        wire.call("allreduce", "r", value, 2, **options)
    with pytest.raises(Refused, match=f"timeout: .*refused .*{says}"):
        wire.call("allreduce", "r", 1, 2, timeout=timeout)
    with pytest.raises(Refused, match=r"timeout: (?!.*refused)"):
        wire.call("allreduce", "r", 1, 2, timeout=timeout)


def test_refusals_take_bounded_memory(wire):
    idle = wire.call("stats")["memory"]
    for number in range(500):
        with pytest.raises(Refused, match="invalid"):
            wire.call("barrier", f"r{number}", 0)
    assert wire.call("stats")["memory"] < idle + 100_000
