"""A dict that is written with no wait is stored as one that waits."""

import random

import numpy as np
import pytest

import tensord

VALUES = [
    lambda n: n,
    lambda n: n + 0.5,
    lambda n: n % 2 == 0,
    lambda n: np.uint8(n),
    lambda n: np.full(3, n, "f4"),
    lambda n: np.full((2, 1, 1, 1, 2), n),
    lambda n: np.arange(6).reshape(2, 3).T + n,
    lambda n: np.full(1500, n),
    lambda n: np.zeros(0),
    lambda n: 2**63 + n,
    str,
]


@pytest.mark.parametrize("seed", range(12))
def test_waiting_or_not_stores_the_same(td, seed):
    draw = random.Random(seed)
    makers = {name: draw.choice(VALUES[: 5 + seed]) for name in "abç"}
    refused = [0, 0]
    for n in range(60):
        row = {
            name: (draw.choice(VALUES) if draw.random() < 0.05 else make)(n)
            for name, make in draw.sample(list(makers.items()), 3 - (draw.random() < 0.05))
        }
        for wait in (False, True):
            try:
                td.append(str(wait), row, wait=wait)
                if not wait:
                    td.flush()
            except tensord.Error:
                refused[wait] += 1
    assert refused[False] == refused[True] < 60
    assert td["False"].info["spec"] == td["True"].info["spec"]
    np.testing.assert_equal(td["False"].values, td["True"].values)


def test_a_handle_makes_its_buffer_as_it_was_defined(td):
    spec = {"x": tensord.Spec("float32", [2]), "n": tensord.Spec("int16", [])}
    rows = td.buffer("b", spec=spec, max_rows=3)
    td.delete("b")
    for n in range(5):
        rows.append({"x": np.full(2, n), "n": n}, wait=False)
    assert (rows.values["n"].dtype, rows.values["x"].tolist()) == (
        "int16",
        [[2, 2], [3, 3], [4, 4]],
    )


def test_a_row_that_is_too_large_for_a_record_goes_as_a_request(td):
    row = {"n": 1, "x": np.arange(3.0), "long" * 20_000: True}
    td.append("b", row, wait=False)
    np.testing.assert_equal(td["b"][0], row)
