"""A tracker never ends a training, and what is refused takes nothing else with it."""

import os
import signal
import socket
import sys
import threading
import warnings
from contextlib import suppress

import numpy as np
import pytest

import tensord
from tensord import wandb

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True)
def in_a_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def looped():
    values = {}
    values["a"] = values["b"] = values
    return values


BAD = {
    "shape": {"vector": [1, 2, 3]},
    "kind": {"vector": tensord.Image(np.eye(2))},
    "name taken": {"taken": 1},
    "empty key": {"": 1},
    "key that is no text": {"\ud800": 1},
    "object": {"x": object(), "y": object()},
    "object in a list": {"x": [object()]},
    "nested": {"n": {"x": 10**400}},
    "loop": {"x": looped()},
    "too large": {"x": "x" * (2 << 20)},
    "several in a large call": {"vector": [1], "taken": 1, "text": "x" * 100_000, "": 1},
    "here and in the daemon": {"vector": [1], "x": [object()]},
}


@pytest.mark.parametrize("on_error", ["warn", "wait"])
def test_a_bad_key_takes_no_other(start_daemon, on_error):
    with tensord.connect(start_daemon("--max-message", "1M").address) as td:
        td.buffer("r/taken")
        td.log("r", {"vector": [1, 2]})
        with pytest.warns(RuntimeWarning), td.run("r", on_error=on_error) as run:
            for count, (label, bad) in enumerate(BAD.items(), 1):
                run.log({"before": 1, **bad, "after": 2})
                run.flush()
                found = len(run["before"]), len(run["after"]), run.dropped
                assert found == (count, count, count), label


def test_a_large_call_counts_apart_from_those_before_it(daemon):
    with tensord.connect(daemon.address) as td:
        td.log("r", {"a": [1, 2], "b": [1, 2]})
        with pytest.warns(RuntimeWarning), td.run("r", on_error="warn") as run:
            for _ in range(3):
                run.log({"a": [1]})
                run.log({"a": np.zeros(10_000), "b": np.zeros(10_000)})
                run.log({"a": [1, 2], "text": "x" * 100_000})
        assert run.dropped == 6


def test_a_bad_attr_takes_neither_the_others_nor_the_resume(daemon):
    with tensord.connect(daemon.address) as td:
        for step in range(5):
            td.log("r", {"loss": 1}, step=step)
        attrs = {"huge": [0.5] * 20_000, "lr": 0.1}
        with pytest.warns(RuntimeWarning, match="max_attrs"):
            run = td.run("r", attrs=attrs, resume_step=2, on_error="warn")
        assert (run.attrs, len(run["loss"])) == ({"lr": 0.1}, 2)
        run.set_attrs({"large": [0.5] * 7000, "larger": [0.5] * 7001, "seed": 1})
        assert set(run.attrs) == {"lr", "large", "seed"}


def test_the_writer_loses_nothing_to_a_restart(start_daemon):
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address) as td:
        with tensord.SummaryWriter("r", client=td) as writer:
            writer.add_scalar("loss", 1, 0)
            daemon.kill()
            starter = threading.Thread(target=daemon.start)
            starter.start()
            writer.add_text("large", "x" * 100_000)
            for step in range(1, 100_000):
                writer.add_scalar("loss", 1.0, step)
            starter.join()
        assert (len(td["r/loss"]), len(td["r/large"])) == (100_000, 1)


def test_the_writer_waits_once_for_a_lost_daemon_and_then_finds_it_again(start_daemon):
    daemon = start_daemon(persist=True)
    td = tensord.connect(daemon.address, retry=0.3)
    writer = tensord.SummaryWriter("r", client=td)
    strict = tensord.SummaryWriter("strict", client=td, on_error="raise")
    daemon.kill()
    with pytest.warns(RuntimeWarning, match="goes on"):
        for step in range(2000):  # to wait at each would pass the limit on a test's time
            writer.add_scalar("loss", 1, step)
            writer.add_text("large", "x" * 100_000, step)
            writer.add_hparams({"lr": step}, {"score": 1})
            writer.flush()
    with pytest.raises(tensord.ConnectionError):
        strict.add_text("large", "x" * 100_000)
    daemon.start()
    writer.add_scalar("back", 1)
    writer.close()
    strict.close()
    assert len(td["r/back"]) == 1
    td.close()


def test_the_writer_goes_on_with_no_daemon_at_all(folder, monkeypatch):
    monkeypatch.setenv("TENSORD_ADDRESS", str(folder / "nobody"))
    with pytest.warns(RuntimeWarning, match="no daemon"), tensord.SummaryWriter() as writer:
        writer.add_scalar("loss", 1)
        writer.add_image("i", np.zeros((1, 2, 2)))
    with pytest.raises(tensord.ConnectionError):
        tensord.SummaryWriter(on_error="raise")


def test_the_writer_goes_on_with_a_full_daemon(start_daemon):
    with tensord.connect(start_daemon("--max-memory", "16M").address) as td:
        writer = tensord.SummaryWriter("r", client=td)
        with pytest.warns(RuntimeWarning, match="memory"), writer:
            for step in range(40):
                writer.add_tensor("t", np.zeros(1 << 16), step)
        assert 0 < len(td["r/t"]) < 40


def test_the_writer_starts_the_default_daemon_again(monkeypatch):
    monkeypatch.delenv("TENSORD_ADDRESS", raising=False)
    monkeypatch.delenv("TENSORD_AUTOSTART")
    with tensord.connect() as td:
        try:
            with tensord.SummaryWriter("r") as writer:
                writer.add_scalar("loss", 1, 0)
                writer.flush()
                with socket.socket(socket.AF_UNIX) as probe:
                    probe.connect(td.address)
                    peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4)
                    os.kill(int.from_bytes(peer, sys.byteorder), signal.SIGKILL)
                    with suppress(ConnectionResetError):
                        probe.recv(1)
                writer.add_scalar("loss", 1, 1)
            assert td["r/loss"]["step"].tolist() == [0, 1]
        finally:
            td.shutdown()


def test_the_writer_goes_on_with_a_full_disk(start_daemon):
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address, retry=0) as td:
        td.append("filler", np.ones(1 << 20))
        writer = tensord.SummaryWriter("r", client=td)
        daemon.command += ["--max-disk", "8M"]
        daemon.restart()
        with pytest.warns(RuntimeWarning, match="goes on"):
            for step in range(300):  # the ring holds about 100
                writer.add_text("t", "x" * 10_000, step)
            for step in range(300):  # to wait at each would pass the limit on a test's time
                writer.add_text("large", "x" * 100_000, step)
                writer.add_hparams({"lr": step}, {"score": 1})
                writer.flush()
            writer.close()
        assert td.get_run("r").info["status"] == "finished"
        daemon.kill()  # a stop would fail, for what is in the ring
        with warnings.catch_warnings(action="ignore"):
            td.close()


def test_wandb_waits_once_for_a_lost_daemon(start_daemon):
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address, retry=0.1) as td:
        daemon.kill()
        with pytest.warns(RuntimeWarning, match="is away") as told:
            run = wandb.init(name="n", client=td, system=False)
        # A wait that runs out says so, and the one for the name is not told of.
        assert not any("did not come back" in str(each.message) for each in told)
        daemon.start()
        run.log({"loss": 1})
        run.finish()
        assert [each["status"] for each in td.runs("uncategorized/n-*")] == ["finished"]
