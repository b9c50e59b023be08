"""values, gather and sample, held to Python's lists."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from support.wire import Refused, array

SPECS = {
    "flag": {"dtype": "bool", "shape": []},
    "count": {"dtype": "int32", "shape": []},
    "grid": {"dtype": "int16", "shape": [2, 3], "layout": [0, 1]},
    "none": {"dtype": "int8", "shape": [0]},
    "pair": {"dtype": "string", "shape": [2]},
    "points": {"dtype": "int64", "shape": [None, 2]},
    "words": {"dtype": "string", "shape": [None, None]},
    "lists": {"dtype": "uint8", "shape": [2, None]},
}


def random_row(rng, dtype, shape):
    if shape:
        length = rng.integers(4) if shape[0] is None else shape[0]
        return [random_row(rng, dtype, shape[1:]) for _ in range(length)]
    number = int(rng.integers(100))
    return {"bool": number < 50, "string": "aé"[number % 2] * (number % 5)}.get(dtype, number)


def columns(rows):
    return {name: [row[name] for row in rows] for name in SPECS}


@pytest.fixture
def held(wire):
    """The rows at positions 7 to 26 of the buffer "b", whose older ones have gone."""
    rng = np.random.default_rng(1)
    wire.call("create", "b", {"record": SPECS}, max_rows=20)
    rows = [
        {name: random_row(rng, spec["dtype"], spec["shape"]) for name, spec in SPECS.items()}
        for _ in range(27)
    ]
    for row in rows:
        wire.call("append", "b", row)
    return rows[7:]


def test_slices_and_repeats(wire, held):
    rng = np.random.default_rng(2)
    ends = [None, None, -(2**63), 2**63 - 1, *range(-23, 24, 2)]
    steps = [None, 1, -1, 2, -3, 19, -(2**63), 2**63 - 1]
    for _ in range(400):
        start, stop, step = (each[rng.integers(len(each))] for each in (ends, ends, steps))
        rows = held[start:stop:step]
        repeats = [None, int(rng.integers(3)), rng.integers(3, size=len(rows)).tolist()][
            rng.integers(3)
        ]
        times = np.broadcast_to(1 if repeats is None else repeats, len(rows))
        want = [row for row, count in zip(rows, times, strict=True) for _ in range(count)]
        got = wire.call(
            "values", "b", start=start, stop=stop, step=step, repeats=repeats, plain=True
        )
        assert got == columns(want), (start, stop, step, repeats)


def test_gather(wire, held):
    rng = np.random.default_rng(3)
    for count in range(0, 60, 3):
        indices = rng.integers(-20, 20, count)
        want = columns([held[index] for index in indices])
        assert wire.call("gather", "b", indices.tolist(), plain=True) == want
        positions = (indices % 20 + 7).tolist()
        assert wire.call("gather", "b", positions, absolute=True, plain=True) == want
    for absolute in (False, True):
        for index in (-(2**63), -21, 27, 2**63 - 1):
            with pytest.raises(Refused, match=rf"^range.*{index}"):
                wire.call("gather", "b", [index], absolute=absolute)


@pytest.mark.parametrize("prioritized", [False, True])
@pytest.mark.parametrize("replace", [False, True])
def test_sampled_rows_are_those_at_their_positions(wire, held, prioritized, replace):
    priorities = np.arange(1.0, 21)
    wire.call("set_priorities", "b", list(range(7, 27)), priorities.tolist())
    chances = priorities / priorities.sum() if prioritized else np.full(20, 0.05)
    for count in (0, 1, 11, 20):
        options = {"prioritized": prioritized, "replace": replace, "seed": count, "plain": True}
        got = wire.call("sample", "b", count, **options)
        indices = [position - 7 for position in got["positions"]]
        assert len(indices if replace else set(indices)) == count
        assert got["rows"] == columns([held[index] for index in indices])
        assert got["probabilities"] == pytest.approx(chances[indices].tolist())
        assert wire.call("sample", "b", count, **options) == got


@pytest.mark.parametrize("prioritized", [False, True])
def test_rows_are_drawn_as_often_as_their_chances(wire, prioritized):
    priorities = np.random.default_rng(4).integers(0, 9, 50).astype(float)
    wire.call("extend", "b", list(range(50)))
    wire.call("set_priorities", "b", list(range(50)), priorities.tolist())
    drawn = array(wire.call("sample", "b", 100_000, prioritized=prioritized, seed=5)["rows"])
    expected = 100_000 * (priorities / priorities.sum() if prioritized else np.full(50, 0.02))
    assert np.all(np.abs(np.bincount(drawn, minlength=50) - expected) <= 5 * np.sqrt(expected))


def test_without_replacement_every_order_is_as_likely(wire):
    wire.call("extend", "b", [0, 1, 2, 3])
    seen = Counter(
        tuple(wire.call("sample", "b", 2, replace=False, seed=seed, plain=True)["rows"])
        for seed in range(1200)
    )
    assert all(55 < seen[order] < 145 for order in permutations(range(4), 2)), seen


@pytest.mark.parametrize("field", ["count", "pair", "words"])
def test_huge_results_are_refused(wire, held, field):
    for repeats in (2**40, 2**63 - 1, [2**62] * len(held)):
        with pytest.raises(Refused, match=r"^limit"):
            wire.call("values", "b", repeats=repeats, fields=[field])
    for prioritized in (False, True):
        with pytest.raises(Refused, match=r"^limit"):
            wire.call("sample", "b", 2**62, prioritized=prioritized, fields=[field])


def test_countless_rows_of_no_bytes(wire):
    wire.call("extend", "b", {"dtype": "int8", "shape": [2**50, 0], "data": b""})
    assert wire.call("values", "b", step=-2, repeats=6)["shape"] == [3 * 2**50, 0]
    assert wire.call("sample", "b", 9, replace=False)["rows"]["shape"] == [9, 0]
