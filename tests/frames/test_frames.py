"""`runs(...).to_pandas()` and `history`."""

import pickle
import sys

import numpy as np
import pytest

import tensord


@pytest.fixture
def td(td):
    for lr in 0.1, 0.2:
        for seed in 0, 1:
            name = f"sweep/{lr}-{seed}"
            td.set_run(name, {"lr": lr, "seed": seed, "net": {"widths": [8, 4]}})
            for step, loss in enumerate([3, lr + seed, 2]):
                td.log(name, {"loss": loss, "lr": np.float32([0.5])}, step=step)
    td.log(name, {"note": "done", "picture": np.zeros((2, 2))})
    td.set_run(name, {"id": 2**60 + 1, "step": "big"})
    return td


def test_runs_stay_a_list(td):
    runs = td.runs(where="seed=1", order="-min(loss)")
    assert isinstance(runs, list) and runs == [*runs] == pickle.loads(pickle.dumps(runs))
    assert [run["name"] for run in runs] == ["sweep/0.2-1", "sweep/0.1-1"]


def test_a_row_for_each_run(td):
    frame = td.runs().to_pandas("min_mean")
    attrs = ["status", "lr", "seed", "net/widths", "id", "step"]
    assert list(frame) == [*attrs, "loss", "lr (metric)", "note", "picture"]
    assert frame.groupby(["lr", "net/widths"])["loss"].mean().tolist() == pytest.approx([0.6, 0.7])
    assert frame.loc["sweep/0.2-1", "id"] == 2**60 + 1
    assert td.runs().to_pandas("min_step")["loss"].tolist() == [1] * 4
    picked = td.runs(columns="seed,max(loss)", limit=1).to_pandas()
    assert picked.to_dict("index") == {"sweep/0.1-0": {"seed": 0, "max(loss)": 3}}
    assert td.runs("none").to_pandas().empty
    with pytest.raises(tensord.InvalidError, match="last_mean"):
        td.runs().to_pandas("best")


def test_history_is_tidy(td):
    frame = td.history("sweep/*", attrs=["lr", "step"])
    fixed = ["run", "key", "step", "time", "worker", "value"]
    assert list(frame) == [*fixed, "text", "lr", "step (attr)"]
    assert frame["value"].dtype == "float64"
    assert frame["key"].value_counts().to_dict() == {"loss": 12, "lr": 12, "note": 1}
    assert frame["text"].dropna().tolist() == ["done"]
    spread = td.history("*", "loss", "lr").groupby(["lr", "step"])["value"].agg(["mean", "std"])
    assert spread.loc[0.1, 1].tolist() == pytest.approx([0.6, 0.5**0.5])
    assert set(td.history("*", where="seed=0 lr>0.1")["run"]) == {"sweep/0.2-0"}
    nothing = td.history("*", ["missing"], ["lr"])
    assert list(nothing) == [*fixed, "lr"] and nothing.empty
    with pytest.raises(tensord.InvalidError, match="picture"):
        td.history("*", "picture")


def test_a_missing_pandas_is_named(td, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[pandas\]"):
        td.history("*")
