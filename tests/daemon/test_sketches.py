"""An accumulator of quantiles is within 1% of the sorted elements."""

from fractions import Fraction

import numpy as np
import pytest

from support.reference import REALS, random_array, to_wire
from support.wire import Refused, array, tensor

PERCENTS = np.array([Fraction(n, 100) for n in range(101)])
MOST = np.finfo(float).max
STREAMS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "long tail": lambda rng, n: rng.lognormal(0, 8, n),
    "negative": lambda rng, n: -rng.exponential(1e6, n),
    "narrow": lambda rng, n: rng.normal(1000, 0.01, n),
    "any bits": lambda rng, n: rng.integers(2**64, size=n, dtype="uint64").view(float),
    "subnormal": lambda rng, n: rng.integers(-300, 300, n) * 5e-324,
    "ends": lambda rng, n: rng.choice([0, -0.0, np.inf, -np.inf, np.nan, MOST, -MOST, 1], n),
    **{dtype: lambda rng, n, dtype=dtype: random_array(rng, dtype, (n,)) for dtype in REALS},
}


def assert_near(got, elements, q):
    ordered = np.sort(elements[~np.isnan(elements)])
    want = ordered[(q * (len(ordered) - 1)).astype(int)]
    exact = (got == want) | (q == 0) | (q == 1) | np.isinf(want)
    assert np.array_equal(got[exact], want[exact])
    assert np.all(np.abs(got[~exact] / want[~exact] - 1) <= 0.01)


@pytest.mark.parametrize("stream", STREAMS)
def test_quantiles_are_within_one_percent(wire, stream):
    rng = np.random.default_rng(sum(stream.encode()))
    for sizes in [(3000, 1, 0, 40, 2000), (1,) * 30]:
        parts = [STREAMS[stream](rng, size) for size in sizes]
        for part in parts:
            wire.call("accumulate", "s", tensor(part), op="quantiles")
        elements, q = np.concatenate(parts).astype(float), rng.random(500)
        assert_near(array(wire.call("reduce", "s", "quantile", q=tensor(q))), elements, q)
        value = wire.call("values", "s")
        assert wire.call("take", "s") == {"count": len(sizes), "value": value}
        assert_near(array(value), elements, PERCENTS)


@pytest.mark.parametrize("options", [{}, {"range": [-1, 0.5]}])
def test_a_histogram_moves_no_element_by_more_than_one_percent(wire, options):
    elements = np.random.default_rng(1).normal(size=20_000)
    wire.call("accumulate", "s", tensor([*elements, np.inf, np.nan]), op="quantiles")
    got = wire.call("histogram", "s", bins=17, **options)
    counts, edges = array(got["counts"]), array(got["edges"])
    assert np.array_equal(edges, np.histogram(elements, 17, **options)[1])
    low, high = elements - abs(elements) / 100, elements + abs(elements) / 100
    for count, start, stop in zip(counts, edges, edges[1:], strict=False):
        assert np.sum((low >= start) & (high < stop)) <= count
        assert count <= np.sum((high >= start) & (low <= stop))
    assert options or counts.sum() == len(elements)


def test_any_shape_counts_and_small_integers_are_exact(wire):
    ragged = to_wire([np.array([3, 4], "int8"), np.array([127], "int8")])
    for value in 0, 0.5, [[1], [2]], ragged, []:
        wire.call("accumulate", "s", value, create={"op": "quantiles"})
    q = (np.arange(7) / 6).tolist()
    assert wire.call("reduce", "s", "quantile", q=q, plain=True) == [0, 0.5, 1, 2, 3, 4, 127]
    assert wire.call("reduce", "s", "quantile", q=0.5, plain=True) == 2
    assert wire.call("shape", "s") == [101]


def test_no_elements_and_one(wire):
    wire.call("create", "s", {}, op="quantiles")
    for _ in range(2):
        assert np.isnan(array(wire.call("values", "s"))).tolist() == [True] * 101
        assert wire.call("histogram", "s", bins=1, plain=True) == {"counts": [0], "edges": [0, 1]}
        wire.call("accumulate", "s", np.nan)
    wire.call("accumulate", "s", 1001)
    assert wire.call("values", "s", plain=True) == [1001] * 101
    assert wire.call("histogram", "s", bins=1, plain=True)["edges"] == [1000.5, 1001.5]


def test_memory_is_bounded(wire):
    steps = np.arange(2047 * 128, dtype="uint64") << np.uint64(45)
    for sign in 1, -1, 1:
        wire.call("accumulate", "all", tensor(sign * steps.view(float)), op="quantiles")
        wire.call("accumulate", "few", tensor(np.linspace(1, 1000, 10**5)), op="quantiles")
    assert wire.call("info", "all")["memory"] < 5 << 20
    assert wire.call("info", "few")["memory"] < 16 << 10


@pytest.mark.parametrize(
    ("request_", "says"),
    [
        (["accumulate", "s", "text"], "dtype.*real numbers"),
        (["accumulate", "s", tensor([1j])], "dtype.*real numbers"),
        (["accumulate", "s", [1, None]], "dtype"),
        (["accumulate", "s", {"a": 1}], "shape.*a number or an array"),
        (["accumulate", "s", 1, {"weight": 2}], "invalid.*weight"),
        (["create", "t", {"shape": [3]}, {"op": "quantiles"}], "invalid.*no dtype or shape"),
        (["allreduce", "t", 1, 1, {"op": "quantiles"}], "invalid.*accumulator"),
        (["reduce", "rows", "quantiles"], "invalid.*reduce has quantile"),
        (["reduce", "s", "mean"], "invalid.*only by quantile"),
        (["reduce", "s", "quantile"], "invalid.*with q"),
        (["reduce", "s", "quantile", {"q": 1.5}], "invalid.*from 0 to 1"),
        (["histogram", "s", {"start": 1}], "invalid.*start.*no rows"),
    ],
)
def test_what_is_refused_changes_nothing(wire, request_, says):
    wire.call("accumulate", "s", 1, op="quantiles")
    wire.call("append", "rows", 1)
    before = wire.call("list")
    with pytest.raises(Refused, match=says):
        wire.call(*request_)
    assert wire.call("list") == before
