"""What calls on a long history cost, in bytes read and written and in memory."""

import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from support.resting import SOON_IDLE, row_files, wait_until_at_rest
from support.wire import Refused, array, tensor

KIB, MIB = 1 << 10, 1 << 20


def traffic(daemon):
    """The bytes that it has read and written so far."""
    text = Path(f"/proc/{daemon.process.pid}/io").read_text()
    return np.array([int(count) for count in re.findall(r"^[rw]char: (\d+)", text, re.M)])


@contextmanager
def costing_at_most(daemon, read, written):
    before = traffic(daemon)
    yield
    spent = traffic(daemon) - before
    assert spent[0] <= read
    assert spent[1] <= written


def log_history(wire, count, workers=1, **options):
    """Returns its values, which fall and do not compress."""
    rows = np.arange(count)
    values = np.random.default_rng(0).random(count) - rows
    columns = {"step": rows // workers, "time": rows * 1.0, "worker": (rows % workers).astype("i4")}
    record = {name: tensor(each) for name, each in (columns | {"value": values}).items()}
    wire.call("log_rows", "r", "loss", record, **options)
    return values


def fill(wire, name, row):
    for _ in range(1000):
        wire.call("append", name, row)


@pytest.mark.parametrize("persist", [False, True])
def test_a_run_that_takes_most_of_memory_can_be_rewound(start_daemon, persist):
    daemon = start_daemon("--max-memory", "32M", persist=persist)
    with daemon.connect() as wire:
        for step in range(76):
            wire.call("log", "r", {"image": bytes([step]) * 256 * KIB}, persist=False)
        assert wire.call("rewind", "r", 74) == 2
        assert wire.call("rewind", "r", 1) == 73
        assert wire.call("values", "r/image", plain=True)["value"] == [bytes(256 * KIB)]


def test_resumes_near_the_end_cost_little_and_the_next_start_does_not_repeat_them(start_daemon):
    daemon, workers, steps = start_daemon(*SOON_IDLE, persist=True), 8, 250_000
    with daemon.connect() as wire:
        values = log_history(wire, workers * steps, workers)
    (info,) = wait_until_at_rest(daemon, "r/loss")
    assert info["disk"] > 8 * MIB
    daemon.restart()
    plain_start = traffic(daemon)
    with daemon.connect() as wire, costing_at_most(daemon, MIB, 256 * KIB):
        for worker in range(workers):
            assert wire.call("rewind", "r", steps - 10, worker=worker) == 10
    daemon.kill()
    daemon.start()
    assert (traffic(daemon) < plain_start + 64 * KIB).all()
    with daemon.connect() as wire:
        last = wire.call("values", "r/loss", start=-5000)["record"]["value"]
        np.testing.assert_array_equal(array(last), values[: -10 * workers][-5000:])


def test_runs_reads_at_most_the_oldest_leaf_of_a_capped_metric(start_daemon):
    daemon, count = start_daemon(*SOON_IDLE, persist=True), 1_000_000
    with daemon.connect() as wire:
        values = log_history(wire, count, max_rows=count)
        wait_until_at_rest(daemon, "r/loss")
        for gone in range(1, 20):
            with costing_at_most(daemon, 64 * KIB, 64 * KIB):
                wire.call("log", "r", {"loss": -count})
                assert wire.call("runs")[0]["metrics"]["loss"]["max"] == values[gone]


def test_appending_to_an_old_buffer_needs_none_of_its_files(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    noise = np.random.default_rng(0).integers(0, 256, (600, 10_000), np.uint8)
    with daemon.connect() as wire:
        wire.call("create", "capped", {}, max_rows=len(noise))
        for name, rows in ("small", noise[:50]), ("large", noise), ("capped", noise):
            wire.call("extend", name, tensor(rows))
        wire.call("extend", "text", [row.tobytes() for row in noise])
        log_history(wire, 50_000)
    names = ["small", "large", "capped", "text", "r/loss"]
    sizes = [info["total"] for info in wait_until_at_rest(daemon, *names)]
    daemon.command.remove("--idle-seconds")
    daemon.command.remove("1")
    daemon.restart()
    for path in row_files(daemon):
        path.write_bytes(bytes(path.stat().st_size))
    with daemon.connect() as wire:
        for name in names[:4]:
            wire.call("append", name, noise[0].tobytes())
        wire.call("log", "r", {"loss": 1})
        for name, size in zip(names, sizes, strict=True):
            info = wire.call("info", name)
            assert (info["total"], info["memory"] < 64 * KIB) == (size + 1, True)
            with pytest.raises(Refused, match=r"^io"):
                wire.call("values", name, stop=1)
        assert wire.call("values", "r/loss", start=-1, plain=True)["step"] == [50_000]


def test_only_what_cannot_leave_memory_is_refused(start_daemon):
    daemon, row = start_daemon("--max-memory", "16M", persist=True), tensor(np.ones(64 * KIB, "u1"))
    with daemon.connect() as wire:
        wire.call("create", "fleeting", {}, persist=False)
        for _ in range(100):
            wire.call("append", "fleeting", row)
        fill(wire, "lasting", row)
        with pytest.raises(Refused, match=r"^limit: .*max_memory.*do not persist") as refusal:
            fill(wire, "fleeting", row)
        assert wire.call("info", "fleeting")["memory"] > 10 * MIB, refusal.value
        assert wire.call("info", "lasting")["memory"] < MIB
        wire.call("drain", "fleeting", limit=30)
        fill(wire, "lasting", row)
        assert wire.call("info", "lasting")["size"] == 2000
