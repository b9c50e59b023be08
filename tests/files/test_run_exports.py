"""What an export keeps of runs, beside their rows."""

import pandas as pd
import pytest

import tensord

RUNS = {
    "s/a": {"lr": 0.1, "net": {"depth": 3}, "step": "=fast", "seed": 1, "wide": True},
    "s/b": {"lr": 1, "seed": "random"},
    "s/failed": {"lr": 0.5, "net": {"depth": 9}},
}
READERS = {
    "csv": pd.read_csv,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
}


@pytest.fixture(autouse=True)
def sweep(td):
    for run, attrs in RUNS.items():
        td.set_run(run, attrs)
    td.log("s/a", {"loss": 0.5}, step=3)
    td.log("s/b", {"loss": 0.25}, step=4)


def again(td, path, **options):
    for run in td.runs():
        td.delete_run(run["name"])
    td.import_file(path, **options)
    return {run["name"]: run["attrs"] for run in td.runs()}


@pytest.mark.parametrize("file", ["f.parquet", "f.npz", "f.safetensors", "f/", "f.csv", "f.jsonl"])
def test_a_run_with_no_metrics_is_kept(td, folder, file):
    expected = {run: {} for run in RUNS} if file in ("f.csv", "f.jsonl") else RUNS
    assert td.export("s/*", f"{folder}/{file}") == {"s/a/loss": 1, "s/b/loss": 1}
    assert again(td, folder / file) == expected
    assert td.values("s/b/loss")["step"].tolist() == [4]
    assert td.export("s/failed", f"{folder}/only-{file}") == {}
    assert again(td, folder / f"only-{file}", run="r") == {"r": expected["s/failed"]}


@pytest.mark.parametrize("suffix", READERS)
def test_attrs_as_columns(td, folder, plain, suffix):
    td.export("s/*", path := folder / f"f.{suffix}", attrs="lr,net/*")
    frame = READERS[suffix](path)
    assert list(frame)[6:] == ["lr", "net/depth"]
    assert plain(frame[["run", "step", "value", "lr", "net/depth"]].to_numpy()) == [
        ["s/a", 3, 0.5, 0.1, 3],
        ["s/b", 4, 0.25, 1, "NaN"],
        ["s/failed", "NaN", "NaN", 0.5, 9],
    ]
    td.export("s/*", path, attrs=["*"])
    assert "step (attr)" in READERS[suffix](path)
    flat = {"lr": 0.1, "net/depth": 3, "step": "=fast", "seed": "1", "wide": True}
    assert again(td, path)["s/a"] == (RUNS["s/a"] if suffix == "parquet" else flat)


def test_attrs_that_cannot_be_columns_are_refused(td, folder):
    td.extend("plain", [1])
    for pattern, file, attrs, says in [
        ("s/*", "f.csv", "rate", "no run has the attr 'rate'"),
        ("s/*", "f.npz", "lr", "only in CSV"),
        ("plain", "f.csv", "lr", "metrics alone"),
        ("s/failed", "f.npy", (), "only runs with no metrics"),
    ]:
        with pytest.raises(tensord.Error, match=says):
            td.export(pattern, folder / file, attrs=attrs)
