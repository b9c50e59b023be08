"""TensorBoard directories and log files as sources."""

import json
import os

import pytest

import tensord
from support.sync import rows_of


def test_a_line_comes_once_it_is_whole(home, folder):
    log = folder / "fit.csv"
    log.write_text("step,loss\n0,0.5\n1,0.2")
    assert home.sync(log) == {str(log): 1}
    log.write_text("step,loss\n0,0.5\n1,0.25\n2,0.125")
    os.utime(log, (0, 0))  # so its writer is taken to have ended
    assert home.sync(log) == {str(log): 2}
    assert home.sync(log) == {}
    assert rows_of(home, "fit/loss") == [(0, 0, 0.5), (1, 0, 0.25), (2, 0, 0.125)]


def test_a_log_that_is_written_afresh_replaces_its_own_rows(home, folder):
    log = folder / "progress.jsonl"
    home.call("log", "fit", {"loss": 9}, step=9, time=1)
    for losses in [[], [1, 1], [2, 1, 2]]:
        lines = [json.dumps({"step": step, "loss": loss}) for step, loss in enumerate(losses)]
        log.write_text("\n".join([*lines, '{"step": 7, "lo']))
        home.sync(log, run="fit")
    assert rows_of(home, "fit/loss") == [(9, 0, 9), (0, 0, 2), (1, 0, 1), (2, 0, 2)]


@pytest.mark.filterwarnings("ignore:.*skipped lines")
def test_a_log_is_read_with_the_options_of_import(home, folder):
    log = folder / "fit.npy"
    log.write_text("by hand\nround|loss\n5|0,5\n7|0,25\n9|0,")
    options = {"format": "csv", "header_line": 2, "delimiter": "|", "decimal": ","}
    with pytest.warns(RuntimeWarning, match="--step-column"):
        home.sync(log, **options)
    assert rows_of(home, "fit/loss") == [(0, 0, 0.5), (1, 0, 0.25)]
    home.sync(log, **options, step_column="round")
    assert rows_of(home, "fit/loss") == [(5, 0, 0.5), (7, 0, 0.25)]
    with pytest.raises(tensord.Error, match="are for logs"):
        home.sync(run="fit")


def test_a_folder_of_logs_grows_beside_links_and_pipes(home, folder):
    trial = folder / "results/trial"
    trial.mkdir(parents=True)
    (trial / "latest").symlink_to("gone")
    (trial / "up").symlink_to("..")
    os.mkfifo(trial / "pipe")
    for text in ["0,0.5\n1,0.", "0,0.5\n1,0.25\n2,"]:
        (trial / "metrics.csv").write_text("step,loss\n" + text)
        assert list(home.sync(trial.parent).values()) == [1]
    assert rows_of(home, "results/trial/loss") == [(0, 0, 0.5), (1, 0, 0.25)]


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
