"""What windows look like from Python. tests/daemon holds them to a reference."""

import numpy as np
import pytest

import tensord


def test_every_member_gains_an_axis(td):
    replay = td.buffer("replay", max_rows=100, episode="episode")
    for step in range(8):
        frame = np.full((2, 3), step, "uint8")
        replay.append({"episode": step % 2, "frame": frame, "more": (step, {"a": [step, 0.5]})})
    batch, info = replay.sample(32, window=(-3, 2), edge="repeat", prioritized=True, info=True)
    steps = info["positions"][:, None] + 2 * np.arange(-3, 2)
    np.testing.assert_array_equal(info["mask"], (steps >= 0) & (steps < 8), strict=True)
    steps = steps.clip(steps % 2, 6 + steps % 2)
    assert batch["frame"].shape == (32, 5, 2, 3) and (batch["frame"].T == steps.T).all()
    assert (batch["more"][0] == steps).all() and (batch["more"][1]["a"][..., 0] == steps).all()
    assert list(replay.sample(2, window=(0, 2), fields=["frame"])) == ["frame"]
    with pytest.raises(tensord.RangeError, match="not whole"):
        replay.gather([-1], window=(0, 2))


@pytest.mark.parametrize(
    ("spec", "rows", "blank"),
    [
        ({"shape": [None]}, [[1, 2], [], [3]], []),
        ({"shape": [None, 2]}, [[[1, 2]], [[3, 4], [5, 6]], [[7, 8]]], []),
        ({"shape": [2, None]}, [[[1], [2, 3]], [[], [4]], [[5], [6]]], [[], []]),
        ({"shape": [None, None]}, [[[1], [2, 3]], [[4]], [[], [5]]], []),
        ({"shape": [], "dtype": "string"}, ["a", "bc", "d"], ""),
        ({"shape": [2], "dtype": "string"}, [["a", "b"], ["", "cd"], ["e", "f"]], ["", ""]),
        ({"shape": [None], "dtype": "string"}, [["a"], ["b", "cd"], ["e"]], []),
        (
            {"shape": [2, 2], "layout": [0, 1]},
            np.arange(12).reshape(3, 2, 2).tolist(),
            [[0, 0]] * 2,
        ),
    ],
)
def test_a_missing_place_of_any_kind_of_row(td, spec, rows, blank):
    buffer = td.buffer("b", **{"dtype": "int32", **spec})
    for row in rows:
        buffer.append(row)
    a, b, c = rows
    for edge, low, high in ("zero", blank, blank), ("repeat", a, c):
        expected = [[low, a, b], [b, c, high], [a, b, c]]
        got = buffer.gather([0, 2, 1], window=(-1, 2), edge=edge)
        assert (got.to_list() if isinstance(got, tensord.Ragged) else got.tolist()) == expected
        assert buffer.gather([0, 2, 1], window=(-1, 2), edge=edge, plain=True) == expected


def test_windows_larger_than_a_message_come_in_pages(start_daemon):
    with tensord.connect(start_daemon("--max-message", "64K").address) as td:
        buffer, steps = td.buffer("b", episode="e"), np.arange(300)
        buffer.extend({"e": steps % 3, "x": steps[:, None].repeat(20, 1)})
        rows, info = buffer.gather(steps, window=(-5, 1), edge="zero", info=True, fields=["x"])
    expected = steps[:, None] + 3 * np.arange(-5, 1)
    np.testing.assert_array_equal(info["mask"], expected >= 0)
    np.testing.assert_array_equal(rows["x"], expected.clip(0)[..., None].repeat(20, 2))
