"""What the page is sent, for data of every awkward kind."""

import json
import math
from contextlib import closing

import numpy as np


def test_series_keep_spikes_huge_steps_and_non_finite_values(dashboard, log_curve):
    log_curve("r", "odd", [1, math.nan, math.inf, -math.inf, 3])
    (odd,) = dashboard.api("series", run=["r", "gone"], key="odd")["series"]
    assert (odd["mean"], odd["nonfinite"]) == ([1, "NaN", "NaN", "NaN", 3], [0, 1, 1, 1, 0])

    log_curve("r", "spike", np.where(np.arange(1_000_000) == 654_321, 1000, 1))
    (wide,) = dashboard.api("series", run="r", key="spike", points=100)["series"]
    assert wide["max"] == [1] * 65 + [1000] + [1] * 34
    zoom = {"from": 654_300, "to": 654_399}
    (narrow,) = dashboard.api("series", run="r", key="spike", points=100, **zoom)["series"]
    assert narrow["x"] == list(range(654_300, 654_400))
    zoom = {"from": 2.5, "to": 5.5}
    (timed,) = dashboard.api("series", run="r", key="spike", x="elapsed", **zoom)["series"]
    assert timed["x"] == [2, 3, 4, 5, 6]

    log_curve("r", "far", [1, 2], [2**63 - 2, 2**63 - 1])
    (far,) = dashboard.api("series", run="r", key="far", **{"from": -(2**70), "to": 2**70})[
        "series"
    ]
    assert far["x"] == [str(2**63 - 2), str(2**63 - 1)]
    assert "expected a number for points" in dashboard.fetch("/api/series?points=many").text


def test_workers_are_found_however_they_are_numbered(dashboard, log_curve):
    random = np.random.default_rng(6)
    for case, bound in enumerate([4, 1500, 5_000_000, 2**31]):
        workers = sorted({*random.integers(-bound, bound, 12).tolist(), -bound, bound - 1})
        log_curve("r", f"k{case}", workers, workers=workers)
        found = dashboard.api("series", run="r", key=f"k{case}", workers=1)
        assert [(s["worker"], s["mean"]) for s in found["series"]] == [(w, [w]) for w in workers]
    log_curve("r", "many", range(200), workers=range(200))
    found = dashboard.api("series", run="r", key="many", workers=1)
    assert (len(found["series"]), found["notes"]) == (128, ["first workers only"])


def test_pages_give_every_run_and_buffer_once(dashboard, td):
    def walk(route, **query):
        pages = [dashboard.api(route, **query)]
        while pages[-1]["after"] is not None:
            pages.append(dashboard.api(route, **query, after=pages[-1]["after"]))
        return len(pages), [each["name"] for page in pages for each in page[route]]

    names = [f"n{index:03}" for index in range(450)]
    for name in names:
        td.log(name, {"a": 1, "b": 2, "c": 3}, wait=False)
        td.append(f"{name}?", 1.0, wait=False)
    td.flush()
    assert walk("runs", size=400) == (5, names)
    assert walk("buffers") == (3, [f"{name}?" for name in names])
    assert walk("buffers", filter="n00*9", metrics=1)[1] == ["n009/a", "n009/b", "n009/c", "n009?"]
    assert walk("buffers", filter="n?")[1] == []
    assert [run["name"] for run in dashboard.api("named-runs", name=["n001", "n*"])] == ["n001"]


def test_a_run_whose_attrs_alone_change_is_news(dashboard, td):
    td.log("r/inner", {"loss": 1})
    with closing(dashboard.open("/api/changes")) as stream:
        news = map(json.loads, stream)
        assert next(news)["reset"]
        for change in (
            lambda: td.set_run("r", {}),
            lambda: (td.log("r/inner", {"loss": 2}, wait=False), td.set_run("r", {"lr": 1})),
            lambda: td.delete_run("r"),
        ):
            change()
            assert next(each["runs"] for each in news if "runs" in each) == ["r"]


def test_attrs_do_not_change_which_run_a_metric_is_of(dashboard, td):
    td.log("a/b", {"c/d": 1})
    td.set_attrs("a/b/c/d", {"run": "a", "key": None})
    assert dashboard.api("named-buffers", name="a/b/c/d")[0]["run"] == "a/b"
    assert 'tensord_metric_value{key="c/d",run="a/b"} 1.0' in dashboard.fetch("/metrics").text


def test_changes_arrive_and_survive_a_restart(dashboard, td, daemon):
    with closing(dashboard.open("/api/changes")) as stream:
        news = map(json.loads, stream)
        assert next(news) == {"reset": True, "names": [], "problem": None}
        td.log("r", {"loss": 1})
        assert next(news) == {"reset": False, "names": ["r/loss"], "problem": None}
        daemon.stop()
        assert next(news)["problem"]
        daemon.start()
        assert next(each for each in news if not each["problem"])["reset"]
        td.append("after", 1)
        assert next(news)["names"] == ["after"]
