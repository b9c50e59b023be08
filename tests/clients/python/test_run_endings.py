"""What a run counts as lost, and what it holds once it has finished."""

import contextlib
import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from tensord import _training

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_dropped_counts_what_a_full_daemon_refused(start_daemon):
    calls = 300_000
    with tensord.connect(start_daemon("--max-memory", "8M").address) as td:
        with td.run("r", on_error="warn") as run:
            for step in range(calls):
                run.log({"loss": 1.0}, step=step)
        assert 0 < run.dropped == calls - len(td["r/loss"])


def test_dropped_counts_each_call_that_lost_anything_once(td):
    td.buffer("r/taken")
    large = b"x" * 100_000
    good = [{"n": 1}, {"n": 1, "text": "a"}, {"n": 1, "large": large}]
    bad = [{"n": 1, "taken": 1}, {"taken": "a"}, {"taken": large}, {"n": 1, "bad": object()}]
    chance, lost = random.Random(4), 0
    with td.run("r", on_error="warn") as run:
        for _ in range(300):
            values = chance.choice(good + bad)
            repeats = chance.choice([1, 1, 8])
            for _ in range(repeats):
                run.log(values)
            lost += repeats * (values in bad)
            if chance.random() < 0.1:
                run.flush()
                assert run.dropped == lost
    assert run.dropped == lost


def test_a_report_of_refusals_has_their_count(td):
    td.buffer("b", shape=[2])
    counts = []
    for write in [lambda: td.append("b", np.ones(3), wait=False)] * 500 + [td.flush]:
        try:
            write()
        except tensord.ShapeError as error:
            assert str(error).startswith("a no-wait write was refused")
            counts.append(error.data["count"])
    assert sum(counts) == 500


def test_dropped_counts_what_no_daemon_came_back_for(start_daemon, monkeypatch):
    monkeypatch.setattr(tensord._dropping, "_WAIT_SECONDS", 0.5)
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address) as td:
        run = td.run("r", on_error="warn")
        run.log({"loss": 1.0})
        run.flush()
        daemon.kill()
        for _ in range(25):
            run.log({"loss": 1.0})
    with tensord.connect(daemon.start().address) as td:
        assert run.dropped == 26 - len(td["r/loss"]) == 25


def leaving_with(name, td, **options):
    with td.run(name, **options) as run:
        run.log({"loss": 1.0})
    return run


def failing(name, td):
    with pytest.raises(ZeroDivisionError), td.run(name, on_error="warn") as run:
        run.log({"loss": 1.0})
        run.log({"loss": 1 / 0})
    return run


def as_a_summary_writer(name, td):
    with contextlib.chdir(Path(td.address).parent), tensord.SummaryWriter(name) as writer:
        writer.add_scalar("loss", 1.0)
    return writer._run


def as_a_trainer(name, td):
    with _training.open_run(None, name) as run:
        run.log({"loss": 1.0})
    return run


ENDINGS = {
    "shared": leaving_with,
    "warn": lambda name, td: leaving_with(name, td, on_error="warn"),
    "own client": lambda name, td: leaving_with(name, tensord.connect()),
    "failed": failing,
    "SummaryWriter": as_a_summary_writer,
    "trainer": as_a_trainer,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_finished_run_holds_nothing_and_can_log_again(td, daemon, wire, monkeypatch, ending):
    monkeypatch.setenv("TENSORD_ADDRESS", daemon.address)
    leaving_with("so that td holds nothing either", td)
    runs = [ENDINGS[ending](f"r{number}", td) for number in range(20)]
    wait_until(lambda: wire.call("stats")["connections"] == 1)
    assert "tensord-ring" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()
    with warnings.catch_warnings(action="error"):
        for run in runs:
            run.log({"loss": 2.0})
            assert run["loss"]["value"].tolist() == [1, 2]


def test_one_run_finishing_loses_nothing_of_another(td):
    steady = td.run("steady")
    with ThreadPoolExecutor(1) as pool:
        logging = pool.submit(lambda: [steady.log({"n": n}) for n in range(100_000)])
        while not logging.done():
            leaving_with("brief", td)
        logging.result()
    assert steady["n"]["value"].tolist() == list(range(100_000))


def test_opening_a_run_that_exists_changes_nothing(td):
    updated = td.run("r", attrs={"a": 1}).info["updated"]
    assert (td.run("r").info["updated"], td.run("r").attrs) == (updated, {"a": 1})


def test_runs_and_list_page_within_a_small_max_message(start_daemon):
    with tensord.connect(start_daemon("--max-message", "16K").address) as td:
        for number in range(300):
            td.log(f"run{number}", {"loss": 1})
        assert (len(td.runs()), len(td.list()), len(td.list(limit=200))) == (300, 300, 200)
