"""Accumulators and allreduce give what reduce would over their contributions."""

import math

import numpy as np
import pytest

from support.reference import REALS, assert_same, random_array, reduced
from support.wire import Refused, array, tensor

FOLDS = ["sum", "mean", "min", "max", "var", "std"]


def accumulated(wire, op, rows, weights):
    for row, weight in zip(rows, weights, strict=True):
        wire.call("accumulate", op, row, op=op, weight=weight)
    value = wire.call("take", op)["value"]
    wire.call("delete", op)
    return value


def allreduced(wire, op, rows, weights):
    for rank in reversed(range(len(rows))):
        wire.send("allreduce", op, rows[rank], len(rows), op=op, weight=weights[rank], rank=rank)
    values = [wire.result() for _ in rows]
    assert all(value == values[0] for value in values)
    return values[0]


@pytest.fixture(params=[accumulated, allreduced])
def fold(request, wire):
    def run(op, rows, weights=None):
        return request.param(wire, op, rows, weights or [None] * len(rows))

    return run


def test_every_op_and_dtype_in_one_record(fold):
    rng = np.random.default_rng(1)
    for shape in [(), (0,), (3,), (2, 9), (1030,)]:
        for op in FOLDS:
            count = rng.integers(1, 6)
            data = {dtype: random_array(rng, dtype, (count, *shape)) for dtype in REALS}
            if op == "sum":
                data["int64"] //= 8
                data["uint64"] //= 8
            rows = [{dtype: tensor(data[dtype][i]) for dtype in REALS} for i in range(count)]
            got = fold(op, rows)["record"]
            for dtype in REALS:
                assert_same(array(got[dtype]), reduced(data[dtype], op, 0), f"{op} {dtype} {shape}")


def test_complex_numbers_and_layouts(fold):
    rng = np.random.default_rng(2)
    data = (rng.normal(size=(3, 2, 5)) + 1j * rng.normal(size=(3, 2, 5))).astype("complex64")
    rows = [{**tensor(row), "data": row.tobytes("F"), "layout": [0, 1]} for row in data]
    for op in ("sum", "mean"):
        got = fold(op, rows)
        assert "layout" not in got
        assert_same(array(got), getattr(data.astype(complex), op)(0).astype("complex64"))


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("scale", [1, 1e-310, 1e-30, 4e307])
def test_weights_of_any_scale_far_from_zero(fold, dtype, scale):
    rng = np.random.default_rng(3)
    near = rng.normal(0, 2, (60, 5)).astype(dtype) + 10**9 - 10**9  # rounded as the rows are
    weights = rng.choice([0.25, 1, 1, 4], 60)
    mean = np.average(near, 0, weights)
    variance = np.average((near - mean) ** 2, 0, weights)
    rows = [tensor(row + 10**9) for row in near]
    for op, want in (("mean", mean + 1e9), ("var", variance), ("std", np.sqrt(variance))):
        assert_same(array(fold(op, rows, (weights * scale).tolist())), want, op)


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_a_vast_weight_outweighs_the_rest(fold, dtype):
    rows = [tensor(x, dtype) for x in (50, 70, 2, 90, 6)]
    weights = [1e-300, 1, 1e300, 1, 1e300]
    assert array(fold("mean", rows, weights)) == pytest.approx(4)
    assert array(fold("var", rows, weights)) == pytest.approx(4)


def test_infinities(fold):
    data = np.array([[math.inf, 1, math.inf, 1], [1, -math.inf, -math.inf, 2]])
    for count in (1, 2):
        for op in FOLDS:
            got = fold(op, [tensor(row) for row in data[:count]])
            assert_same(array(got), reduced(data[:count], op, 0), op)


def test_the_mean_of_integers_is_of_their_exact_sum(fold):
    assert array(fold("mean", [tensor(x) for x in (2**63 - 1, 3, 1 - 2**63)])) == 1


def test_bare_integers_are_floats_only_where_the_dtype_is_open(wire):
    spec = {"record": {"open": {"shape": [2]}, "given": {"dtype": "int8"}, "inner": {}}}
    wire.call("create", "a", spec, op="mean")
    wire.call("accumulate", "a", {"inner": {"x": 2**64 - 1}, "given": 1, "open": [1, 2]})
    members = wire.call("info", "a")["spec"]["record"]
    assert members["open"]["dtype"] == members["inner"]["record"]["x"]["dtype"] == "float64"
    assert members["given"]["dtype"] == "int8"


def test_an_overflow_deep_in_a_record_names_its_field_and_changes_nothing(wire):
    row = {"f": tensor(np.ones(700)), "u": tensor(np.arange(700) == 699, "uint64")}
    full = {**row, "u": tensor(np.full(700, 2**64 - 1, "uint64"))}
    wire.call("accumulate", "a", full)
    with pytest.raises(Refused, match=r"^range.*field .u.: the sum would overflow uint64"):
        wire.call("accumulate", "a", row)
    assert wire.call("values", "a")["record"] == full


def test_only_the_final_sum_of_a_round_can_overflow(wire):
    assert array(allreduced(wire, "sum", [2**63 - 1, 1, -1], [None] * 3)) == 2**63 - 1
    with pytest.raises(Refused, match=r"^range"):
        allreduced(wire, "sum", [2**63 - 1, 1], [None] * 2)


def test_counted_values_are_a_fold_with_its_contributions(wire):
    for row in [1.0, 2.0], [3.0, 6.0]:
        wire.call("accumulate", "a", row, op="mean")
    assert wire.call("values", "a", counted=True, plain=True) == {"count": 2, "value": [2, 4]}
    assert wire.call("values", "a", counted=False, plain=True) == [2, 4]
    wire.call("take", "a")
    assert wire.call("values", "a", counted=True, plain=True)["count"] == 0
    wire.call("append", "rows", 1)
    with pytest.raises(Refused, match=r"counted.*only for an accumulator"):
        wire.call("values", "rows", counted=True)
