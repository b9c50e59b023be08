"""What today's Python client does in place of the features that a released daemon lacks."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensord
from support.daemon import Daemon
from support.places import BIN
from tensord._web.changes import Changes

pytestmark = [pytest.mark.unsanitized, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.fixture
def td(release, folder):
    daemon = Daemon(folder)
    daemon.command[0] = release.build / "bin/tensord"
    try:
        with tensord.connect(daemon.start().address) as client:
            yield client
    finally:
        daemon.stop()


@pytest.mark.parametrize("wait", [True, False])
def test_handles_make_their_buffers_again(td, wait):
    ring = td.buffer("ring", dtype="float32", max_rows=5)
    total = td.accumulator("total", "max", dtype="int8", attrs={"k": 1})
    for write in (
        lambda: ring.append(np.float64(1), wait=wait),
        lambda: ring.extend([1], wait=wait),
    ):
        td.delete("ring")
        td.delete("total")
        for _ in range(8):
            write()
            total.add(3, wait=wait)
        td.flush()
        assert (len(ring), ring.total, ring.dtype) == (5, 8, np.float32)
        assert (total.count, total.dtype, total.attrs) == (8, np.int8, {"k": 1})


def test_latest_sees_a_buffer_made_anew(td):
    weights = td.buffer("weights", max_rows=1)
    weights.extend(np.arange(10))
    seen, _ = weights.latest()
    td.delete("weights")
    td.extend("weights", [4, 5])
    assert weights.latest(after=seen) == (1, 5)


def test_each_refusal_is_counted(td):
    td.buffer("r/taken")
    with td.run("r", on_error="warn") as run:
        for _ in range(500):
            run.log({"taken": 1})
            run.log({"free": 1})
    assert (run.dropped, len(run["free"])) == (500, 500)


def test_new_runs_get_names_of_their_own(td):
    with ThreadPoolExecutor(4) as pool:
        names = set(pool.map(lambda _: td.run("r", mode="new").name, range(4)))
    assert (names, td.list()) == ({"r", "r-2", "r-3", "r-4"}, [])


def test_attrs_do_not_change_what_is_exported(td, folder):
    td.log("a/b", {"c/d": 1, "e": 2})
    td.set_attrs("a/b/c/d", {"run": "a", "key": None})
    assert sorted(td.export("a/b", folder / "out.jsonl")) == ["a/b/c/d", "a/b/e"]
    rows = map(json.loads, (folder / "out.jsonl").read_text().splitlines())
    assert [(row["run"], row["key"]) for row in rows] == [("a/b", "c/d"), ("a/b", "e")]


def test_the_dashboard_is_told_to_ask_about_runs(td, monkeypatch):
    monkeypatch.setattr("tensord._web.changes._PAUSE", 3600)  # Its thread then outlasts the loop.

    async def listen(lines):
        first = json.loads(await anext(lines))
        td.log("r", {"loss": 1})
        return first, json.loads(await anext(lines))

    first, second = asyncio.run(listen(Changes(td).lines()))
    assert (first["reset"], first["poll"], second["names"]) == (True, True, ["r/loss"])


@pytest.mark.parametrize("on_error", ["raise", "warn", "wait"])
def test_media_are_defined_before_they_are_logged(td, on_error):
    with td.run("r", on_error=on_error) as run:
        for size in 1, 2:
            images = [tensord.Image(np.eye(size))] * size
            run.log({"loss": 1, "i": images, "h": tensord.Histogram([1], num_bins=size)})
    assert [len(row["value"]["data"]) for row in run["i"]] == [1, 2]
    assert (run["h"].attrs["display"], len(run["h"]), len(run["loss"])) == ("histogram", 2, 2)


def test_the_dashboard_shows_buffers_without_views_or_counts(td):
    from tensord._web import buffers

    td.extend("b", [1.0, 2.0])
    td.accumulate("a", [1.0, 3.0], op="mean")
    td.log("r", {"note": "text"}, step=7)
    assert buffers.rows(td, {"name": "b"})["rows"] == [["1.0"], ["2.0"]]
    assert buffers.rows(td, {"name": "a"})["rows"] == [["[1, 3]"]]
    assert sum(buffers.histogram(td, {"name": "b"})["figure"]["heights"]) == 2
    assert buffers.row(td, {"name": "r/note"})["step"] == 7


def test_a_chart_has_the_ends_of_its_points(td):
    from starlette.datastructures import QueryParams

    from tensord._web import series

    for step in range(10):
        td.log("r", {"loss": step}, step=step)
    assert series.layouts(td, QueryParams("run=r")) == {"loss": {}}
    (line,) = series.compare(td, QueryParams("run=r&key=loss&points=2"))["series"]
    assert [line[name].tolist() for name in ("x", "end", "mean")] == [[0, 5], [4, 9], [2, 7]]


def test_scalars_are_marked_for_one_chart(td, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with tensord.SummaryWriter("r", client=td) as writer:
        for step in range(2):
            writer.add_scalars("loss", {"train": step}, step)
    assert td["r/loss/train"].attrs["chart"] == "loss"
    assert td["r/loss/train"]["value"].tolist() == [0, 1]


def test_runs_are_shown_by_their_single_values(td):
    from tensord._web import listings

    td.log("r", {"loss": 0.25})
    assert td.runs().to_pandas("min_mean")["loss"].tolist() == [0.25]
    assert td.history("r")["value"].tolist() == [0.25]
    assert listings.runs(td, {})["runs"][0]["metrics"]["loss"]["last"] == 0.25
    assert "restart it" in listings.matching_runs(td, {"where": "loss<1"})["problem"]
    table = subprocess.check_output([BIN / "tensorctl", "-a", td.address, "runs"], text=True)
    assert "0.25" in table
