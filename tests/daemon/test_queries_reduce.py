"""reduce, held to NumPy and to exact integer arithmetic."""

import math

import numpy as np
import pytest

from support.reference import OPS, REALS, assert_same, random_array, reduced, to_wire
from support.wire import Refused, array, tensor


def check(wire, name, data, op, axis, numpy_axis=..., **options):
    if numpy_axis is ...:
        numpy_axis = None if axis == "all" else axis
    want = reduced(data, op, numpy_axis, options.get("skip_nan", False), options.get("q"))
    label = f"{op} of {data.dtype}{data.shape} on axis {axis}, {options}"
    if want is None:
        with pytest.raises(Refused, match=r"^range"):
            wire.call("reduce", name, op, axis=axis, **options)
    else:
        got = wire.call("reduce", name, op, axis=axis, **options)
        assert "layout" not in got, label
        assert_same(array(got), want, label)


def random_options(rng, op):
    options = {"skip_nan": bool(rng.integers(2))}
    if op == "quantile":
        options["q"] = [0.5, 1, [0.9, 0, 0.25, 0.25, 1], [], rng.random(40).tolist()][
            rng.integers(5)
        ]
    return options


@pytest.mark.parametrize("dtype", REALS)
def test_every_op_axis_and_layout(wire, dtype):
    rng = np.random.default_rng(REALS.index(dtype))
    for case in range(12):
        shape = rng.choice([0, 1, 2, 3, 5, 17], rng.integers(1, 4), p=[0.05, *[0.19] * 5])
        data = random_array(rng, dtype, shape)
        layout = rng.permutation(data.ndim - 1).tolist()
        spec = {"dtype": dtype, "shape": list(data.shape[1:]), "layout": layout}
        wire.call("create", f"b{case}", {"record": {"x": spec}})
        wire.call("extend", f"b{case}", {"x": tensor(data)})
        for op in OPS:
            for axis in ["all", *range(-1, data.ndim)]:
                start = int(rng.integers(2))
                options = random_options(rng, op)
                check(wire, f"b{case}", data[start:], op, axis, field="x", start=start, **options)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("float32", (700_001,)),
        ("float32", (200_001, 3)),
        ("float32", (300, 2100)),
        ("float64", (2, 150_001)),
        ("float64", (2, 4001, 70)),
        ("float16", (2200, 520)),
        ("int32", (90_001, 7)),
    ],
)
def test_arrays_of_many_blocks_and_parts(wire, dtype, shape):
    rng = np.random.default_rng(shape)
    data = random_array(rng, dtype, shape, special=False)
    if data.dtype.kind == "f":
        data.flat[rng.integers(data.size, size=3)] = np.nan
    wire.call("extend", "b", tensor(data))
    for axis in range(data.ndim):
        for op in ("sum", "mean", "max", "std", "argmin"):
            check(wire, "b", data, op, axis, skip_nan=bool(rng.integers(2)))
    check(wire, "b", data, "quantile", "all", q=[0.01, 0.5, 0.7], skip_nan=True)
    check(wire, "b", data, "quantile", int(np.argmax(shape)), q=0.3)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "int64"])
@pytest.mark.parametrize("inner", [(), (3,), (2, 9)])
def test_ragged_rows(wire, dtype, inner):
    rng = np.random.default_rng([len(inner), REALS.index(dtype)])
    for shortest in (0, 1):
        name = f"b{shortest}"
        lengths = rng.choice([shortest, 1, 2, 5, 70], 14)
        flat = random_array(rng, dtype, (lengths.sum(), *inner))
        rows = np.split(flat, np.cumsum(lengths)[:-1])
        wire.call("extend", name, to_wire(rows))
        rows, flat = rows[2:], flat[lengths[:2].sum() :]
        for op in OPS:
            options = {"skip_nan": bool(rng.integers(2)), "start": 2}
            options["q"] = 0.3 if op == "quantile" else None
            check(wire, name, flat, op, "all", **options)

            want = [reduced(row, op, 0, options["skip_nan"], options["q"]) for row in rows]
            if any(each is None for each in want):
                with pytest.raises(Refused, match=r"^range"):
                    wire.call("reduce", name, op, axis=1, **options)
            else:
                got = wire.call("reduce", name, op, axis=1, **options)
                assert_same(array(got), np.stack(want), op)

            for axis in range(1, flat.ndim):
                want = reduced(flat, op, axis, options["skip_nan"], options["q"])
                if want is not None:
                    got = wire.call("reduce", name, op, axis=axis + 1, **options)
                    assert got["shape"] == [12, None, *want.shape[1:]]
                    assert np.diff(array(got["splits"][0])).tolist() == lengths[2:].tolist()
                    assert_same(array({**got, "shape": want.shape}), want, op)


def test_ragged_rows_of_many_parts(wire):
    rng = np.random.default_rng(1)
    lengths = rng.integers(0, 9, 150_000)
    lengths[[5, 70_000]] = 600_000, 20_000
    splits = np.append(0, np.cumsum(lengths))
    flat = rng.integers(-99, 99, splits[-1])
    rows = {**tensor(flat), "shape": [len(lengths), None], "splits": [tensor(splits)]}
    wire.call("extend", "b", rows)
    sums = np.diff(np.append(0, np.cumsum(flat))[splits])
    assert_same(array(wire.call("reduce", "b", "sum", axis=1)), sums)
    highest = array(wire.call("reduce", "b", "quantile", axis=1, q=1))
    assert np.array_equal(np.isnan(highest), lengths == 0)
    assert np.array_equal(highest[lengths > 0], np.maximum.reduceat(flat, splits[:-1][lengths > 0]))


def test_two_ragged_levels_keep_the_outer_one(wire):
    wire.call("extend", "b", [[[9]], [[1, 2], [], [3]], [], [[4, 5, 6]]])
    assert wire.call("reduce", "b", "sum", axis=2, start=1, plain=True) == [[3, 0, 3], [], [15]]
    with pytest.raises(Refused, match=r"^range.*axis 1 comes before"):
        wire.call("reduce", "b", "sum", axis=1)
    with pytest.raises(Refused, match=r"^invalid.*dense result"):
        wire.call("reduce", "b", "quantile", axis=2, q=[0.5])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_sums_skip_a_number_if_either_half_is_nan(wire, dtype):
    rng = np.random.default_rng(2)
    data = (rng.normal(size=(70, 3)) + 1j * rng.normal(size=(70, 3))).astype(dtype)
    data[4, 1] = complex(5, math.nan)
    wire.call("extend", "b", tensor(data))
    for axis in (0, 1, None):
        for op, skip_nan in (("sum", False), ("sum", True), ("mean", True)):
            got = wire.call(
                "reduce", "b", op, axis="all" if axis is None else axis, skip_nan=skip_nan
            )
            want = getattr(np, "nan" * skip_nan + op)(data.astype("complex128"), axis)
            assert_same(array(got), np.asarray(want, dtype))


def test_bfloat16(wire):
    wire.call("create", "b", {"dtype": "bfloat16", "shape": [2]})
    wire.call("extend", "b", [[256, -3], [1, 0.5], [1, 2]])
    assert_same(array(wire.call("reduce", "b", "sum")), np.float32([258, -0.5]))
    assert wire.call("reduce", "b", "min")["dtype"] == "bfloat16"
    assert wire.call("reduce", "b", "min", plain=True) == [1, -3]


@pytest.mark.parametrize("shape", [(600_000,), (100_000, 3), (700, 1100)])
def test_variance_is_accurate_far_from_zero(wire, shape):
    data = 1e9 + np.random.default_rng(3).normal(size=shape)
    wire.call("extend", "b", tensor(data))
    got = array(wire.call("reduce", "b", "var"))
    np.testing.assert_allclose(got, (data - 1e9).var(0), rtol=1e-11)


def test_quantiles_of_ordered_and_repeated_values(wire):
    count = 200_000
    rising = np.arange(count, dtype=float)
    data = np.stack([rising, -rising, rising * 0, rising % 2, np.minimum(rising, count - rising)])
    wire.call("extend", "b", tensor(data))
    q = np.linspace(0, 1, 1001)
    got = array(wire.call("reduce", "b", "quantile", axis=1, q=q.tolist()))
    assert_same(got, np.quantile(data, q, axis=1))


def test_quantiles_beside_an_infinity(wire):
    wire.call("extend", "b", [-math.inf, 1, 2, math.inf, math.inf])
    got = wire.call("reduce", "b", "quantile", q=[0, 0.1, 0.25, 0.5, 0.6, 0.9], plain=True)
    assert got == [-math.inf, -math.inf, 1, 2, math.inf, math.inf]


def test_rows_of_no_bytes(wire):
    wire.call("extend", "b", {"dtype": "int8", "shape": [2**50, 0], "data": b""})
    assert wire.call("reduce", "b", "max")["shape"] == [0]
    assert wire.call("reduce", "b", "sum", axis="all", plain=True) == 0
    with pytest.raises(Refused, match=r"^limit"):
        wire.call("reduce", "b", "sum", axis=1)
