"""What a restart keeps."""

import random
import shutil
from pathlib import Path

import msgpack
import numpy as np
import pytest

from durability import disk, everything
from support.resting import SOON_IDLE, row_files
from support.wire import array, tensor


@pytest.mark.parametrize("how", ["kill", "stop", "compaction"])
def test_every_kind_of_state_survives(start_daemon, how):
    slack = "4K" if how == "compaction" else "64M"
    daemon = start_daemon("--compact-slack", slack, *SOON_IDLE, persist=True)
    everything.write_everything(daemon, "p")
    everything.write_rows_at_rest(daemon, "p")
    everything.write_lives(daemon, "p")
    everything.write_queues(daemon, "p")
    everything.write_places_and_sketches(daemon, "p")
    everything.write_settings(daemon, "p")
    before = everything.read_everything(daemon)
    if how == "compaction":
        disk.compact(daemon)
    daemon.stop() if how == "stop" else daemon.kill()
    daemon.start()
    assert everything.read_everything(daemon) == before
    everything.check_hidden_state(daemon, "p")
    everything.check_writers(daemon, "p")
    everything.check_queues(daemon, "p")
    everything.check_rows_at_rest(daemon, "p")
    everything.check_lives(daemon, "p")
    everything.check_settings(daemon, "p")


def random_write(rng, n):
    name, run = f"b{rng.randrange(rng.choice([2, 300]))}", f"r{rng.randrange(3)}"
    row = {"x": tensor(np.full(rng.choice([300] * 30 + [1]), n, np.int32)), "n": n}
    rare = [
        ("drain", name, {"limit": 2}),
        ("delete", name),
        ("create", name, {}, {"max_rows": 5}),
        ("set_attrs", name, {"n": n}),
        ("extend", name, [row, row]),
        ("set_run", run, {"n": n}),
        ("rewind", run, rng.randrange(30)),
        ("delete_run", run),
    ]
    common = [("append", name, row), ("log", run, {"a": n, "b": -n}, {"worker": n % 2})]
    return rng.choice(rare if rng.random() < 0.03 else common)


@pytest.mark.parametrize(("seed", "slack"), [(1, "64M"), (2, "64M"), (3, "4K")])
def test_random_writes_replay_to_the_same_state(start_daemon, seed, slack):
    daemon = start_daemon("--compact-slack", slack, persist=True)
    rng = random.Random(seed)
    for _ in range(2):
        with daemon.connect() as wire:
            for batch in range(60):
                for n in range(50):
                    wire.send(*random_write(rng, 50 * batch + n))
                for _ in range(50):
                    wire.response()
                disk.make_garbage(wire, 200_000)
        before = everything.read_everything(daemon)
        daemon.kill()
        assert len(before[0]) > 200
        assert everything.read_everything(daemon.start()) == before


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_the_sample_of_each_format_opens(start_daemon, name):
    """Its writers are more than a day old, and so are not checked."""
    daemon = start_daemon(persist=True)
    daemon.stop()
    shutil.rmtree(daemon.data_dir)
    sample = Path(__file__).with_name(name)
    shutil.copytree(sample, daemon.data_dir)
    daemon.start()
    assert {path.suffix for path in row_files(daemon)} == (
        {".pack", ".column"} if name == "format-2" else set()
    )
    expected = msgpack.unpackb(sample.with_suffix(".msgpack").read_bytes())
    assert everything.read_everything(daemon) == expected
    everything.check_hidden_state(daemon, "snapshot")
    everything.check_hidden_state(daemon, "journal")
    for prefix in ["snapshot", "journal"] * (name == "format-2"):
        everything.check_lives(daemon, prefix)
        everything.check_queues(daemon, prefix)
        everything.check_settings(daemon, prefix)


@pytest.mark.parametrize("compacted", [False, True])
def test_large_columns_survive(start_daemon, compacted):
    daemon = start_daemon("--compact-slack", "4K" if compacted else "64M", persist=True)
    count = 150_000
    splits = np.arange(count + 1) * 3 // 2
    ragged = {**tensor(np.arange(splits[-1])), "shape": [count, None], "splits": [tensor(splits)]}
    words = {"dtype": "string", "shape": [count], "data": [str(n) for n in range(count)]}
    with daemon.connect() as wire:
        wire.call("extend", "big", {"record": {"ragged": ragged, "words": words}})
        wire.call("drain", "big", limit=7)
        wire.call("set_priorities", "big", tensor(np.arange(count)), tensor(np.arange(count) * 1.0))
        wire.call("create", "sum", {}, op="var", persist=True)
        for scale in (1, 3):
            wire.call("accumulate", "sum", tensor(np.arange(50_000.0) * scale))
        drawn = wire.call("sample", "big", 5, prioritized=True, seed=1)
    before = everything.read_everything(daemon)
    if compacted:
        disk.compact(daemon)
    daemon.kill()
    assert everything.read_everything(daemon.start()) == before
    with daemon.connect() as wire:
        assert wire.call("sample", "big", 5, prioritized=True, seed=1) == drawn


@pytest.mark.parametrize("compacted", [False, True])
def test_what_is_not_persistent_stays_off_the_disk(start_daemon, compacted):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    secret = b"not for the disk"
    with daemon.connect() as wire:
        wire.call("create", "volatile", {}, persist=False, attrs={"a": 1})
        wire.call("create", "temporary", {}, temporary=True)
        for name in ("volatile", "temporary"):
            wire.call("append", name, secret)
        wire.call("accumulate", "gradient", tensor(np.ones(20_000)))
        before = wire.call("info", "volatile")
        if compacted:
            disk.compact(daemon)
        daemon.kill()
    assert not any(secret in data for data in disk.contents(daemon).values())
    with daemon.start().connect() as wire:
        sizes = {info["name"]: info["size"] for info in wire.call("list")}
        assert sizes == {"gradient": 0, "volatile": 0}
        after = wire.call("info", "volatile")
        assert after["id"] != before["id"]
        assert (after["spec"], after["attrs"]) == (before["spec"], {"a": 1})


def test_lower_limits_drop_nothing(start_daemon):
    daemon = start_daemon(persist=True)
    rows = np.arange(6 * disk.MIB, dtype=np.float32)
    with daemon.connect() as wire:
        wire.call("extend", "big", tensor(rows))
        wire.call("append", "deep", {"a": [[[1]]], "b": {"c": 1}})
    daemon.command += ["--max-memory", "16M", "--max-buffers", "1", "--max-rank", "1"]
    with daemon.restart().connect() as wire:
        assert [info["size"] for info in wire.call("list")] == [rows.size, 1]
        np.testing.assert_array_equal(array(wire.call("values", "big", start=-9)), rows[-9:])
