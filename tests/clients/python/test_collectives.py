"""The collectives give what NumPy would, through the socket, scratch memory and one shared copy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensord
from support.process import mapping_of

DTYPES = ["bool", "uint8", "int16", "int64", "float16", "float32", "complex128"]


def on_each_rank(parties, work):
    with ThreadPoolExecutor(parties) as pool:
        return list(pool.map(work, range(parties)))


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("seed", range(8))
def test_each_call_gives_what_numpy_does(td, seed):
    random = np.random.default_rng(seed)
    parties, most = int(random.integers(1, 5)), [5, 60_000][seed % 2]
    forms = {
        key: (random.choice(DTYPES), random.integers(1, 4, random.integers(3))) for key in "abc"
    }

    def column(count, dtype, shape):
        values = random.integers(0, 100, (count, *shape), "uint8").astype(dtype)
        return values.copy(order=random.choice(["C", "F"]))

    counts = random.integers(most, size=parties) * (random.random(parties) < 0.8)
    shards = [{key: column(count, *form) for key, form in forms.items()} for count in counts]
    root = random.integers(parties)

    def party(rank):
        terms = {"rank": rank, "round": seed, "timeout": 60}
        assert td.barrier("r", parties, **terms) is None
        sent = td.broadcast("r", shards[rank] if rank == root else None, parties, **terms)
        return sent, td.allgather("r", shards[rank], parties, **terms)

    for sent, gathered in on_each_rank(parties, party):
        for key in forms:
            assert_same(sent[key], shards[root][key])
            assert_same(gathered[key], np.concatenate([shard[key] for shard in shards]))


def test_many_ragged_rows_and_texts(td):
    lengths = np.random.default_rng(0).integers(0, 30, (2, 6000))

    def shard(rank):
        splits = np.concatenate([[0], lengths[rank].cumsum()])
        tokens = tensord.Ragged(np.arange(splits[-1]) + rank, [splits])
        return tokens, [str(length) for length in lengths[rank]]

    def party(rank):
        gathered = td.allgather("r", shard(rank), 2, rank=rank, timeout=60)
        return gathered, td.broadcast("r", None if rank else shard(0), 2, timeout=60)

    for (tokens, texts), (first_tokens, _) in on_each_rank(2, party):
        assert first_tokens.to_list() == shard(0)[0].to_list()
        assert tokens.to_list() == first_tokens.to_list() + shard(1)[0].to_list()
        assert list(texts) == [str(length) for length in lengths.flat]


def test_a_large_broadcast_is_one_copy_that_each_party_may_change(td):
    def broadcast(step):
        state = {"w": np.full(1 << 19, step), "b": np.full(1 << 16, step)}
        return on_each_rank(
            3, lambda rank: td.broadcast("r", None if rank else state, 3, timeout=60)
        )

    first = broadcast(1)
    files = {mapping_of(array).inode for state in first for array in state.values()}
    assert len(files) == 1 and files != {0}
    first[0]["w"] += 1
    for step in range(5, 9):
        assert all((state["w"] == step).all() for state in broadcast(step))
    assert [set(np.unique(state["w"])) for state in first] == [{2}, {1}, {1}]


def test_shared_memory_is_used_again_only_once_no_process_has_it(script):
    script("""
        import time
        td = tensord.connect()
        idle = td.stats()["memory"]
        kept = td.broadcast("r", np.full(1 << 18, -1), 1)
        done, tell = os.pipe()
        if os.fork() == 0:
            os.read(done, 1)
            os._exit(int((kept != -1).any()))
        del kept
        for step in range(4):
            assert (td.broadcast("r", np.full(1 << 18, step), 1) == step).all()
        os.write(tell, b"!")
        assert os.wait()[1] == 0
        td.close()
        while tensord.connect().stats()["memory"] > idle + (1 << 20):
            time.sleep(0.05)
    """)


def test_a_party_that_cannot_map_gets_a_copy(td, wire):
    values = np.arange(1 << 18)
    wire.send("broadcast", "r", None, 2)
    assert_same(td.broadcast("r", values, 2, timeout=60), values)
    assert wire.result()["data"] == values.tobytes()


def test_a_party_with_no_descriptor_to_spare_gets_a_copy(script):
    script("""
        import contextlib, resource
        td, values = tensord.connect(), np.arange(1 << 18)
        td.broadcast("r", values, 1)
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        with contextlib.suppress(OSError):
            while True:
                last = os.dup(0)
        assert (td.broadcast("r", values, 1) == values).all()
        os.close(last)
    """)


@pytest.mark.parametrize("stand_in", [np.full(1 << 18, np.nan, "float32"), 0])
def test_a_large_mean_with_an_empty_shard(td, stand_in):
    values = [stand_in, np.full(1 << 18, 1, "float32"), np.full(1 << 18, 4, "float32")]

    def party(rank):
        return td.allreduce("r", values[rank], 3, op="mean", weight=rank, timeout=60)

    for mean in on_each_rank(3, party):
        assert_same(mean, np.full(1 << 18, 3, "float32"))
