"""What says which run a metric belongs to, and who made a run."""

import pytest

from support.wire import Refused


def test_an_info_names_a_metrics_run_and_key_whatever_its_attrs_say(wire):
    wire.call("log", "sweep/a", {"train": {"loss": 1}})
    wire.call("append", "sweep/a/plain", 1)
    wire.call("set_attrs", "sweep/a/plain", {"run": "sweep/a", "key": "plain"})
    wire.call("set_attrs", "sweep/a/train/loss", {"run": "other", "key": None})
    found = [(info["run"], info["key"]) for info in wire.call("list")]
    assert found == [(None, None), ("sweep/a", "train/loss")]


def test_a_run_can_be_made_only_if_it_is_missing(wire):
    wire.call("hello", writer=1)
    assert wire.call("set_run", "r", {"by": "first"}, exist_ok=False) == {"by": "first"}
    wire.last_id -= 1  # as after a lost response
    assert wire.call("set_run", "r", {"by": "first"}, exist_ok=False) == {"by": "first"}
    before = wire.call("runs")
    with pytest.raises(Refused, match='exists: "r"'):
        wire.call("set_run", "r", {"by": "second"}, exist_ok=False)
    assert wire.call("runs") == before


def test_a_rewind_with_a_time_spares_earlier_rows(wire):
    for time, step in enumerate([5, 9, 2, 9, 0, 7]):
        wire.call("log", "r", {"x": time}, step=step, time=time)
    assert wire.call("rewind", "r", 1, time=3) == 2
    wire.call("log", "r", {"x": 6})
    rows = wire.call("values", "r/x", plain=True)
    assert rows["step"] == [5, 9, 2, 0, 1]
