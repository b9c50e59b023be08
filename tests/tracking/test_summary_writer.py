"""`SummaryWriter`, beside PyTorch's."""

import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from tensord import SummaryWriter


@pytest.fixture
def td(daemon, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TENSORD_ADDRESS", daemon.address)
    with tensord.connect() as client:
        yield client


@pytest.mark.heavy
def test_a_script_runs_the_same_on_both_writers(td):
    script = Path(__file__).with_name("both_writers.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_each_kind_under_a_tag_keeps_its_key_in_a_later_writer(td):
    calls = [
        lambda writer: writer.add_text("x", "words"),
        lambda writer: writer.add_scalar("x", 1),
        lambda writer: writer.add_histogram("x", [1]),
        lambda writer: writer.add_tensor("x", np.ones(2)),
        lambda writer: writer.add_tensor("x", np.ones((2, 2))),
    ]
    for order in calls, calls[::-1]:
        with SummaryWriter("r", on_error="raise") as writer:
            for call in order:
                call(writer)
    keys = ["x", "x/histogram", "x/scalar", "x/tensor", "x/tensor-2"]
    assert [(info["name"], info["size"]) for info in td.list()] == [(f"r/{k}", 2) for k in keys]


def test_a_changed_setting_starts_a_sub_run(td):
    with SummaryWriter("s") as writer:
        writer.add_hparams({"width": 1, "shape": (1, 2), "clip": np.nan}, {"score": 1})
        for width in 2, 3, 2:
            writer.add_hparams({"width": width}, {"score": width})
    with SummaryWriter("s") as writer:
        writer.add_hparams({"seed": 0, "shape": (1, 2), "clip": np.nan}, {"score": 1})
        writer.add_hparams({"width": 4}, {"score": 4})
        writer.add_hparams({"width": 5}, {"score": 5}, name="named")
    found = {
        run["name"]: (run["attrs"]["width"], td[f"{run['name']}/score"]["value"].tolist())
        for run in td.runs()
    }
    assert found == {
        "s": (1, [1, 1]),
        "s/hparams-2": (2, [2, 2]),
        "s/hparams-3": (3, [3]),
        "s/hparams-4": (4, [4]),
        "s/named": (5, [5]),
    }


def test_a_writer_holds_its_run_while_it_is_open(td):
    writer = SummaryWriter("r")
    for _ in range(2):
        writer.add_scalar("loss", 1)
        assert td.runs()[0]["status"] == "running"
        writer.close()
        assert td.runs()[0]["status"] == "finished"
    with pytest.raises(ZeroDivisionError), SummaryWriter("r") as writer:
        writer.add_scalar("loss", 1 / 0)
    assert (td.runs()[0]["status"], td.runs()[0]["attrs"]) == ("failed", {})


def test_tensorboardxs_keywords(td):
    with SummaryWriter(logdir="x", comet_config={"disabled": True}, on_error="raise") as writer:
        writer.add_scalar("s", 1, display_name="S", summary_description="one")
        writer.add_video("v", np.ones((1, 2, 4, 4, 3)), dataformats="NTHWC")
        writer.add_images("i", [np.ones((4, 4, 3))] * 2, dataformats="HWC")
    with SummaryWriter("silent", write_to_disk=False) as silent:
        silent.add_scalar("s", 1, 0)
        silent.add_hparams({"a": 1}, {"b": 1})
    assert (writer.logdir, os.path.exists("silent")) == ("x", False)
    assert [(run["name"], list(run["metrics"])) for run in td.runs()] == [("x", ["i", "s", "v"])]


def test_a_writer_pickles_and_lets_go_when_it_is_forgotten(td, wire):
    before = wire.call("stats")["connections"]
    writer = SummaryWriter("r")
    with pickle.loads(pickle.dumps(writer)) as copy:
        copy.add_scalar("loss", 1, 0)
    writer.add_scalar("loss", 1, 1)
    del writer, copy
    gc.collect()
    SummaryWriter("next").close()
    wait_until(lambda: wire.call("stats")["connections"] == before)
    assert td["r/loss"]["step"].tolist() == [0, 1]
