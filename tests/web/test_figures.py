"""What the page is sent of a buffer's rows, for values of every awkward kind."""

import base64
import math

import numpy as np
import pytest
from starlette.datastructures import QueryParams

import tensord
from tensord._web import buffers, encoding, figures


def cells(figure):
    return np.frombuffer(base64.b64decode(figure["data"])).reshape(figure["height"], -1)


def test_rows_of_every_kind_are_previewed(shared_dashboard):
    dashboard, td = shared_dashboard, shared_dashboard.td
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
    assert sum(dashboard.api("rows", name="mean")["histogram"]["heights"]) == 1
    assert sum(dashboard.api("rows", name="sketch")["histogram"]["heights"]) == 5000
    assert rows("sketch")[0][0].endswith("101 in all]")
    assert sum(dashboard.api("histogram", name="ragged")["figure"]["heights"]) == 1002
    assert rows("capped") == [[str(n)] for n in range(85, 100)]
    assert rows("capped", at=0) == [[str(n)] for n in range(80, 95)]
    labels = [column["label"] for column in dashboard.api("rows", name="record")["columns"]]
    assert labels == ["obs.pos", "pair.0", "pair.1", "raw"]
    assert dashboard.fetch("/api/rows?name=missing").status == 404


def test_large_rows_are_thinned_or_left_unread(shared_dashboard):
    dashboard, td = shared_dashboard, shared_dashboard.td
    matrix = np.arange(1000 * 600, dtype=np.float32).reshape(1000, 600)
    td.append("matrix", np.asfortranarray(matrix))
    figure = dashboard.api("rows", name="matrix")["drawn"]["figure"]
    assert (cells(figure).shape, figure["range"]) == ((200, 200), [0, 599_999])
    assert cells(figure)[[0, -1], [0, -1]].tolist() == [0, 599_999]

    td.append("picture", np.stack([np.full((2, 5), level) for level in (0, 0.2, 1)]))
    figure = dashboard.api("rows", name="picture")["drawn"]["figure"]
    assert base64.b64decode(figure["data"]) == bytes([0, 51, 255, 255]) * 10

    td.append("deep", np.zeros((6,) * 7, np.uint8))
    assert len(dashboard.fetch("/api/rows?name=deep").text) < 10_000

    td.append("huge", np.zeros(80 << 20, np.uint8))
    page = dashboard.api("rows", name="huge")
    assert page["rows"] == [] and "Too large to show" in page["note"]


def test_uneven_histograms_are_evened_out_and_keep_their_counts(shared_dashboard):
    dashboard, td = shared_dashboard, shared_dashboard.td
    edges = [-math.inf, -8, 0, 1, 4, 1e20, math.inf]
    value = {"counts": [[0, 0, 10, 60, 0, 0]], "edges": [edges]}
    td.log_rows("r", "h", {"step": [0], "time": [0.0], "worker": [0], "value": value})
    figure = dashboard.api("row", name="r/h")["figure"]
    assert np.allclose(figure["edges"], np.linspace(0, 4, 41))
    assert np.allclose(figure["heights"], [1] * 10 + [2] * 30)


def test_thinning_keeps_an_outlier_wherever_it_is():
    random = np.random.default_rng(17)
    for _ in range(20):
        shape = tuple(random.integers(2, 900, 2).tolist())
        matrix = random.normal(5, 1, shape).astype(random.choice(["float16", "float64", "int32"]))
        row, column = map(random.integers, shape)
        matrix[row, column] = outlier = random.choice([-1000, 1000])
        figure = figures.figure(matrix)
        assert figure["range"] == [matrix.min(), matrix.max()]
        assert cells(figure)[row // figure["strides"][0], column // figure["strides"][1]] == outlier
        figure = figures.figure(matrix.ravel())
        assert figure["heights"][(row * shape[1] + column) // figure["stride"]] == outlier


@pytest.mark.parametrize(
    ("shape", "kinds"),
    [
        ((4, 9, 8), ["heatmap"] * 4),
        ((9, 8, 4), ["heatmap"] * 4),
        ((2, 9, 8), ["heatmap"] * 2),
        ((70, 9, 8), ["heatmap"] * 64),
        ((5, 3, 9, 8), ["picture"] * 5),
        ((1, 9, 8, 3), ["picture"]),
        ((3, 9, 8), ["picture"]),
        ((2, 5, 5, 5), ["text"]),
    ],
)
def test_no_frame_of_a_stack_is_lost(shape, kinds):
    figure = figures.figure(np.arange(math.prod(shape)).reshape(shape))
    assert [item["kind"] for item in figure.get("items", [figure])] == kinds
    assert figure.get("total") in (None, *shape)


@pytest.mark.filterwarnings("error")
def test_any_array_has_a_figure():
    random = np.random.default_rng(4)
    odd = [0, 1, math.nan, math.inf, -math.inf, 1.7e308, -1.7e308, 5e-324]
    for _ in range(300):
        shape = random.choice([0, 1, 2, 3, 4, 5], random.integers(5), p=[0.05] + [0.19] * 5)
        value = np.asarray(random.choice(random.choice(odd, 2), shape))
        flat, square = value.ravel(), np.atleast_2d(value)
        for each in (
            value,
            value > 0,
            {"counts": flat[1:], "edges": flat},
            dict.fromkeys(["tp", "fp", "tn", "fn", "precision", "recall"], value),
            {"vectors": square, "header": flat, "metadata": value, "images": flat},
            {"data": flat, "type": flat, "caption": flat},
        ):
            assert encoding.dumps(figures.figure(each))


def test_an_embedding_keeps_the_distances_of_points_in_a_plane():
    random = np.random.default_rng(2)
    plane = random.normal(size=(50, 2)) * [5, 1]
    vectors = plane @ np.linalg.qr(random.normal(size=(30, 2)))[0].T + 7
    figure = figures.figure({"vectors": vectors, "header": [], "metadata": [], "images": []})
    drawn = np.stack([figure["x"], figure["y"]], axis=1)
    assert np.allclose(*(np.linalg.norm(each - each[0], axis=1) for each in (drawn, plane)))
    assert figure["x"].std() > figure["y"].std()


@pytest.mark.parametrize("values", [[1, 1 + 2e-16], [1e300, 1e300], [0, 5e-324], [-1e308, 1e308]])
def test_values_however_close_or_far_fall_in_bins_that_have_a_width(shared_dashboard, values):
    td, api = shared_dashboard.td, shared_dashboard.api
    td.extend(f"rows {values}", [*values, math.nan])
    td.accumulate(f"fold {values}", [*values, math.nan], op="max")
    for figure in (
        api("histogram", name=f"rows {values}")["figure"],
        api("rows", name=f"fold {values}")["histogram"],
    ):
        assert (sum(figure["heights"]), figure["nonfinite"]) == (2, 1)
        assert (np.diff(figure["edges"]) > 0).all()


@pytest.mark.parametrize(
    ("low", "high", "heights"),
    [
        (7, 8, [1]),
        (-1, 2, [1] * 3),
        (0, 252, [7] * 36),
        (5, 4005, [100] * 40),
        (0, 8000, [200] * 40),
    ],
)
def test_even_integers_have_even_bars(shared_dashboard, low, high, heights):
    shared_dashboard.td.extend(f"to {high}", np.arange(low, high))
    figure = shared_dashboard.api("histogram", name=f"to {high}")["figure"]
    assert figure["heights"] == heights
    assert np.histogram(np.arange(low, high), figure["edges"])[0].tolist() == heights


def test_an_accumulator_is_as_large_as_its_value(shared_dashboard):
    shared_dashboard.td.accumulate("spread", np.ones(19 << 18, np.float32), op="var")
    assert shared_dashboard.td.info("spread")["bytes"] > 64 << 20
    page = shared_dashboard.api("rows", name="spread")
    assert (page["note"], page["histogram"]["size"]) == ("", 19 << 18)
    shared_dashboard.td.delete("spread")


@pytest.mark.parametrize("moment", range(1, 6))
@pytest.mark.parametrize("refill", [0, 3])
def test_a_page_is_of_one_instant_whenever_a_consumer_comes(
    shared_dashboard, monkeypatch, moment, refill
):
    other = shared_dashboard.td

    def fill(name, count):
        for _ in range(count):
            if name == "fold":
                other.accumulate(name, [float(count)] * 2, op="mean")
            else:
                other.append(name, [count] * 2)

    def interrupted(method):
        def call(client, name, *arguments, **options):
            result = method(client, name, *arguments, **options)
            calls.append(name)
            if len(calls) == moment:
                (other.take if name == "fold" else other.drain)(name)
                fill(name, refill)
            return result

        return call

    for method in ("info", "pin", "values", "tail"):
        monkeypatch.setattr(tensord.Client, method, interrupted(getattr(tensord.Client, method)))
    for name in ("fold", "queue"):
        other.delete(name)
        fill(name, 2)
        calls = []
        page = buffers.rows(other, QueryParams({"name": name}))
        size = page["info"]["size"]
        if size:
            assert page["rows"] == [[f"[{size}, {size}]"]] * (1 if name == "fold" else size)
            assert page["drawn"]["figure"]["heights"] == [size, size]
        else:
            assert (page["rows"], page["note"], "drawn" in page) == ([], "It is empty.", False)
