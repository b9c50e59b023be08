"""Compaction under a tight memory limit, while writes go on."""

from contextlib import suppress

import numpy as np
import pytest

from durability import disk
from durability.disk import MIB
from support.daemon import wait_until
from support.resting import SOON_IDLE
from support.wire import Refused, array, metric_rows, tensor

TIGHT = ("--max-memory", "32M", "--compact-slack", "256K", "--fsync", "never")


def snapshot_number(daemon):
    return max((int(path.stem) for path in disk.files(daemon, "*.snapshot")), default=0)


def size_of_snapshot(daemon):
    """0 if it is being replaced."""
    with suppress(FileNotFoundError):
        return disk.files(daemon, "*.snapshot")[-1].stat().st_size
    return 0


def through_compactions(daemon, write, count=2):
    """Calls write(0), write(1) and so on until there are more snapshots. Returns how often."""
    goal, calls = snapshot_number(daemon) + count, 0
    while snapshot_number(daemon) < goal:
        assert "compaction failed" not in daemon.log
        write(calls)
        calls += 1
    return calls


def after_a_kill(daemon):
    daemon.kill()
    return daemon.start().connect()


@pytest.mark.parametrize(("count", "length"), [(1, 800_000), (100, 8_000)])
def test_accumulators_too_large_to_copy_are_compacted_while_they_change(
    start_daemon, count, length
):
    daemon = start_daemon(*TIGHT, persist=True)
    names, pattern = [f"spread{n}" for n in range(count)], np.arange(length) % 7
    with daemon.connect() as wire:
        for name in names:
            wire.call("create", name, {}, op="var", persist=True)

        def fold_into_all(number):
            for name in names:
                wire.send("accumulate", name, tensor(pattern * (number % 5), "int8"))
            for _ in names:
                wire.result()

        folds = through_compactions(daemon, fold_into_all)
        assert sum(wire.call("info", name)["memory"] for name in names) > 16 * MIB
    expected = np.var(np.arange(folds) % 5) * pattern**2
    with after_a_kill(daemon) as wire:
        for name in names:
            assert wire.call("info", name)["size"] == folds
        if count > 1:  # a large one's result does not fit beside it
            assert np.allclose(array(wire.call("values", names[-1])), expected)


def test_priorities_too_large_to_copy_are_compacted_while_they_change(start_daemon):
    daemon = start_daemon(*TIGHT, persist=True)
    names, cap, rng = "abcdefghij", 1 << 17, np.random.default_rng(1)

    def samples(wire):
        return [wire.call("sample", name, 500, seed=1, prioritized=True) for name in names]

    with daemon.connect() as wire:
        for name in names:
            wire.call("create", name, {}, max_rows=cap)
            wire.call("extend", name, tensor(np.zeros(cap, "uint8")))

        def turn_over(number):
            for name in names:
                wire.call("extend", name, tensor(np.zeros(100, "uint8")))
                positions = rng.integers(cap + 100 * number, size=2000)
                wire.call("set_priorities", name, tensor(positions), tensor(rng.random(2000)))

        through_compactions(daemon, turn_over)
        before = samples(wire)
    with after_a_kill(daemon) as wire:
        assert samples(wire) == before


def rows_that_fit(wire, name, row):
    """Of a buffer that cannot leave memory."""
    wire.call("create", name, {}, persist=False)
    with pytest.raises(Refused, match="limit"):
        while True:
            wire.call("append", name, row)
    count = wire.call("info", name)["size"]
    wire.call("delete", name)
    return count


@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize(("kept", "volatile"), [(0.9, 0), (0.1, 0.8), (0.45, 0.45)])
def test_capped_buffers_that_fit_lose_no_row_to_a_compaction(start_daemon, kept, volatile, waits):
    daemon = start_daemon(*TIGHT, persist=True)
    row = tensor(np.ones(32 << 10, "uint8"))
    with daemon.connect() as wire:
        room = rows_that_fit(wire, "probe", row)
        caps = {"kept": int(kept * room), "volatile": int(volatile * room) + 1}
        for name, cap in caps.items():
            wire.call("create", name, {}, max_rows=cap, persist=name == "kept")

        def append(_):
            for name in [*caps] * 50:
                (wire.call if waits else wire.notify)("append", name, row)

        batches = room // 50 + 1
        for number in range(batches):
            append(number)
        batches += through_compactions(daemon, append, 3)
        for name, cap in caps.items():
            info = wire.call("info", name)
            assert (info["size"], info["total"]) == (cap, 50 * batches)


def test_a_snapshot_grows_with_entries_and_not_with_rows(start_daemon):
    daemon = start_daemon(*TIGHT, *SOON_IDLE, persist=True)
    steps = np.arange(50_000)
    with daemon.connect() as wire:
        for key in range(20):
            rows = metric_rows(steps, np.sin(steps), times=steps)
            wire.call("log_rows", "run", f"m{key}", rows)

    def is_small():
        disk.compact(daemon)
        return wait_until(lambda: size_of_snapshot(daemon)) < 64 << 10

    wait_until(is_small, "a snapshot that leaves out the rows at rest")


def test_places_and_sketches_come_through_compactions_and_kills_exactly(start_daemon):
    daemon = start_daemon(*TIGHT, persist=True)
    rng, want = np.random.default_rng(1), np.zeros(200_000)

    def read(wire):
        assert np.array_equal(array(wire.call("values", "places")), want)
        sizes = [info["size"] for info in wire.call("list")]
        return sizes, wire.call("values", "sketch"), wire.call("histogram", "sketch", range=[-1, 1])

    def add(number):
        indices, values = rng.integers(len(want), size=9000), rng.normal(size=9000)
        if number % 7 == 6:
            want[:] = 0
            wire.call("take", "places")
            wire.call("take", "sketch")
        np.add.at(want, indices, values)
        wire.call("accumulate", "places", tensor(values), indices=tensor(indices))
        wire.call("accumulate", "sketch", tensor(values * 10.0 ** (indices % 500 - 250)))

    with daemon.connect() as wire:
        wire.call("create", "places", {"shape": [len(want)]}, op="sum", persist=True)
        wire.call("create", "sketch", {}, op="quantiles")
        through_compactions(daemon, add)
        before = read(wire)
    with after_a_kill(daemon) as wire:
        assert read(wire) == before
        through_compactions(daemon, add, 1)
        before = read(wire)
    with after_a_kill(daemon) as wire:
        assert read(wire) == before


def test_the_journal_takes_no_more_than_was_sent_to_places_and_sketches(start_daemon):
    daemon = start_daemon(persist=True)
    with daemon.connect() as wire:
        wire.call("create", "places", {"shape": [10_000, 100]}, op="max", persist=True)
        wire.call("accumulate", "places", 0.5, indices=tensor(np.arange(100)))
        wire.call("accumulate", "sketch", tensor(np.linspace(1, 2, 10**5)), op="quantiles")
        wire.call("flush")
    assert len(disk.last_journal(daemon).read_bytes().rstrip(b"\0")) < 2000


@pytest.mark.parametrize("limit", [(), ("--max-disk", "12M")])
def test_a_journal_gives_its_reserve_back_when_the_next_takes_over(start_on_faulty_disk, limit):
    daemon = start_on_faulty_disk("--compact-slack", "256K", *limit)
    old = disk.last_journal(daemon)
    disk.set_fault(daemon, "hold_snapshot")
    with daemon.connect() as wire:
        wire.call("extend", "kept", [1, 2, 3])
        wire.call("append", "garbage", bytes(200 << 10))
        wire.call("delete", "garbage")
    wait_until(lambda: disk.last_journal(daemon) != old, "the next journal")
    wait_until(lambda: disk.disk_usage(daemon, old.name) < 512 << 10, "the reserve to go")
    assert disk.rows_after_a_kill(daemon, "kept") == [1, 2, 3]
