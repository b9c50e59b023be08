"""TensorBoard directories and log files as sources."""

import os

import pytest

import tensord
from support.sync import rows_of


@pytest.mark.parametrize(
    ("name", "start", "rest"),
    [
        ("fit.csv", "step,loss\n0,0.5\n1,0.2", "5\n2,0.125"),
        (
            "fit.jsonl",
            '{"step": 0, "loss": 0.5}\n{"step": 1, "lo',
            'ss": 0.25}\n{"step": 2, "loss": 0.125}',
        ),
    ],
)
def test_a_line_comes_once_it_is_whole(home, folder, name, start, rest):
    log = folder / name
    log.write_text(start)
    assert home.sync(log) == {str(log): 1}
    log.write_text(start + rest)
    os.utime(log, (0, 0))  # so its writer is taken to have ended
    assert home.sync(log) == {str(log): 2}
    assert home.sync(log) == {}
    assert rows_of(home, "fit/loss") == [(0, 0, 0.5), (1, 0, 0.25), (2, 0, 0.125)]


def test_a_log_that_is_written_afresh_replaces_its_own_rows(home, folder):
    log = folder / "progress.csv"
    home.call("log", "fit", {"loss": 9}, step=9, time=1)
    for text in ["step,loss\n", "step,loss\n0,1\n1,1\n", "step,loss\n0,2\n1,1\n2,2\n"]:
        log.write_text(text)
        home.sync(log, run="fit")
    assert rows_of(home, "fit/loss") == [(9, 0, 9), (0, 0, 2), (1, 0, 1), (2, 0, 2)]


def test_a_tensorboard_directory_grows(home, folder, start_daemon):
    with tensord.connect(start_daemon().address) as script:
        for step in range(4):
            script.call("log", "fit", {"loss": step}, step=step)
        script.export("*", f"{folder}/logs/")
    [events] = (folder / "logs").rglob("*tfevents*")
    whole = events.read_bytes()
    events.write_bytes(whole[:-9])
    assert list(home.sync(folder / "logs").values()) == [3]
    events.write_bytes(whole)
    assert list(home.sync(folder / "logs").values()) == [1]
    [run] = home.runs()
    assert rows_of(home, f"{run['name']}/loss") == [(step, 0, step) for step in range(4)]
