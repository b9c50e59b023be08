"""`from tensord import wandb`. The steps that are expected here are those of W&B 0.32."""

import copy
import math
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensord
from tensord import _dropping, wandb


@pytest.fixture
def td(daemon, folder, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TENSORD_ADDRESS", daemon.address)
    monkeypatch.chdir(folder)
    _dropping.warn_once.cache_clear()
    with tensord.connect() as client:
        yield client
        wandb.finish()


def init(**keywords):
    return wandb.init(**{"project": "p", "name": "r", "system": False, **keywords})


def curve(td, name):
    rows = td.values(name, plain=True)
    return list(zip(rows["step"], rows["value"], strict=True))


def test_a_script_runs_with_only_its_import_changed(td):
    script = Path(__file__).with_name("wandb_script.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"wandb\.(\w+) does nothing", done.stderr) == [
        *("login", "plot", "save", "Artifact", "log_artifact", "alert")
    ]
    (run,) = td.runs()
    assert (run["name"], run["status"]) == ("mnist/baseline", "finished")
    assert len(run["attrs"].pop("wandb/id")) == 8
    assert run["attrs"] == {
        **{"lr": 0.5, "epochs": 3, "momentum": 0.9, "net": {"widths": [8, 4]}},
        **{"tags": ["small"], "group": "sgd", "summary/best_acc": math.sin(2)},
    }
    steps = [0, 1, 3, 4, 6, 7]
    assert curve(td, "mnist/baseline/train/loss") == [(at, 0.5**n) for n, at in enumerate(steps)]
    assert curve(td, "mnist/baseline/lr") == [(at, 0.5) for at in steps]
    assert curve(td, "mnist/baseline/epoch") == [(at, at // 3) for at in range(9)]
    assert td.info("mnist/baseline/val/acc")["attrs"]["x"] == "epoch"
    counts = {key: metric["count"] for key, metric in run["metrics"].items()}
    media = {"examples": 3, "weights": 3, "predictions": 1, "film": 1, "scores": 1}
    assert media.items() <= counts.items() and "system/cpu_percent" in counts


def test_one_counter_serves_every_key(td):
    run = init()
    for values, options, step in [
        ({"a": 1}, {}, 1),
        ({"b": 2}, {"commit": False}, 1),
        ({"a": 3}, {}, 2),
        ({"b": 4}, {"step": 5}, 5),
        ({"a": 5}, {}, 6),
        ({"c": 6}, {"step": 3}, 6),
        ({"a": 7}, {"step": 8, "commit": True}, 9),
        ({}, {}, 10),
        ({"b": np.array([8])}, {"step": np.int64(20)}, 20),
    ]:
        wandb.log(values, **options)
        assert run.step == step
    run.finish()
    assert curve(td, "p/r/a") == [(0, 1), (1, 3), (5, 5), (8, 7)]
    assert curve(td, "p/r/b") == [(1, 2), (5, 4), (20, 8)]
    assert curve(td, "p/r/c") == [(3, 6)]


def test_each_init_is_a_new_run(td, monkeypatch):
    names = [init().name, init().name, init(name=None).name]
    assert names[:2] == ["r", "r-2"] and re.fullmatch("[a-z]+-[a-z]+", names[2])
    beside = init(name="beside", reinit="create_new")
    assert init(reinit="return_previous") is wandb.run is not beside
    running = {run["name"] for run in td.runs() if run["status"] == "running"}
    assert running == {"p/beside", f"p/{names[2]}"}
    beside.finish()
    monkeypatch.setenv("WANDB_PROJECT", "other")
    monkeypatch.setenv("WANDB_TAGS", "a,b")
    init(project=None).tags += ("c",)
    assert td.run("other/r").attrs["tags"] == ["a", "b", "c"]


def test_endings(td):
    with pytest.raises(KeyError), init(name="raised"):
        raise KeyError
    init(name="code").finish(exit_code=2)
    assert [run["status"] for run in td.runs()] == ["failed", "failed"]
    assert td.run("p/raised").info["error"]["type"] == "KeyError"
    with pytest.raises(wandb.Error, match="init"):
        wandb.log({"a": 1})


def test_resuming_by_id(td):
    with init(id="x", config={"lr": 1, "net": {"depth": 2}}, tags=["t"], system=True) as run:
        for step in range(4):
            run.log({"loss": step})
        run.summary["note"] = "kept"
    with init(id="x", name=None, resume="must", config={"lr": 2}) as run:
        assert (run.resumed, run.name, run.step, run.tags) == (True, "r", 4, ("t",))
        assert dict(run.config) == {"lr": 2, "net": {"depth": 2}}
        assert dict(run.summary) == {"loss": 3, "note": "kept"}
        run.define_metric("loss", summary="min,mean")
        with pytest.warns(RuntimeWarning, match="resume_from"):
            run.log({"loss": 9, "new": 1}, step=3)
        run.log({"loss": 4})
        assert run.summary["loss"] == {"min": 0, "mean": 2}
    assert curve(td, "p/r/loss") == [(step, step) for step in range(5)]
    assert curve(td, "p/r/new") == [(3, 1)]
    with init(resume_from="x?_step=1") as run:
        run.log({"loss": 7})
    assert curve(td, "p/r/loss") == [(0, 0), (1, 1), (2, 7)]
    assert [resume["step"] for resume in td.run("p/r").info["resumes"]] == [4, 2]
    with pytest.raises(tensord.ExistsError):
        init(id="x", resume="never")
    with pytest.raises(tensord.NotFoundError):
        init(id="y", resume="must")
    assert not init(id="y", resume="allow").resumed


def test_auto_resumes_only_what_broke_off(td):
    init(resume="auto").finish(1)
    assert init(resume="auto").resumed
    assert not init(resume="auto").resumed


def test_define_metric(td):
    run = init()
    run.log({"early": 1})
    epoch = run.define_metric("epoch", hidden=True)
    run.define_metric("*", step_metric=epoch)
    run.define_metric("loose/*", step_metric="epoch", step_sync=False)
    for values in {"epoch": 5}, {"loose/a": 1}, {"a": 1}:
        run.log(values)
    run.finish()
    assert curve(td, "p/r/epoch") == [(1, 5), (3, 5)]
    axes = {info["key"]: info["attrs"].get("x") for info in td.list()}
    assert axes == {"a": "epoch", "early": "epoch", "epoch": None, "loose/a": "epoch"}
    assert td.info("p/r/epoch")["attrs"]["hidden"] is True
    for name, summary in ("a*b", None), ("a", "median"):
        with pytest.raises(tensord.InvalidError):
            run.define_metric(name, summary=summary)


def test_config_and_summary(td, folder):
    (folder / "c.yaml").write_text("a: {desc: text, value: 1}\nb: 2\nsecret: 3")
    run = init(config="c.yaml", config_exclude_keys=["secret"])
    wandb.config = {"b": 3}
    wandb.config.setdefaults({"a": 9, "c": {3}})
    del wandb.config["b"]
    wandb.summary.update({"test": {"acc": 0.5}, "picture": wandb.Image(np.eye(2))})
    for each in copy.deepcopy(run.config), pickle.loads(pickle.dumps(run.config)):
        each.a = 5
    pickle.loads(pickle.dumps(run)).config.d = 4
    assert {**run.config} == {"a": 1, "c": [3]} and not hasattr(run.config, "b")
    run.finish()
    stored = {"a": 1, "c": [3], "d": 4, "summary/test/acc": 0.5, "wandb/id": run.id}
    assert (td.run("p/r").attrs, len(td["p/r/picture"])) == (stored, 1)


def test_disabled_stores_nothing(td):
    with init(mode="disabled", config={"a": 1}) as run:
        wandb.define_metric("a", summary="max")
        wandb.log({"a": wandb.config.a})
    assert (run.summary["a"], td.runs()) == ({"max": 1}, [])


def test_trouble_ends_no_training(td, daemon):
    with pytest.warns(RuntimeWarning), init() as run:
        run.log({"bad": object(), "good": 1})
    assert curve(td, "p/r/good") == [(0, 1)]
    with pytest.raises(tensord.DTypeError), init(on_error="raise") as run:
        run.log({"bad": object()})
    daemon.stop()
    lost = tensord.Client(daemon.address, retry=0)
    with pytest.warns(RuntimeWarning, match="goes on"), init(client=lost, system=True) as run:
        run.define_metric("a", summary="max")
        run.config.lr = run.summary["best"] = 1
        run.log({"a": 1})
