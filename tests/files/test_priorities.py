"""Exports that keep attrs keep priorities and settings."""

import numpy as np
import pytest

SETTINGS = {"episode": "episode", "new_priority": "held", "on_full": "refuse"}


@pytest.mark.parametrize("suffix", ["npz", "safetensors", "parquet"])
def test_a_replay_buffer_comes_back(td, tmp_path, suffix):
    replay = td.buffer("replay", max_rows=50, **SETTINGS)
    replay.extend({"episode": np.arange(9), "_priority": np.ones(9)}, priorities=np.arange(9)[::-1])
    replay.drain(2)
    td.export("replay", tmp_path / f"r.{suffix}")
    td.import_file(tmp_path / f"r.{suffix}", "copy")
    info = td.info("copy")
    assert (info["settings"], info["max_rows"], info["highest_priority"]) == (SETTINGS, 50, 8)
    assert td["copy"].priorities().tolist() == [6, 5, 4, 3, 2, 1, 0]
    np.testing.assert_equal(td["copy"].values, replay.values)


@pytest.mark.parametrize("file", ["r.npz", "r.parquet", "logs/"])
def test_only_the_metrics_that_had_them_have_them(td, tmp_path, file):
    for step in range(3):
        td.log("run", {"a": step, "b": step})
    td.set_priorities("run/b", [1], [7])
    td.export("run", f"{tmp_path}/{file}")
    td.import_file(tmp_path / file, run="copy")
    assert td.info("copy/a")["highest_priority"] is None
    assert td["copy/b"].priorities().tolist() == [1, 7, 1]
