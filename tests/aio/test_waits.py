"""The loop goes on while calls wait, and neither a cancellation nor a restart loses anything."""

import asyncio
import gc
import os
import resource

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from support.pausing import paused
from tensord import aio


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.002)


async def waiting(other, call):
    """A task whose call has reached the daemon, and waits there."""
    task = asyncio.ensure_future(call)
    await until(lambda: awaits_daemon(task))
    other.flush()
    return task


def awaits_daemon(task):
    assert not task.done(), task.result()
    coroutine = task.get_coro()
    while hasattr(coroutine, "cr_code"):
        if coroutine.cr_code.co_name == "_finish":
            return coroutine.cr_frame.f_locals["for_others"]
        coroutine = coroutine.cr_await
    return False


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def some_turns():
    for _ in range(20):
        await asyncio.sleep(0.001)


@pytest.fixture
def usual_limit():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if before[1] < 2048:
        pytest.skip("needs a hard limit of 2,048 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


async def test_a_thousand_waits_take_no_thread(daemon, usual_limit):
    threads = set(os.listdir("/proc/self/task"))
    async with aio.connect(daemon.address) as td:
        tasks = [asyncio.create_task(td.take(f"a{n}")) for n in range(1100)]
        await until(lambda: all(map(awaits_daemon, tasks)))
        assert set(os.listdir("/proc/self/task")) <= threads
        for task in tasks[1000:]:
            await cancel(task)
        for n in range(1100):
            await td.accumulate(f"a{n}", n)
        assert [each["value"] for each in await asyncio.gather(*tasks[:1000])] == [*range(1000)]
        assert [await td.values(f"a{n}") for n in range(1000, 1100)] == [*range(1000, 1100)]


async def test_quick_calls_let_other_tasks_run(daemon):
    async with aio.connect(daemon.address) as td:
        await td.append("b", 0, wait=False)
        ran = asyncio.create_task(asyncio.sleep(0))
        for _ in range(10_000):
            await td.append("b", 0, wait=False)
        assert ran.done()


async def test_the_loop_goes_on_while_the_daemon_is_stuck(daemon):
    async def fill_the_ring():
        for _ in range(300):
            await td.append("ring", np.ones(1024), wait=False)
        await td.flush()

    async with aio.connect(daemon.address) as td:
        await td.append("ring", np.ones(1024), wait=False)
        with paused(daemon):
            large = td.extend("large", np.ones((20, 1 << 17)))
            calls = fill_the_ring(), fill_the_ring(), large, td.append("small", 1)
            tasks = [*map(asyncio.create_task, calls)]
            await some_turns()
            assert not any(task.done() for task in tasks)
        assert await asyncio.gather(*tasks) == [None, None, 20, 1]
        assert await td.reduce("ring", "sum", axis="all") == 601 * 1024
        assert await td.reduce("large", "sum", axis="all") == 20 << 17


async def test_a_deadline_ends_a_wait_on_a_stuck_daemon(daemon, other):
    async with aio.connect(daemon.address, deadline=2) as td:
        task = await waiting(other, td.tail("b", 0))
        with paused(daemon), pytest.raises(tensord.ConnectionError, match="deadline"):
            await task


async def test_a_cancelled_wait_is_withdrawn(daemon, other):
    async with aio.connect(daemon.address) as td:
        for call in td.drain, td.claim:
            await cancel(await waiting(other, call("queue", min_rows=1)))
            await td.flush()
            other.append("queue", 7)
            assert other.drain("queue").tolist() == [7]
        await cancel(await waiting(other, td.allreduce("g", 100, 2)))
        await td.flush()
        assert await asyncio.gather(td.allreduce("g", 1, 2), td.allreduce("g", 2, 2)) == [3, 3]

        queue = await td.buffer("full", max_rows=1, on_full="wait")
        await queue.append(1)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(queue.append(2), 0.05)
        assert (await queue.drain()).tolist() == [1] and await queue.total == 1


async def test_an_answer_that_had_left_goes_to_the_next_call(daemon, other):
    async with aio.connect(daemon.address) as td:
        task = await waiting(other, td.drain("queue", min_rows=2))
        other.extend("queue", [1, 2])
        wait_until(lambda: other.info("queue")["size"] == 0)
        await cancel(task)
        assert [(await td.drain("queue", limit=1)).tolist() for _ in range(3)] == [[1], [2], []]

        task = await waiting(other, td.take("sum"))
        other.accumulate("sum", 5)
        wait_until(lambda: other.info("sum")["size"] == 0)
        await cancel(task)
        with pytest.raises(tensord.ConnectionError, match="an interrupted take removed data"):
            await td.close()
        assert (await td.take("sum"))["value"] == 5


async def test_a_claim_ends_however_its_task_is_cancelled(daemon, other):
    async def work():
        async with queue.claim():
            entered.set()
            await leave.wait()

    async with aio.connect(daemon.address) as td:
        queue = await td.buffer("queue")
        for confirms in False, True:
            await queue.append(1)
            entered, leave = asyncio.Event(), asyncio.Event()
            task = asyncio.create_task(work())
            await entered.wait()
            with paused(daemon):
                leave.set() if confirms else task.cancel()
                await some_turns()
                await cancel(task)
            if confirms:
                await until(lambda: other.info("queue")["size"] == 0)
            else:
                async with queue.claim(min_rows=1, info=True) as (_, lent):
                    assert lent["deliveries"].tolist() == [2]


@pytest.mark.parametrize("seed", range(2))
async def test_no_row_is_lost_to_random_cancellations(daemon, seed):
    random, got = np.random.default_rng(seed), []

    async def consume():
        while len(got) < 300:
            task = asyncio.create_task(queue.drain(2, min_rows=1))
            for _ in range(random.integers(1, 12)):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                got.extend(task.result())

    async def produce():
        for row in range(300):
            await queue.append(row)
            await asyncio.sleep(0.0001)

    async with aio.connect(daemon.address) as td:
        queue = await td.buffer("queue")
        await asyncio.gather(consume(), consume(), produce())
    assert sorted(got) == [*range(300)]


async def test_a_refusal_is_told_of_after_a_cancelled_flush(daemon, capsys):
    td = await aio.connect(daemon.address)
    await td.append("b", 1, wait=False)
    with paused(daemon):
        await td.append("b", [1, 2], wait=False)
        task = asyncio.create_task(td.flush())
        await some_turns()
        await cancel(task)
    del td, task
    await some_turns()
    gc.collect()
    assert "a no-wait write was refused" in capsys.readouterr().err


async def test_closing_ends_the_waits(daemon, other):
    td = await aio.connect(daemon.address)
    task = await waiting(other, td.tail("b", 0))
    await td.close()
    with pytest.raises(tensord.ConnectionError, match="closed"):
        await task


async def test_a_coroutine_that_is_dropped_withdraws_its_wait(daemon, other):
    async with aio.connect(daemon.address) as td:
        call = td.take("sum")
        while call.send(None) is None:
            pass
        call.close()
        await td.accumulate("sum", 3)
        assert other.values("sum") == 3


async def test_writes_count_once_through_restarts(start_daemon):
    daemon, going = start_daemon(persist=True), True

    async def write(name, wait):
        count = 0
        while going:
            await td.append(name, count, wait=wait)
            count += 1
            await asyncio.sleep(0 if wait else 0.0001)
        return count

    async with aio.connect(daemon.address) as td:
        late = asyncio.create_task(td.tail("late", 0))
        writers = [asyncio.create_task(write(f"b{n}", n < 4)) for n in range(6)]
        for _ in range(3):
            await some_turns()
            daemon.kill()
            await some_turns()
            await asyncio.to_thread(daemon.start)
            await td.flush()
        going = False
        for n, count in enumerate(await asyncio.gather(*writers)):
            assert (await td.values(f"b{n}")).tolist() == [*range(count)]
        await td.append("late", 1)
        assert (await late)["rows"].tolist() == [1]
