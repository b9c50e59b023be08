"""Each trainer takes long to import, so one process runs all of its checks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tensord

pytestmark = pytest.mark.heavy
QUIET = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}


def train(script, start_daemon, folder):
    daemon, doomed = start_daemon(), start_daemon()
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name(script), doomed.address],
        cwd=folder,
        env={**os.environ, **QUIET, "TENSORD_ADDRESS": daemon.address, "HF_HOME": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "run 'lost' goes on" in done.stderr
    return tensord.connect(daemon.address)


def steps(td, name):
    return td.values(name)["step"].tolist()


def test_lightning(start_daemon, folder):
    with train("train_lightning.py", start_daemon, folder) as td:
        assert [run["name"] for run in td.runs()] == ["broken", "fit", "resumed"]
        assert steps(td, "fit/loss") == list(range(8))
        assert td.values("fit/seen")["value"].tolist() == list(range(8))
        assert steps(td, "fit/val") == [3, 7]
        settings = {"lr": 0.1, "net/act": "ReLU", "optimizer": "SGD", "decay": 0.5}
        assert td.run("fit").attrs == {**settings, "status": "finished"}
        assert steps(td, "resumed/loss") == list(range(12))
        assert td.run("broken").attrs["status"] == "failed"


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
        assert td.run("broken").attrs["status"] == "failed"
