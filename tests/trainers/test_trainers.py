"""Each trainer takes long to import, so one process runs all of its checks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tensord

pytestmark = pytest.mark.heavy
CUT_SHORT = "the training did not reach its end"
QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}


def train(script, start_daemon, folder):
    daemon, doomed = start_daemon(), start_daemon()
    homes = {"HF_HOME": str(folder), "KERAS_HOME": str(folder), "KERAS_BACKEND": "torch"}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name(script), doomed.address],
        cwd=folder,
        env={**os.environ, **QUIET, **homes, "TENSORD_ADDRESS": daemon.address},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "run 'lost' goes on" in done.stderr
    return tensord.connect(daemon.address)


def steps(td, name):
    return td.values(name)["step"].tolist()


def curves(td, run):
    metrics = {key: td.values(f"{run}/{key}", plain=True) for key in td.run(run).info["metrics"]}
    return {key: (rows["step"], rows["value"]) for key, rows in metrics.items()}


def ending(td, run):
    info = td.run(run).info
    assert info["attrs"]["status"] == info["status"]
    return info["status"], info["error"] and info["error"]["message"]


def test_lightning(start_daemon, folder):
    with train("train_lightning.py", start_daemon, folder) as td:
        assert not td.runs("other rank")
        assert steps(td, "fit/loss") == list(range(8))
        assert td.values("fit/seen")["value"].tolist() == list(range(8))
        assert steps(td, "fit/val") == [3, 7]
        settings = {"lr": 0.1, "net/act": "ReLU", "optimizer": "SGD", "decay": 0.5}
        assert td.run("fit").attrs == {**settings, "status": "finished"}
        assert steps(td, "resumed/loss") == list(range(12))
        assert ending(td, "broken") == ("failed", "division by zero")

        resumed = td.runs("parts/*")
        assert len(resumed) == 10
        for run in resumed:
            assert curves(td, run["name"]) == curves(td, "whole/" + run["name"].split("/")[1])
            assert (run["status"], len(run["resumes"])) == ("finished", 1)
        assert steps(td, "whole/batches/by hand") == list(range(1000, 13000, 1000))

        for package in "lightning.pytorch", "pytorch_lightning":
            assert (steps(td, f"{package}/loss"), td.run(package).attrs["width"]) == ([0, 1], 3)
            files = sorted(path.name for path in folder.glob(f"{package}/*/*"))
            assert files == ["config.yaml", "fit-profile.txt"]
            assert any(folder.glob(f"root/{package}/checkpoints/*.ckpt"))


def test_huggingface(start_daemon, folder):
    with train("train_huggingface.py", start_daemon, folder) as td:
        assert [run["name"] for run in td.runs()] == ["broken", "fit", "resumed"]
        assert steps(td, "fit/loss") == [1, 2, 3, 4]
        assert steps(td, "fit/eval_loss") == [2, 4]
        td.import_file(folder / "fit/checkpoint-4/trainer_state.json", run="state")
        assert td.values("fit/loss")["value"].tolist() == td.values("state/loss")["value"].tolist()
        attrs = td.run("fit").attrs
        assert (attrs["status"], attrs["learning_rate"], attrs["model/n_embd"]) == (
            "finished",
            0.01,
            8,
        )
        assert "secret" not in str(attrs)
        assert steps(td, "resumed/loss") == [1, 2, 3, 4, 5, 6]
        assert ending(td, "broken") == ("failed", CUT_SHORT)


def test_keras(start_daemon, folder):
    with train("train_keras.py", start_daemon, folder) as td:
        history = json.loads((folder / "history.json").read_text())
        assert curves(td, "fit") == {
            "learning_rate": ([0, 1], [0.125, 0.125]),
            **{key: ([0, 1], values) for key, values in history.items()},
        }
        attrs = td.run("fit").attrs
        assert (attrs["epochs"], attrs["optimizer/learning_rate"]) == (2, 0.125)
        assert (attrs["device"], attrs["dtype"]) == ("cpu", "torch.bfloat16")
        assert ending(td, "fit") == ending(td, "resumed") == ("finished", None)
        assert steps(td, "resumed/loss") == [0, 1, 2, 3]
        assert [resume["step"] for resume in td.run("resumed").info["resumes"]] == [1]
        assert ending(td, "broken") == ("failed", CUT_SHORT)
