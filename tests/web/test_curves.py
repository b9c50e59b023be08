"""The points that a chart is sent, held to the daemon's own and to plain arithmetic."""

import math

import numpy as np
import pytest
from starlette.datastructures import QueryParams

import tensord
from tensord._web import curves, series


@pytest.fixture
def ask(td):
    def compare(**query):
        pairs = [(key, str(each)) for key, given in query.items() for each in np.ravel(given)]
        return series.compare(td, QueryParams(pairs))

    return compare


def between(first, last):
    return {"from": first, "to": last}


def test_rows_are_summarised_as_the_daemon_would(td, log_curve):
    random = np.random.default_rng(1)
    for case in range(40):
        size = int(random.choice([1, 7, 900]))
        steps = random.integers(-1024, 1024, size) + random.choice([0, 2**62])
        values = random.choice([*random.normal(size=9), math.nan, math.inf, 1.7e308], size)
        log_curve("r", f"k{case}", values, steps)
        start, stop = sorted(random.choice(steps, 2).tolist())
        for window in [(None, None, 64), (start, stop, 4), (start, None, 2000)]:
            options = dict(zip(["start", "stop", "points"], window, strict=True))
            wanted = td.series(f"r/k{case}", ends=True, **options)
            with np.errstate(all="ignore"):
                got = curves.from_rows(steps, values)(*window)
            for name in wanted.keys() - {"mean"}:
                np.testing.assert_array_equal(got[name], wanted[name], name)
            np.testing.assert_allclose(got["mean"], wanted["mean"], atol=1e-12)


@pytest.mark.parametrize("axis", ["step", "metric:same"])
def test_a_window_has_the_points_beyond_the_ends_that_its_line_crosses(ask, log_curve, axis):
    log_curve("r", "loss", [1, 2, 3, 4], [0, 100, 200, 300])
    log_curve("r", "same", [0, 100, 200, 300], [0, 100, 200, 300])
    for first, last, wanted in [
        (120, 180, [[100, 200]]),
        (100, 200, [[100, 200]]),
        (99, 201, [[0, 100, 200, 300]]),
        (-50, 50, [[0, 100]]),
        (301, 400, []),
        (-9, -1, []),
    ]:
        found = ask(run="r", key="loss", x=axis, **between(first, last))["series"]
        assert [line["x"].tolist() for line in found] == wanted
    with pytest.raises(tensord.InvalidError, match="at most to"):
        ask(run="r", key="loss", x=axis, **between(2, 1))


def test_a_group_counts_each_run_once_however_it_logs(ask, log_curve):
    log_curve("often", "loss", np.zeros(63), np.arange(21).repeat(3), workers=np.arange(63) % 3)
    log_curve("seldom", "loss", [0, 20, 40], [0, 10, 20])
    log_curve("brief", "loss", [9, math.nan], [0, 1])
    runs = {"run": ["often", "seldom", "brief"], "group": ["g"] * 3, "key": "loss"}
    (line,) = ask(**runs)["series"]
    assert line["x"].tolist() == line["end"].tolist() == list(range(21))
    assert line["mean"].tolist() == [3, *range(1, 21)]
    assert line["max"].tolist() == [9, *range(2, 42, 2)]
    assert line["count"].tolist() == [3] + [2] * 20
    assert line["nonfinite"].tolist() == [0, 1] + [0] * 19
    assert line["std"][0] == pytest.approx(np.std([0, 0, 9], ddof=1))
    (line,) = ask(**runs, **between(13, 15))["series"]
    assert line["mean"].tolist() == line["x"].tolist() == [13, 14, 15]
    log_curve("odd", "loss", [0, 0], [3, 17])
    (line,) = ask(run=["seldom", "odd"], group=["g"] * 2, key="loss", **between(13, 15))["series"]
    assert line["mean"].tolist() == line["x"].tolist() == [10, 17]


def test_a_group_of_long_runs_follows_their_mean_to_the_last_step(ask, log_curve):
    lengths = [10_000, 9_973, 5_000]
    for run, length in enumerate(lengths):
        log_curve(f"r{run}", "loss", np.arange(length) + 1000 * run)
    (line,) = ask(run=["r0", "r1", "r2"], group=["g"] * 3, key="loss", points=100)["series"]
    assert (line["x"][0], line["end"][-1], len(line["x"])) == (0, 9_999, 100)
    assert line["count"][[0, 45, 55, -1]].tolist() == [3, 3, 2, 2]
    middles = (line["x"] + line["end"]) / 2
    np.testing.assert_allclose(line["mean"], middles + 500 * (line["count"] - 1), atol=60)


def test_a_group_of_any_curves_is_in_order_and_of_one_is_that_curve(ask, log_curve):
    random = np.random.default_rng(2)
    for case in range(60):
        key, base = f"k{case}", random.choice([0, 2**62, 2**63 - 1001, -(2**63)]).item()
        for run in "abc":
            steps = base + random.integers(0, 1001, random.choice([1, 4, 300]))
            odd = [1.0, -2.5, math.nan, math.inf, 1.7e308, -1.7e308]
            log_curve(run, key, random.choice(odd, len(steps)), steps)
        zoom = between(*sorted(base + each for each in random.integers(0, 1001, 2).tolist()))
        query = {"key": key, "points": 16, **(zoom if case % 3 else {})}
        for line in ask(run=[*"abc"], group=[*"ggg"], **query)["series"]:
            assert (line["x"][1:] > line["x"][:-1]).all() and (line["end"] >= line["x"]).all()
            assert (np.isfinite(line["mean"]) == (line["count"] > 0)).all()
            assert not ((line["mean"] < line["min"]) | (line["mean"] > line["max"])).any()
        pair = [ask(run="a", **query, **group)["series"] for group in ({}, {"group": "g"})]
        for alone, grouped in zip(*pair, strict=True):
            for name in ("x", "end", "mean", "nonfinite"):
                np.testing.assert_array_equal(grouped[name], alone[name], name)


def test_a_metric_as_the_axis_is_joined_by_step(ask, td, log_curve):
    log_curve("r", "loss", [9, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5])
    log_curve("r", "lr", [0.1, 0.1, 0.1, math.nan, 0.01], [1, 1, 1, 4, 5])
    log_curve("bare", "loss", [1])
    td.log("worded", {"loss": 1, "lr": "high"})
    found = ask(run=["r", "bare", "worded"], key="loss", x="metric:lr")
    (line,) = found["series"]
    assert [line[name].tolist() for name in ("x", "mean", "max")] == [[0.01, 0.1], [5, 2], [5, 3]]
    assert found["notes"] == ["runs without lr are left out"]


def test_only_short_vectors_of_numbers_make_lines(ask, td, monkeypatch):
    values = {"pair": np.int8([1, 2]), "one": np.float16([[3]]), "long": np.zeros(17)}
    values |= {"grid": np.eye(2), "words": ["a", "b"], "complex": np.complex64([1, 2])}
    td.log("r", values)
    td.log("r/inner", {"loss": 1})
    td.set_attrs("r/one", {"x": 5, "chart": ["no"], "summary": "max"})
    layouts = series.layouts(td, QueryParams("run=r"))
    special = {"pair": {"vector": True}, "one": {"summary": "max"}}
    assert layouts == {key: {} for key in values} | special
    found = ask(run="r", key=[*values])["series"]
    assert [(line["key"], line["element"], *line["mean"]) for line in found] == [
        ("pair", 0, 1),
        ("pair", 1, 2),
        ("one", None, 3),
    ]
    monkeypatch.setattr(series, "_MOST_NUMBERS_READ", 1)
    assert ask(run="r", key="pair")["notes"] == ["runs with over 1 values are left out"]
