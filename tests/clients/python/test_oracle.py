"""TensorFlow's recorded answers."""

import builtins
import json

import numpy as np
import pytest

import tensord
from support.places import shared


def cases(name):
    lines = (shared("oracle") / f"{name}.jsonl").read_text().splitlines()
    assert lines
    return [json.loads(line) for line in lines]


def check(case, compute, any_width=False):
    if "raises" in case:
        with pytest.raises(tensord.Error) as caught:
            compute()
        builtin = getattr(builtins, case["raises"], (ValueError, IndexError))
        assert isinstance(caught.value, builtin), case
    else:
        assert_same(compute(), case["result"], case, any_width)


def assert_same(got, want, case, any_width):
    if not isinstance(want, dict):
        assert (got, type(got)) == (want, type(want)), case
    elif "flat_values" in want:
        assert [s.tolist() for s in got.nested_row_splits] == want["nested_row_splits"], case
        assert_same(got.flat_values, want["flat_values"], case, any_width)
    elif want["dtype"] == "string":
        assert (list(got.shape), got.ravel().tolist()) == (want["shape"], want["data"]), case
    else:
        dtype = np.dtype(
            "int64" if (case["fn"], want["dtype"]) == ("sum", "int32") else want["dtype"]
        )
        assert got.dtype.kind == dtype.kind if any_width else got.dtype == dtype, case
        assert list(got.shape) == want["shape"], case
        tolerance = {"float32": 1e-6}.get(dtype.name, 1e-14) if case["fn"] == "mean" else 0
        expected = np.array([np.nan if x is None else x for x in want["data"]], dtype)
        np.testing.assert_allclose(got.ravel(), expected, rtol=tolerance, err_msg=str(case))


@pytest.mark.parametrize("module", ["shapes", "ragged"])
def test_helpers(module):
    for case in cases(module):
        function = getattr(getattr(tensord, module), case["fn"])
        any_width = case["fn"] in ("repeat", "repeat_ranges", "lengths_to_splits")
        check(case, lambda f=function, c=case: f(*c["args"], **c["kwargs"]), any_width)


def test_ragged_values(td):
    def compute(name, case):
        given = case["kwargs"]
        shape = [None] * given["ragged_rank"] + given["inner_shape"]
        buffer = td.buffer(name, shape=shape, dtype=given["dtype"])
        buffer.extend(case["args"][0])
        if case["fn"] == "constant":
            return buffer.values
        return buffer.reduce(case["fn"], given["axis"])

    for number, case in enumerate(cases("ragged_values")):
        check(case, lambda n=number, c=case: compute(f"case/{n}", c))
