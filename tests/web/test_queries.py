"""What the page is sent, for data of every awkward kind."""

import base64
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
    assert timed["x"] == [3, 4, 5]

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
    assert (len(found["series"]), found["workersLeftOut"]) == (128, True)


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


def test_rows_of_every_kind_are_previewed(dashboard, td):
    td.extend("ragged", [[1, 2], [], list(range(1000))])
    td.append("record", {"obs": {"pos": [0.5, 2.0]}, "pair": (True, "é"), "raw": b"\x00\xff"})
    td.append("long", "x" * 100_000)
    td.append("complex", np.complex64(1 + 2j))
    td.create("empty")
    td.accumulate("mean", [1.0, math.inf], op="mean")
    td.accumulate("sketch", np.arange(5000), op="quantiles")
    td.create("capped", max_rows=20)
    td.extend("capped", np.arange(100))

    def rows(name, **query):
        return dashboard.api("rows", name=name, **query)["rows"]

    assert rows("ragged") == [["[1, 2]"], ["[]"], ["[0, 1, 2, 3, 4, 5, 6, 7, … 1,000 in all]"]]
    assert rows("record") == [["[0.5, 2]", "True", "é", r"b'\x00\xff'"]]
    assert rows("long") == [["x" * 200 + "… 100,000 characters in all"]]
    assert rows("complex") == [["(1+2j)"]]
    assert rows("empty") == []
    assert rows("mean") == [["[1, inf]"]]
    assert sum(dashboard.api("histogram", name="mean")["figure"]["heights"]) == 1
    assert sum(dashboard.api("histogram", name="sketch")["figure"]["heights"]) == 5000
    assert rows("sketch")[0][0].endswith("101 in all]")
    assert sum(dashboard.api("histogram", name="ragged")["figure"]["heights"]) == 1002
    assert rows("capped") == [[str(n)] for n in range(85, 100)]
    assert rows("capped", at=0) == [[str(n)] for n in range(80, 95)]
    labels = [column["label"] for column in dashboard.api("rows", name="record")["columns"]]
    assert labels == ["obs.pos", "pair.0", "pair.1", "raw"]
    assert dashboard.fetch("/api/rows?name=missing").status == 404


def test_large_rows_are_thinned_or_left_unread(dashboard, td):
    matrix = np.arange(1000 * 600, dtype=np.float32).reshape(1000, 600)
    td.append("matrix", np.asfortranarray(matrix))
    figure = dashboard.api("row", name="matrix")["figure"]
    cells = np.frombuffer(base64.b64decode(figure["data"]))
    assert np.array_equal(cells.reshape(figure["height"], figure["width"]), matrix[::5, ::3])

    td.append("picture", np.stack([np.full((2, 5), level) for level in (0, 0.2, 1)]))
    figure = dashboard.api("row", name="picture")["figure"]
    assert base64.b64decode(figure["data"]) == bytes([0, 51, 255, 255]) * 10

    td.append("deep", np.zeros((6,) * 7, np.uint8))
    assert len(dashboard.fetch("/api/rows?name=deep").text) < 2000

    td.append("huge", np.zeros(80 << 20, np.uint8))
    page = dashboard.api("rows", name="huge")
    assert page["rows"] == [] and "Too large to show" in page["note"]


def test_uneven_histograms_are_evened_out_and_keep_their_counts(dashboard, td):
    edges = [-math.inf, -8, 0, 1, 4, 1e20, math.inf]
    value = {"counts": [[0, 0, 10, 60, 0, 0]], "edges": [edges]}
    td.log_rows("r", "h", {"step": [0], "time": [0.0], "worker": [0], "value": value})
    figure = dashboard.api("row", name="r/h")["figure"]
    assert np.allclose(figure["edges"], np.linspace(0, 4, 41))
    assert np.allclose(figure["heights"], [1] * 10 + [2] * 30)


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
