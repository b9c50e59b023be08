"""Indexing along several axes and by names, and `to_pandas`."""

import numpy as np
import pandas as pd
import pytest

import tensord


def some_index(rng, size):
    at = int(rng.integers(-size, size))
    choices = [at, slice(at, None), slice(None, at, -1), [at, 0], [[at], [0]], None, ...]
    return [*choices, rng.random(size) < 0.5, size, []][rng.integers(10)]


def test_several_axes_are_indexed_as_in_numpy(td):
    rng, grid = np.random.default_rng(0), np.arange(60).reshape(5, 4, 3)
    buffer = td.buffer("grid")
    buffer.extend(grid)
    keys = [tuple(some_index(rng, size) for size in grid.shape[: 1 + i % 3]) for i in range(600)]
    for key in [(0, slice(1, 2)), (), (grid[..., 0] > 9, 1), (0, 0, 0, 0), *keys]:
        try:
            expected = grid[key]
        except IndexError:
            with pytest.raises(IndexError):
                buffer[key]
        else:
            np.testing.assert_array_equal(buffer[key], expected, str(key), strict=True)


def test_members_by_name_and_by_place(losses):
    for names in ["note", "id"], np.array(["note", "id"]), pd.Index(["note", "id"]):
        found = [(name, column.tolist()) for name, column in losses[names].items()]
        assert found == [("note", ["a", "b", "c"]), ("id", [1, 2, 3])]
    assert losses[1, "loss"] == losses[1, 1] == 2.5
    assert losses[0, 1:2] == losses[0, ["loss"]] == {"loss": 0.5}
    assert losses[losses["loss"] > 2, "id"].tolist() == losses[1:, 0].tolist() == [2, 3]
    for key in ["id", "absent"], (0, "absent"), (0, 3), ("id", 0):
        with pytest.raises(tensord.Error, match=r"absent|members"):
            losses[key]


def test_ragged_rows_and_tuples(td):
    tokens = td.buffer("tokens", ("int32", [None]))
    tokens.extend([[1, 2, 3], [4]])
    assert (tokens[0, 1:2].tolist(), tokens[-1, 0]) == ([2], 4)
    assert tokens[[1], :].to_list() == [[4]]
    with pytest.raises(tensord.InvalidError, match="to_padded"):
        tokens[:, 0]
    td.append("pairs", (1, [2, 3]))
    assert (td["pairs"][0, :1], td["pairs"][0, 1, 1]) == ((1,), 3)


def test_to_pandas(td, losses):
    expected = {"id": [1, 2, 3], "loss": np.float32([0.5, 2.5, 3.5]), "note": ["a", "b", "c"]}
    pd.testing.assert_frame_equal(frame := losses.to_pandas(), pd.DataFrame(expected))
    frame.loc[0, "id"] = 9
    assert losses[0, "id"] == 1
    halves = td.buffer("halves", dtype="bfloat16")
    assert halves.to_pandas().shape == (0, 1)
    halves.extend([1, 2])
    assert halves.to_pandas()["value"].mean() == 1.5
    td.append("nested", {"v": [1, 2], "in": {"a": 3}})
    (row,) = td["nested"].to_pandas().to_dict("records")
    assert (row["v"].tolist(), row["in"]) == ([1, 2], {"a": 3})
