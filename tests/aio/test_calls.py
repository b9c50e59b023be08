"""Calls and handles give what the plain ones do."""

import asyncio
import gc
import pickle
import subprocess
import weakref
from pathlib import Path

import numpy as np
import pytest

import tensord
from tensord import aio


async def test_a_buffer(daemon):
    rows = np.random.default_rng(1).normal(size=(50, 3))
    async with aio.connect(daemon.address) as td:
        b = await td.buffer("b", shape=[3], dtype="float64")
        assert await b.append(rows[0]) == 1
        assert await b.append(rows[1], wait=False) is None
        assert await b.extend(rows[2:]) == 50
        assert (b.name, b.client, await b.size, await b.shape) == ("b", td, 50, (50, 3))
        np.testing.assert_array_equal(await b.values, rows)
        np.testing.assert_array_equal(await b[3:9], rows[3:9])
        np.testing.assert_allclose(await b.mean(start=10), rows[10:].mean(0))
        np.testing.assert_array_equal([row async for row in b], rows)
        assert [len(page) async for page in b.pages(20)] == [20, 20, 10]
        assert [name async for name in td] == ["b"]
        assert await td.contains("b") and not await td.contains("c")
        assert isinstance(await td["b"], aio.Buffer)
        with pytest.raises(TypeError):
            _ = "b" in td
        with pytest.raises(tensord.ShapeError, match="inconsistent shape"):
            await b.append([1.0])
        await td.delete("b")
        assert await b.append(rows[0]) == 1
        assert await pickle.loads(pickle.dumps(b)).total == 1
    with pytest.raises(tensord.ConnectionError, match="closed"):
        await b.values


async def test_tls(tls_daemon, tls_address):
    rows = np.arange(1 << 20)
    async with aio.connect(tls_address) as td:
        await td.extend("b", rows)
        waiting = asyncio.create_task(td.call("tail", "b", len(rows), timeout=60))
        for found in await asyncio.gather(*(td.values("b") for _ in range(3))):
            np.testing.assert_array_equal(found, rows)
        waiting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await waiting
        assert await td.append("b", 1) == len(rows) + 1


async def test_tasks_meet_through_one_client(daemon):
    td = await asyncio.create_task(aio.connect(daemon.address))
    sums = await asyncio.gather(*(td.allreduce("g", [rank], 4, rank=rank) for rank in range(4)))
    assert [each.tolist() for each in sums] == [[6]] * 4
    await asyncio.gather(td.barrier("b", 2), td.barrier("b", 2))
    assert await asyncio.gather(td.broadcast("v", None, 2), td.broadcast("v", 7, 2)) == [7, 7]
    joined = await asyncio.gather(*(td.allgather("j", [rank], 2, rank=rank) for rank in (1, 0)))
    assert [each.tolist() for each in joined] == [[0, 1]] * 2
    mean = await td.accumulator("mean", "mean")
    assert (await asyncio.gather(mean.take(2), mean.add(1.0), mean.add(3.0)))[0] == 2
    assert isinstance(await td["mean"], aio.Accumulator)
    await td.close()


async def test_follow_and_claim_on_a_queue_that_fills(daemon):
    async def consume():
        done = []
        while len(done) < 200:
            async with queue.claim(3, min_rows=1) as rows:
                done += rows.tolist()
            await td.extend("done", rows)
        return done

    async def follow():
        seen = []
        async for rows in (await td.buffer("done")).follow():
            if len(seen := seen + rows.tolist()) == 200:
                return seen

    async with aio.connect(daemon.address) as td:
        queue = await td.buffer("queue", max_rows=4, on_full="wait")
        # More writers wait than may have a turn, and the consumer comes behind them.
        *_, done, seen = await asyncio.gather(*map(queue.append, range(200)), consume(), follow())
    assert sorted(done) == list(range(200)) and seen == done


@pytest.mark.parametrize("system", [False, True])
async def test_a_run_is_held_for_its_block(daemon, other, system):
    async with aio.connect(daemon.address) as td:
        async with td.run("good", attrs={"lr": 0.1}, system=system) as run:
            await run.log({"loss": 0.5}, step=3)
            assert (await run.info)["status"] == "running"
        assert (await (await run["loss"]).values)["step"].tolist() == [3]
        with pytest.raises(ZeroDivisionError):
            async with await td.run("bad", on_error="warn"):
                _ = 1 / 0
        assert [each["status"] for each in other.runs()] == ["failed", "finished"]


async def test_files(daemon, folder):
    async with aio.connect(daemon.address) as td:
        await td.extend("a", [1.0, 2.0], wait=False)
        await td.export("a", folder / "a.npy")
        assert await td.import_file(folder / "a.npy", "b") == {"b": 2}


async def test_a_host_by_name(start_daemon, tcp_address):
    start_daemon("--listen", tcp_address, env={"TENSORD_TOKEN": "secret-enough"})
    named = tcp_address.replace("127.0.0.1", "localhost")
    async with aio.connect(named, token="secret-enough") as td:
        await asyncio.gather(*(td.append("b", row, wait=row % 2 == 0) for row in range(100)))
        assert sorted(await td.values("b")) == list(range(100))


async def test_nothing_is_kept_alive_between_calls(daemon):
    async with aio.connect(daemon.address) as td:
        row = np.ones(3)
        await td.append("b", row)
        references = weakref.ref(row), weakref.ref(await td.values("b"))
        del row
        gc.collect()
        assert [each() for each in references] == [None, None]


def test_a_client_serves_loops_in_turn_and_in_threads(daemon):
    async def write():
        await asyncio.gather(*(td.append("b", 1, wait=n % 2 == 0) for n in range(100)))

    async def in_threads():
        await asyncio.gather(*(asyncio.to_thread(asyncio.run, write()) for _ in range(3)), write())

    td = asyncio.run(aio.connect(daemon.address))
    asyncio.run(write())
    asyncio.run(in_threads())
    assert asyncio.run(td.reduce("b", "sum")) == 500
    asyncio.run(td.close())


async def test_a_fork_while_a_value_is_copied_to_a_tray_changes_no_result(start_daemon):
    values = np.arange(1_200_000.0)  # copied in several steps
    async with aio.connect(start_daemon("--max-memory", "8G").address) as td:
        for _ in range(3):
            kept = await td.allreduce("r", values, 1)
        assert "open_trays" in Path("/proc/self/maps").read_text()
        call = asyncio.ensure_future(td.allreduce("r", values, 1, op="var"))
        for _ in range(2):  # until it pauses between two steps
            await asyncio.sleep(0)
        subprocess.run(["true"], preexec_fn=lambda: None, check=True)  # which makes it fork
        assert (await call == 0).all()
        await td.append("b", -values)
        assert (await td.gather("b", [0]) == -values).all() and (kept == values).all()
