"""Calls that are given up: order holds, nothing taken is lost, and logging resumes."""

import os
import random
import signal
import threading
from contextlib import suppress

import msgpack
import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from support.pausing import interrupt, paused
from support.process import open_files
from support.proxy import Proxy


@pytest.mark.parametrize("wait", [True, False])
def test_nothing_overtakes_an_interrupted_write(daemon, td, wait):
    td.append("b", 0.0, wait=False)
    td.flush()
    with paused(daemon):
        interrupt(lambda: td.extend("b", np.ones(20_000)))
        interrupt(lambda: td.append("b", 2.0, wait=wait))  # which is held back, and so dropped
    td.append("b", 3.0, wait=wait)
    assert td.values("b").tolist() == [0, *[1] * 20_000, 3]


def test_an_interrupted_create_keeps_earlier_temporary_buffers(daemon, td):
    td.create("first", temporary=True)
    with paused(daemon):
        interrupt(lambda: td.create("second", temporary=True))
    assert list(td) == ["first", "second"]


def test_a_signal_handler_may_use_a_client_that_awaits_an_interrupted_write(daemon, td):
    def resume_and_write():
        daemon.process.send_signal(signal.SIGCONT)
        return td.append("b", 2)

    with paused(daemon):
        interrupt(lambda: td.append("b", 1))
        interrupt(td.stats, once=resume_and_write)
    assert td.values("b").tolist() == [1, 2]


@pytest.mark.parametrize("rows", [np.arange(10), np.arange(300_000), np.array([*"abcdefghij"])])
def test_an_interrupted_drain_is_kept_and_given_within_each_limit(daemon, td, rows):
    td.extend("q", rows)
    td.append("other", 1)
    with paused(daemon):
        interrupt(lambda: td.drain("q"))
    assert td.info("q")["size"] == 0
    assert td.drain("other").tolist() == [1]
    td.extend("q", rows[:1])
    parts = [td.drain("q", limit=3), td.drain("q", limit=4), td.drain("q"), td.drain("q")]
    expected = [rows[:3], rows[3:7], rows[7:], rows[:1]]
    assert [part.tolist() for part in parts] == [part.tolist() for part in expected]


@pytest.mark.parametrize("plain", [False, True])
def test_an_interrupted_drain_of_nothing_is_not_kept(daemon, td, plain):
    td.create("q")
    with paused(daemon):
        interrupt(lambda: td.drain("q", plain=plain))
    td.append("q", 1)
    assert list(td.drain("q", plain=plain)) == [1]


def test_an_interrupted_take_is_kept_for_this_process_alone(daemon, td):
    td.accumulate("sum", 5)
    with paused(daemon):
        interrupt(lambda: td.take("sum"))
    td.accumulate("sum", 7)
    if (child := os.fork()) == 0:
        try:
            os._exit(int(td.take("sum", timeout=0)["value"]))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert td.take("sum", timeout=0) == {"count": 1, "value": 5}


def sockets():
    return {link for link in open_files("self") if "socket:" in link}


@pytest.mark.parametrize("method", ["take", "allreduce"])
def test_an_interrupted_wait_is_withdrawn_and_its_connection_kept(td, wire, method):
    before = sockets()
    interrupt(lambda: td.take("x") if method == "take" else td.allreduce("x", 100, 2))
    td.stats()
    assert sockets() <= before
    if method == "take":
        wire.call("accumulate", "x", 1)
        assert td.info("x")["size"] == 1
    else:
        wire.send("allreduce", "x", 1, 2)
        assert td.allreduce("x", 2, 2) == 3


def test_the_pages_of_an_interrupted_drain_are_kept(start_daemon):
    daemon, pages, released = start_daemon("--max-message", "64K"), [], threading.Event()

    def hold_the_third_page(request, response):
        if request[0] == "drain" and response[2] is None:
            pages.append(request)
            if len(pages) == 3:
                released.wait(60)
        return msgpack.packb(response)

    with Proxy(daemon, respond=hold_the_third_page) as proxy, tensord.connect(proxy.address) as td:
        td.extend("q", np.arange(50_000))
        interrupt(lambda: td.drain("q"), once=lambda: len(pages) == 3)
        released.set()
        assert np.concatenate([td.drain("q") for _ in range(3)]).tolist() == list(range(50_000))


def test_a_signal_that_comes_with_the_answer_loses_nothing(daemon):
    def signal_first(request, response):
        if request[0] == "drain" and not signalled:
            signalled.append(True)
            # To this thread, so that it breaks none of the caller's system calls.
            signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        return msgpack.packb(response)

    signalled = []
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with Proxy(daemon, respond=signal_first) as proxy, tensord.connect(proxy.address) as td:
            td.extend("q", [1, 2])
            with pytest.raises(KeyboardInterrupt):
                td.drain("q")
            assert td.drain("q").tolist() == [1, 2]
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_close_reports_what_is_kept_and_it_can_still_be_had(daemon, td):
    td.extend("q", [1, 2])
    with paused(daemon):
        interrupt(lambda: td.drain("q"))
    td.stats()
    with pytest.raises(tensord.ConnectionError, match=r'drain.*"q"') as caught:
        td.close()
    assert caught.value.data == {"kept": 1}
    assert td.drain("q").tolist() == [1, 2]
    with pytest.raises(tensord.ConnectionError, match="closed"):
        td.drain("q")


def test_close_does_not_hang_on_a_take_that_a_paused_daemon_owes(daemon):
    td = tensord.connect(daemon.address, deadline=1)
    with paused(daemon):
        interrupt(lambda: td.take("sum"))
        with pytest.raises(tensord.ConnectionError, match="take or drain") as caught:
            td.close()
    assert caught.value.data == {"outcome": "unknown"}


def test_exit_reports_what_is_kept(start_script, daemon, td):
    td.accumulate("sum", 1)
    process = start_script(
        """
        td = tensord.connect(sys.argv[1], deadline=1)
        print(flush=True)
        input()
        try:
            td.take("sum")
        except tensord.ConnectionError:
            print(flush=True)
        input()
        """,
        daemon.address,
    )
    process.stdout.readline()
    with paused(daemon):
        print(file=process.stdin, flush=True)
        process.stdout.readline()
    wait_until(lambda: td.info("sum")["size"] == 0, "the take")
    _, err = process.communicate("\n", timeout=60)
    assert err.count('an interrupted take removed data from "sum"') == 1, err


@pytest.mark.parametrize("seed", range(2))
def test_threads_that_keep_running_out_of_time_lose_and_reorder_nothing(daemon, td, seed):
    """The deadline is so short that calls are given up at every stage."""
    chance, stop, drained, acknowledged = random.Random(seed), threading.Event(), [], []
    hasty = tensord.Client(daemon.address, deadline=0.002)
    td.create("q", dtype="int64", shape=[])

    def write():
        for number in range(1 << 60):
            if stop.is_set():
                return
            with suppress(tensord.ConnectionError):
                hasty.extend("q", np.full(1 + number % 3 * 5000, number), wait=number % 2 == 0)
                acknowledged.append(number)

    def drain():
        while not stop.is_set():
            with suppress(tensord.ConnectionError):
                drained.append(np.unique(hasty.drain("q"), return_index=True))

    threads = [threading.Thread(target=write), threading.Thread(target=drain)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(15):
            count = len(acknowledged)
            wait_until(lambda count=count: len(acknowledged) > count, "a write")
            with paused(daemon):
                stop.wait(chance.uniform(0, 0.02))
    finally:
        stop.set()
        for thread in threads:
            thread.join()

    def drain_the_rest():
        with suppress(tensord.ConnectionError):
            drained.append(np.unique(hasty.drain("q"), return_index=True))
            return len(drained[-1][0]) == 0

    wait_until(drain_the_rest, "the last rows")
    hasty.close()
    numbers = [int(n) for values, first in drained for n in values[np.argsort(first)]]
    assert numbers == sorted(set(numbers)) and set(acknowledged) <= set(numbers)


@pytest.mark.filterwarnings("ignore:run 'r' goes on")
@pytest.mark.parametrize("size", [10_000, 100_000, 4_000_000], ids=["ring", "request", "part"])
def test_logging_resumes_as_soon_as_the_daemon_answers(daemon, size):
    with tensord.connect(daemon.address, deadline=1) as td:
        run, values = td.run("r", on_error="warn"), {"loss": 1.0, "image": bytes(size)}
        run.log(values, step=0)
        run.flush()
        calls = 1
        with paused(daemon):
            while run.dropped < (1000 if size < 1e6 else 200):  # too many to wait for each
                run.log(values, step=calls)
                calls += 1
        dropped = run.dropped

        def logs():
            nonlocal calls
            before = run.dropped
            run.log(values, step=calls)
            calls += 1
            return run.dropped == before

        wait_until(logs, "logging to resume", seconds=8)  # a rest by the clock would last 10
        run.flush()
        whole = np.intersect1d(*(td.values(f"r/{key}", fields=["step"])["step"] for key in values))
        assert dropped <= run.dropped == calls - len(whole)
