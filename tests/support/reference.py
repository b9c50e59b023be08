"""Random arrays, and what the queries should give for them."""

import warnings

import numpy as np

from support.wire import tensor

OPS = ["sum", "mean", "min", "max", "var", "std", "argmin", "argmax", "quantile"]
REALS = [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64",
]  # fmt: skip


def random_array(rng, dtype, shape, special=True):
    """With `special`, it may be full of ties, or hold NaN, or the ends of an integer type."""
    dtype, shape = np.dtype(dtype), tuple(shape)
    style = rng.integers(3) if special else 0
    if style == 1 or dtype.kind == "b":
        return rng.integers(0, 2, shape).astype(dtype)
    if dtype.kind == "f":
        data = rng.normal(3, 10, shape).astype(dtype)
        data[(style == 2) & (rng.random(shape) < 0.3)] = np.nan
        return data
    info = np.iinfo(dtype)
    if style == 2:
        return rng.choice(np.array([info.min, info.max, info.max - 1, 0, 1], dtype), shape)
    return rng.integers(max(info.min, -(2**40)), min(info.max, 2**40), shape, dtype)


def to_wire(rows):
    """Arrays that differ in their first dimension, as ragged rows."""
    return {
        **tensor(np.concatenate(rows)),
        "shape": [len(rows), None, *rows[0].shape[1:]],
        "splits": [tensor(np.cumsum([0, *map(len, rows)]))],
    }


def _integer_total(data, op):
    sums = np.asarray(data.astype(object if data.itemsize == 8 else np.int64).sum(0))
    if op == "mean":
        return sums.astype(float) / len(data)
    info = np.iinfo(np.uint64 if data.dtype.kind == "u" else np.int64)
    fits = np.all(sums >= info.min) and np.all(sums <= info.max)
    return sums.astype(info.dtype) if fits else None


def _extreme(data, op, skip_nan):
    absent = np.isnan(data) & skip_nan if data.dtype.kind == "f" else np.zeros(data.shape, bool)
    if absent.all(0).any() and (op.startswith("arg") or data.dtype.kind != "f"):
        return None
    if len(data) == 0:
        return np.full(data.shape[1:], np.nan).astype("int64" if "arg" in op else data.dtype)
    return getattr(np, "nan" * skip_nan + op)(data, 0)


def _reduced_rows(data, op, skip_nan, q):
    if op.endswith(("min", "max")):
        return _extreme(data, op, skip_nan)
    if data.dtype.kind != "f" and op in ("sum", "mean"):
        return _integer_total(data, op)
    dtype = "float32" if data.dtype in ("float16", "float32") else "float64"
    if op == "quantile" and (data.size == 0 or np.size(q) == 0):
        return np.full(np.shape(q) + data.shape[1:], np.nan, dtype)
    function = getattr(np, "nan" * skip_nan + op)
    return function(data.astype(float), *([q] if op == "quantile" else []), axis=0).astype(dtype)


def reduced(data, op, axis, skip_nan=False, q=None):
    """What reduce gives, or None where it is a range error. An axis of None is "all"."""
    rows = data.ravel() if axis is None else np.moveaxis(data, axis, 0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        result = _reduced_rows(rows, op, skip_nan, q)
    return None if result is None else np.asarray(result)


def assert_same(got, want, label=""):
    """Integers are equal, and floats differ only by the order of their sums."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if want.dtype.kind in "fc":
        close = 3e-7 if want.real.itemsize < 8 else 1e-11
        np.testing.assert_allclose(got, want, rtol=close, atol=1e-9, err_msg=label)
    else:
        np.testing.assert_array_equal(got, want, err_msg=label)
