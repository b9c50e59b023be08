"""Reads that another thread prepares, in a daemon with no disk, while their buffer changes."""

import numpy as np
import pytest

from support.wire import Refused, array, metric_rows, tensor

ROWS = 200_000


@pytest.fixture
def other(daemon):
    with daemon.connect() as connection:
        yield connection


@pytest.mark.parametrize("method", ["delete", "drain"])
def test_rows_that_go_while_windows_are_indexed(wire, other, method):
    rows = {"record": {"e": tensor(np.arange(ROWS) // 5)}}
    for _ in range(3):
        wire.call("extend", "b", rows, create={"episode": "e"})
        wire.send("sample", "b", 4, window=[0, 5])
        other.call(method, "b")
        try:
            windows = array(wire.result()["rows"]["record"]["e"])
        except Refused as refusal:
            assert refusal.code in ("not_found", "range")
        else:
            assert (windows == windows[:, :1]).all()


def test_a_row_that_comes_while_a_summary_is_searched_for(wire, other):
    chance = np.random.default_rng(0)
    for run in "abc":
        rows = metric_rows(chance.permutation(ROWS), chance.random(ROWS), times=1)
        wire.call("log_rows", run, "loss", rows)
        wire.send("runs", pattern=run)
        other.call("log", run, {"loss": 5}, step=ROWS)
        wire.result()
        assert wire.call("runs", pattern=run)[0]["metrics"]["loss"]["max"] == 5
        wire.call("log", run, {"loss": 0}, step=3)
        wire.send("runs", pattern=run)
        other.call("delete_run", run)
        wire.result()
