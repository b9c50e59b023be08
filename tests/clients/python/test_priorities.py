"""Priorities, caps and settings, through handles."""

import numpy as np
import pytest

import tensord


@pytest.mark.parametrize("wait", [True, False])
def test_a_write_carries_its_priority_and_the_settings(td, wait):
    replay = td.buffer("replay", max_rows=9, new_priority=0.5)
    td.delete("replay")
    replay.append(np.zeros(2), priority=np.float32(3), wait=wait)
    replay.append(np.zeros(2), wait=wait)
    replay.extend(np.zeros((2, 2)), priorities=np.array([4, 5]), wait=wait)
    td.append("replay", np.zeros(2), priority=6, wait=wait)
    assert replay.priorities().tolist() == [3, 0.5, 4, 5, 6]
    assert replay.append(np.zeros(2), position=True) == 5
    with pytest.raises(tensord.NotFoundError):
        td.append("missing", 1, priority=1, create=False)


def test_a_handle_remembers_the_settings_that_it_found(td):
    td.create("queue", max_rows=4, on_full="refuse", new_priority=2)
    for handle in (td["queue"], td.buffer("queue"), td.buffer("queue", on_full="refuse")):
        td.delete("queue")
        handle.append(1)
        assert handle.info["settings"] == {"new_priority": 2, "on_full": "refuse"}


def test_rows_that_go_in_pages_keep_their_priorities_and_first_position(start_daemon):
    with tensord.connect(start_daemon("--max-message", "64K").address) as td:
        td.append("b", np.zeros(100))
        assert td.extend("b", np.zeros((500, 100)), priorities=range(500), position=True) == 1
        assert td["b"].priorities().tolist() == [1, *range(500)]
        with pytest.raises(tensord.ShapeError):
            td.extend("b", np.zeros((500, 100)), priorities=range(499))
        assert len(td["b"]) == 501


def test_a_new_cap_is_remembered_and_noticed(td):
    writer, reader = td.buffer("weights", max_rows=1), td["weights"]
    writer.append(0)
    position, _ = reader.latest()
    assert writer.set_max_rows(5) == 0
    writer.extend([1, 2, 3])
    assert reader.latest(position) == (3, 3)
    td.delete("weights")
    assert writer.extend(range(9)) == 5
