"""Memory that is used again must never show through a result or a stored row."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from support.feed import sealed_memfd
from support.process import mapping_of

WIDTH = 4096


def rows_at(positions):
    positions = np.asarray(positions, "int64")
    return {"obs": positions[:, None] + np.arange(WIDTH), "at": positions}


def is_right(rows, positions):
    return np.array_equal(rows["at"], positions) and np.array_equal(
        rows["obs"], rows_at(positions)["obs"]
    )


@pytest.mark.parametrize("seed", range(2))
def test_batches_stay_unchanged_however_long_they_are_kept(start_daemon, seed):
    daemon = start_daemon(persist=True)
    td = tensord.connect(daemon.address)
    choose, kept = random.Random(seed), []
    buffer = td.buffer("replay")
    buffer.extend(rows_at(range(64)))
    for step in range(300):
        batch, info = buffer.sample(choose.choice([1, 2, 2, 2, 24]), info=True)
        kept.append((batch, info["positions"]))
        while len(kept) > choose.choice([1, 2, 3, 8, 8, 8]):
            assert is_right(*kept.pop(choose.randrange(len(kept))))
        if step == 150:
            daemon.restart()
    assert any("open_trays" in mapping_of(buffer.sample(2)["obs"]).name for _ in range(600))
    td.close()
    daemon.kill()
    assert all(is_right(*each) for each in kept)


def test_each_side_of_a_fork_has_its_own_copy_of_a_batch(script):
    script("""
        td = tensord.connect()
        td.extend("replay", np.arange(64)[:, None] + np.zeros(4096))

        def draw(row):
            for _ in range(20):
                batch = td.gather("replay", [row, row])
                assert (batch == row).all()
            return batch

        dropped, changed = draw(1), draw(2)
        assert "open_trays" in open("/proc/self/maps").read()
        ready, go = os.pipe()
        if (child := os.fork()) == 0:
            os.read(ready, 1)
            draw(3)
            right = (dropped == 1).all() and (changed == 2).all()
            changed[1] = -2
            os._exit(not right)
        del dropped
        changed[0] = -1
        draw(4)
        os.write(go, b"x")
        assert os.waitpid(child, 0)[1] == 0
        assert (changed[0] == -1).all() and (changed[1] == 2).all()
    """)


@pytest.mark.parametrize(
    ("dtype", "size"), [("float32", 100_003), ("float16", 50_001), ("float32", (1 << 20) + 3)]
)
def test_results_of_allreduce_stay_unchanged_however_long_they_are_kept(start_daemon, dtype, size):
    address = start_daemon("--max-memory", "4G").address
    pattern = (np.arange(size) % 97).astype(dtype)

    def party(rank):
        choose, kept = random.Random(rank), []
        with tensord.connect(address) as td:
            for step in range(16):
                result = td.allreduce("r", pattern + (step + rank), 2, timeout=60)
                assert step != 2 or "open_trays" in mapping_of(result).name
                result -= 2 * step + 1
                kept.append(result)
                while len(kept) > choose.choice([0, 1, 6, 6, 6, 6]):
                    assert np.array_equal(kept.pop(0), 2 * pattern)
        assert all(np.array_equal(each, 2 * pattern) for each in kept)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(party, range(2)))


def test_allreduce_goes_on_once_larger_trays_are_refused(start_daemon):
    daemon = start_daemon("--max-memory", "256M")
    with tensord.connect(daemon.address) as td, daemon.connect() as hoarder:
        small, large = np.arange(10_000.0), np.arange(60_000.0)
        assert any("open_trays" in mapping_of(td.allreduce("r", small, 1)).name for _ in range(8))
        fd = sealed_memfd(4096 + (15 << 20))
        hoarder.call("open_trays", fds=[fd])
        os.close(fd)
        for values in [large] * 8 + [small] * 8:
            assert np.array_equal(td.allreduce("r", values, 1), values)


@pytest.mark.parametrize("seed", range(2))
def test_a_full_buffer_reuses_no_memory_that_a_reader_can_see(td, seed):
    choose, size, total, kept = random.Random(seed), 300, 0, []
    buffer = td.buffer("replay", max_rows=size, persist=False)
    before = td.stats()["bytes"]
    for step in range(120):
        count = choose.choice([1, 7, 20, 40])
        held = buffer.extend(rows_at(range(total, total + count)))
        total += count
        if step % 30 == 29:
            kept.append((buffer.values, range(total - held, total)))
        elif step % 30 == 20:
            kept.append((buffer.drain(3), range(total - held, total - held + 3)))
        assert td.stats()["bytes"] - before < 1.5 * size * WIDTH * 8 + (3 << 20)
    assert all(is_right(*each) for each in kept)
    td.delete("replay")
    assert td.stats()["bytes"] - before < 1 << 16


def test_large_writes_of_every_form_arrive_whole(td):
    lengths = np.arange(5000) % 9
    ragged = tensord.Ragged(np.arange(lengths.sum()) * 0.5, [np.r_[0, lengths.cumsum()]])
    wide = np.asfortranarray(np.arange(40_000.0).reshape(200, 200))
    for _ in range(3):
        td.extend("ragged", ragged)
        td.append("wide", wide)
    assert td.values("ragged").to_list() == 3 * ragged.to_list()
    assert np.array_equal(td.values("wide"), [wide] * 3)


def weights(version):
    layers = {f"layer{i}": np.full((64, 65), version + i, "float32") for i in range(80)}
    return layers | {"version": version, "note": "v" * version, "bias": np.arange(3.0) + version}


def are_weights(row, version):
    return all(np.array_equal(row[name], each) for name, each in weights(version).items())


def test_each_version_of_a_large_single_row_stays_as_it_was_read(start_daemon):
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address) as td:
        buffer, kept = td.buffer("weights", max_rows=1), []
        for version in range(4):
            buffer.append(weights(version))
            if version == 2:
                daemon.restart()
            kept.append(buffer.latest()[1])
        assert "memfd:tensord" in mapping_of(kept[-1]["layer7"]).name
        with pytest.raises(tensord.ShapeError):
            buffer.append(weights(9) | {"bias": np.zeros((2, 2))})
        buffer.latest()[1]["layer7"][:] = -1
        assert are_weights(buffer.latest()[1], 3)
        assert buffer.drain()["version"] == [3]
        assert buffer.info["memory"] < 1 << 16
    assert all(are_weights(row, version) for version, row in enumerate(kept))


def test_a_buffer_of_one_large_row_can_come_to_hold_more(td):
    buffer = td.buffer("weights", max_rows=1)
    buffer.append(weights(1))
    first = buffer.latest()[1]
    buffer.set_max_rows(2)
    for version in 0, 2:
        buffer.append(weights(version))
    assert all(map(are_weights, buffer, [0, 2])) and are_weights(first, 1)
    buffer.set_max_rows(1)
    buffer.append(weights(3))
    assert len(buffer) == 1 and are_weights(buffer[0], 3)


@pytest.mark.parametrize("max_memory", ["1G", "60M"])
def test_a_huge_write_arrives_whether_or_not_a_parcel_can_be_had(start_daemon, max_memory):
    rows = rows_at(range(520))
    with tensord.connect(start_daemon("--max-memory", max_memory).address) as td:
        before = td.stats()["memory"]
        td.extend("b", rows)
        assert is_right(td.values("b"), rows["at"])
        wait_until(lambda: td.stats()["memory"] < before + 1.3 * rows["obs"].nbytes)


@pytest.mark.parametrize("count", [20, 520], ids=["scratch", "parcel"])
def test_a_large_write_that_waits_for_room_keeps_its_rows(td, count):
    queue = td.buffer("queue", max_rows=count, on_full="wait")
    batches = [range(start, start + count) for start in range(0, 3 * count, count)]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [queue.extend(rows_at(each), timeout=60) for each in batches])
        for each in batches:
            assert is_right(queue.drain(count, min_rows=count, timeout=60), each)
        assert writing.result() == [count] * 3
