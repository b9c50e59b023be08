"""accumulate with indices does what numpy.add.at does."""

import numpy as np
import pytest

from support.reference import REALS, assert_same, random_array
from support.wire import Refused, array, tensor

UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum}


def identity(op, dtype, shape):
    """In the dtype that the daemon folds in."""
    kind = np.dtype(dtype).kind
    if op == "sum":
        return np.zeros(
            shape, {"u": "uint64", "f": "float64", "c": "complex128"}.get(kind, "int64")
        )
    if kind in "bf":
        ends = (False, True) if kind == "b" else (-np.inf, np.inf)
    else:
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.full(shape, ends[op == "min"], dtype)


def in_any_layout(rng, values):
    if rng.random() < 0.7 or values.ndim < 2:
        return tensor(values)
    return {**tensor(values), "data": values.tobytes("F"), "layout": [*range(values.ndim)]}


def contribution(rng, shape):
    """Indices or None, and a shape of values that suits them."""
    if rng.random() < 0.15:
        return None, shape
    picked = [(), (0,), (1,), (7,), (600,), (2, 3), (3, 1, 2)][rng.integers(7)]
    whole = picked + shape[1:]
    if rng.random() < 0.5:
        whole = [1 if rng.random() < 0.3 else n for n in whole[rng.integers(len(whole) + 1) :]]
    return rng.integers(-shape[0], shape[0], picked, rng.choice(["int16", "int64"])), whole


@pytest.mark.parametrize("op", UFUNCS)
def test_every_dtype_shape_and_broadcast(wire, op):
    rng = np.random.default_rng(len(op) + ord(op[1]))
    for dtype in REALS + ["complex64", "complex128"] * (op == "sum"):
        for shape in [(1,), (1030,), (5, 3), (4, 0), (3, 2, 4)]:
            layout = rng.permutation(len(shape)).tolist()
            wire.call("create", "a", {"dtype": dtype, "shape": shape, "layout": layout}, op=op)
            for _ in range(2):
                want = identity(op, dtype, shape)
                for count in range(1, 4):
                    indices, given = contribution(rng, shape)
                    if dtype.startswith("complex"):
                        values = np.asarray(rng.normal(size=given) * (1 + 2j), dtype)
                    else:
                        values = random_array(rng, dtype, given, op != "sum" or "64" not in dtype)
                    at = {} if indices is None else {"indices": in_any_layout(rng, indices)}
                    assert wire.call("accumulate", "a", in_any_layout(rng, values), **at) == count
                    # NumPy's own broadcasting in `at` reads past the end of some values.
                    places = slice(None) if indices is None else indices
                    values = np.broadcast_to(values, want[places].shape).astype(want.dtype)
                    with np.errstate(invalid="ignore"):
                        UFUNCS[op].at(want, places, values)
                got = array(wire.call("take", "a")["value"])
                assert_same(got, want.astype(got.dtype), f"{dtype} {shape}")
            wire.call("delete", "a")


def test_a_record_takes_its_dtypes_from_the_first_values(wire):
    spec = {"record": {"n": {"shape": [3]}, "x": {"shape": [3, 2]}}}
    for _ in range(2):
        wire.call(
            "accumulate", "a", {"x": [0.5, 1], "n": 1}, indices=[2, 0, 2], create={"spec": spec}
        )
    assert wire.call("values", "a", plain=True) == {"n": [2, 0, 4], "x": [[1, 2], [0, 0], [2, 4]]}
    assert wire.call("info", "a")["spec"]["record"]["n"] == {"dtype": "int64", "shape": [3]}


def test_only_a_final_sum_can_overflow(wire):
    most = 2**63 - 1
    wire.call("create", "a", {"dtype": "int64", "shape": [3]}, op="sum")
    for _ in range(2):
        with pytest.raises(Refused, match=r"range.*overflow int64"):
            wire.call("accumulate", "a", [1, most, 1], indices=[0, 1, 1])
        wire.call("accumulate", "a", [most, most, -most, -most], indices=[0, 0, 0, 2])
        for value, index in (1, 0), (-2, 2):
            with pytest.raises(Refused, match=r"range.*overflow int64"):
                wire.call("accumulate", "a", value, indices=[1, index])
        assert wire.call("take", "a", plain=True) == {"count": 1, "value": [most, 0, -most]}


UNEVEN = {"tuple": [{"shape": [2]}, {"shape": [3]}]}


@pytest.mark.parametrize(
    ("spec", "op", "value", "indices", "says"),
    [
        ({}, "sum", 1, [0], "invalid.*declared with a shape"),
        ({"shape": []}, "sum", 1, [0], "invalid.*declared with a shape"),
        ({"shape": [3]}, "mean", 1, [0], "invalid.*sum, min and max"),
        ({}, "quantiles", 1, [0], "invalid.*sum, min and max"),
        (UNEVEN, "sum", [1, 1], [0], "shape.*same first axis"),
        ({"shape": [3]}, "sum", 1, [0, 3], "range.*index 3"),
        ({"shape": [3]}, "sum", 1, [-4], "range.*index -4"),
        ({"shape": [3]}, "sum", 1, [0.0], "invalid.*integers, got float64"),
        ({"shape": [3]}, "sum", 1, [True], "invalid.*integers, got bool"),
        ({"shape": [3]}, "sum", 1, [[0], [1, 2]], "invalid.*ragged"),
        ({"shape": [3]}, "sum", [1, 2], [0, 1, 2], r"shape.*broadcast to \[3\], got \[2\]"),
        ({"shape": [3, 2]}, "sum", [1, 2, 3], [0, 1, 2], r"shape.*broadcast to \[3, 2\]"),
        ({"shape": [3]}, "sum", [[1], [1, 2]], [0, 1], "invalid.*ragged"),
        ({"shape": [3]}, "sum", "text", [0], "dtype"),
        ({"shape": [3], "dtype": "int8"}, "max", 300, [0], "dtype"),
        ({"shape": [1, 2**24]}, "sum", 1, [0] * 2000, "limit.*once broadcast"),
    ],
)
def test_what_is_refused_changes_nothing(wire, spec, op, value, indices, says):
    with pytest.raises(Refused, match=says):
        wire.call("accumulate", "a", value, indices=indices, create={"spec": spec, "op": op})
    assert wire.call("list") == []
    before = wire.call("create", "a", spec, op=op)
    with pytest.raises(Refused, match=says):
        wire.call("accumulate", "a", value, indices=indices)
    assert wire.call("info", "a") == before
