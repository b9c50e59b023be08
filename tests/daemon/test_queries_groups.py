"""histogram, held to NumPy, and series, held to the protocol's formula."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

from support.reference import REALS, random_array
from support.wire import Refused, array, metric_rows, tensor


def check_histogram(wire, name, data, bins, span=None):
    got = wire.call("histogram", name, bins=bins, range=span)
    reals = data.astype(float)
    counts, edges = np.histogram(reals[np.isfinite(reals)], bins, span)
    np.testing.assert_array_equal(array(got["edges"]), edges)
    np.testing.assert_array_equal(array(got["counts"]), counts)


@pytest.mark.parametrize("dtype", REALS)
def test_histogram_of_every_dtype(wire, dtype):
    rng = np.random.default_rng(REALS.index(dtype))
    for case in range(6):
        data = random_array(rng, dtype, (rng.integers(20, 2000), 3))
        wire.call("extend", f"b{case}", tensor(data))
        for bins in (1, 7, 1000):
            check_histogram(wire, f"b{case}", data, bins)
            check_histogram(wire, f"b{case}", data, bins, [-0.7, 11])


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1, 1e17, 1e300])
def test_histogram_of_values_on_and_beside_the_edges(wire, scale):
    rng = np.random.default_rng(1)
    for case in range(10):
        bins, (low, high) = int(rng.integers(1, 300)), np.sort(rng.normal(size=2)) * scale
        edges = np.linspace(low, high, bins + 1)
        beside = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
        data = np.concatenate([edges, *beside, [np.inf, -np.inf, np.nan]])
        wire.call("extend", f"b{case}", tensor(data))
        check_histogram(wire, f"b{case}", data, bins, [float(low), float(high)])
        check_histogram(wire, f"b{case}", data, bins)


@pytest.mark.parametrize(
    ("values", "counts", "edges"),
    [
        ([-1.5e308, -1.0, 0.0, 1.5e308], [2, 2], [-1.5e308, 0, 1.5e308]),
        ([1e300, 1e300], [0, 2], [1e300] * 3),
        ([0.0, 5e-324], [0, 2], [0, 0, 5e-324]),
    ],
)
def test_histogram_of_ranges_that_numpy_refuses(wire, values, counts, edges):
    wire.call("extend", "b", values)
    assert wire.call("histogram", "b", bins=2, plain=True) == {"counts": counts, "edges": edges}


def test_a_counted_histogram_tells_of_the_elements_that_are_in_no_bin(wire):
    wire.call("extend", "b", [[1.0, np.nan], [np.inf, 2.0], [3.0, 9.0]])
    wire.call("accumulate", "sketch", [1.0, 1.0, np.inf], op="quantiles")
    for name, options, binned, count in [
        ("b", {}, 4, 6),
        ("b", {"start": 1, "range": [0, 5]}, 2, 4),
        ("sketch", {}, 2, 3),
    ]:
        got = wire.call("histogram", name, counted=True, plain=True, **options)
        assert (sum(got["counts"]), got["count"]) == (binned, count)


def expected_series(xs, values, points):
    distinct, groups = set(xs), defaultdict(list)
    low, high = min(xs, default=0), max(xs, default=0)
    for x, value in zip(xs, values, strict=True):
        if len(distinct) <= points:
            group = x
        elif isinstance(x, int):
            group = min(points - 1, (x - low) * points // (high - low))
        else:
            group = min(points - 1, math.floor((x - low) * points / (high - low)))
        groups[group].append((x, value))
    for _, rows in sorted(groups.items()):
        finite = [value for _, value in rows if math.isfinite(value)]
        yield {
            "x": min(x for x, _ in rows),
            "mean": math.fsum(finite) / len(finite) if finite else math.nan,
            "min": min(finite, default=math.nan),
            "max": max(finite, default=math.nan),
            "count": len(finite),
            "nonfinite": len(rows) - len(finite),
        }


def log(wire, steps, times, workers, values):
    rows = metric_rows(steps, np.asarray(values, "float64"), times, workers)
    wire.call("log_rows", "run", "loss", rows)


COUNT = 3000
STEPS = {
    "rising": lambda _: np.arange(COUNT) * 3 - 500,
    "falling": lambda _: -np.arange(COUNT),
    "restarted": lambda _: np.arange(COUNT) % 1300,
    "jittered": lambda rng: np.arange(COUNT) // 3 + rng.integers(3, size=COUNT),
    "few": lambda rng: np.sort(rng.integers(-3, 4, COUNT)) ** 7,
    "shuffled": lambda rng: rng.integers(0, 900, COUNT),
    "widest": lambda rng: np.append(
        [-(2**63), 2**63 - 1], rng.integers(-(2**63), 2**63, COUNT - 2)
    ),
    "highest": lambda rng: 2**63 - 1 - np.sort(rng.integers(0, 50, COUNT))[::-1],
}


@pytest.mark.parametrize("pattern", STEPS)
@pytest.mark.parametrize("x", ["step", "time"])
def test_series(wire, pattern, x):
    rng = np.random.default_rng(list(STEPS).index(pattern))
    steps = STEPS[pattern](rng)
    times = steps / 10 + (1.7e9 if pattern in ("jittered", "restarted") else 0)
    workers, values = rng.integers(3, size=COUNT), rng.normal(size=COUNT)
    values[rng.integers(COUNT, size=6)] = [np.nan, np.inf, -np.inf] * 2
    log(wire, steps, times, workers, values)
    xs = steps if x == "step" else times
    start, stop = np.sort(xs)[[COUNT // 5, -COUNT // 9]].tolist()
    for options, chosen in (
        ({}, workers >= 0),
        ({"worker": 1}, workers == 1),
        ({"start": start, "stop": stop}, (xs >= start) & (xs < stop)),
        ({"stop": xs.min().item()}, workers < 0),
    ):
        for points in (1, 6, 7, 100, 5000):
            got = wire.call("series", "run/loss", x=x, points=points, plain=True, **options)
            want = list(expected_series(xs[chosen].tolist(), values[chosen].tolist(), points))
            assert got.pop("x") == [group["x"] for group in want], (points, options)
            assert len(got) == 5
            for key, column in got.items():
                np.testing.assert_allclose(column, [group[key] for group in want], atol=1e-12)


def test_series_of_values_and_times_whose_sums_would_overflow(wire):
    values = [1.7e308] * 40 + [1e308, -1e308, 1.5e308]
    log(wire, [0] * 43, [-1.5e308] * 40 + [0, 1, 1.5e308], [0] * 43, values)
    got = wire.call("series", "run/loss", plain=True)
    assert got["mean"] == pytest.approx([float(sum(map(Fraction, values)) / 43)])
    got = wire.call("series", "run/loss", x="time", points=2, plain=True)
    assert (got["x"], got["count"]) == ([-1.5e308, 0], [40, 3])


def test_huge_bins_and_points_are_refused(wire):
    wire.call("log", "run", {"loss": 1})
    for count in (2**31, 2**63 - 1):
        with pytest.raises(Refused, match=r"^limit.*fewer bins"):
            wire.call("histogram", "run/loss", bins=count)
        with pytest.raises(Refused, match=r"^limit.*fewer points"):
            wire.call("series", "run/loss", points=count)
