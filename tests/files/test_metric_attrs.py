"""A metric's run and key are its own, whatever its attrs say."""

import pytest

from tensord._files import manifest

LABELS = [{"run": "baseline"}, {"key": "acc"}, {"run": None, "key": None}, {"run": 3, "key": [1]}]


@pytest.fixture(params=LABELS, ids=str)
def attrs(request, td):
    td.log("a/b", {"eval/loss": 1.0, "acc": 0.5})
    return td.set_attrs("a/b/eval/loss", request.param)


@pytest.mark.parametrize("suffix", ["npz", "safetensors", "parquet", "csv", "jsonl"])
def test_an_export_keeps_a_metric_where_it_is(td, folder, attrs, suffix):
    path = folder / f"out.{suffix}"
    assert sorted(td.export("a/b", path)) == ["a/b/acc", "a/b/eval/loss"]
    td.delete_run("a/b")
    td.import_file(path)
    [run] = td.runs()
    last = {key: metric["last"] for key, metric in run["metrics"].items()}
    assert (run["name"], last) == ("a/b", {"acc": 0.5, "eval/loss": 1.0})
    if suffix in ("npz", "safetensors"):
        assert td["a/b/eval/loss"].attrs == attrs


def test_an_import_under_another_name_keeps_only_the_attrs_that_were_changed(td, folder):
    td.log("r", {"loss": 1.0, "acc": 0.5})
    td.set_attrs("r/loss", {"run": "baseline"})
    td.export("r", folder / "out.npz")
    td.import_file(folder / "out.npz", run="copy")
    assert td["copy/loss"].attrs == {"run": "baseline", "key": "loss"}
    assert td["copy/acc"].attrs == {"run": "copy", "key": "acc"}


def test_event_files_keep_a_metric_where_it_is(td, folder, attrs):
    td.export("a/b", folder / "events", format="tensorboard")
    td.delete_run("a/b")
    td.import_file(folder / "events")
    assert [info["name"] for info in td.list()] == ["a/b/acc", "a/b/eval/loss"]
    assert td["a/b/eval/loss"].attrs == attrs


@pytest.mark.parametrize("changed", [{}, {"run": "a"}, {"run": "x"}, {"key": "x"}])
def test_a_description_with_only_attrs_is_read_by_the_name(changed):
    entry = {"name": "a/b/c/d", "attrs": {"run": "a/b", "key": "c/d", **changed}}
    assert manifest.run_and_key(entry) == ("a/b", "c/d")
