"""`deadline` bounds the daemon's silence, and `timeout` only a wait for data."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import msgpack
import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from support.pausing import paused
from support.proxy import Proxy

SHORT = 0.2  # for a daemon that is paused
AMPLE = 1.0  # for one that must answer in time, on a busy machine


def patiently(call):
    """For a read or a flush, which a busy machine may hold up past a short deadline."""

    def attempt():
        try:
            return [call()]
        except tensord.ConnectionError as error:
            assert error.data["silent"]
            return None

    return wait_until(attempt)[0]


def connect(address):
    return patiently(lambda: tensord.connect(address, deadline=SHORT))


def silence(call):
    with pytest.raises(tensord.ConnectionError, match="deadline") as caught:
        call()
    error = caught.value
    assert not isinstance(error, TimeoutError) and error.data["silent"] == 1
    assert ("outcome is unknown" in str(error)) == (error.data.get("outcome") == "unknown")
    return error.data.get("outcome")


@pytest.mark.parametrize("deadline", [0, -1, float("nan")])
def test_it_must_be_positive(daemon, deadline):
    with pytest.raises(tensord.InvalidError, match="deadline"):
        tensord.connect(daemon.address, deadline=deadline)


def test_it_bounds_connecting(daemon):
    with paused(daemon):
        assert silence(lambda: tensord.connect(daemon.address, deadline=SHORT)) is None


@pytest.mark.parametrize(
    ("call", "outcome", "size"),
    [
        (lambda td: td.stats(), None, 0),
        (lambda td: td.tail("b", 0), None, 0),
        (lambda td: td.take("sum", timeout=600), "unknown", 0),
        (lambda td: td.allreduce("round", 1, 2), "unknown", 0),
        (lambda td: td.append("b", 1), "unknown", 1),
        (lambda td: td.extend("b", np.ones(1 << 21)), None, 0),
    ],
    ids=["read", "tail", "take", "allreduce", "write", "write-sent-in-part"],
)
def test_it_bounds_a_call_and_tells_the_outcome(daemon, wire, call, outcome, size):
    wire.call("create", "b", {})
    with connect(daemon.address) as td:
        with paused(daemon):
            assert silence(lambda: call(td)) == outcome
        assert patiently(lambda: td.info("b"))["size"] == size


def test_it_bounds_a_full_ring_and_a_flush_and_loses_nothing(daemon):
    with tensord.connect(daemon.address, deadline=AMPLE) as td:
        td.append("b", np.zeros(1000), wait=False)
        count = 1

        def fill():
            nonlocal count
            while True:
                td.append("b", np.full(1000, float(count)), wait=False)
                count += 1

        with paused(daemon):
            assert silence(fill) is None
            assert silence(td.flush) == "unknown"
        assert patiently(lambda: td.values("b"))[:, 0].tolist() == list(range(count))


@pytest.mark.parametrize("ending", ["td.close()", "pass"], ids=["close", "exit"])
def test_it_bounds_the_end(start_script, daemon, wire, ending):
    process = start_script(
        f"""
        td = tensord.connect(sys.argv[1], deadline={AMPLE})
        td.append("b", 1, wait=False)
        print(flush=True)
        input()
        td.append("b", 2, wait=False)
        {ending}
        """,
        daemon.address,
    )
    process.stdout.readline()
    with paused(daemon):
        _, err = process.communicate("\n", timeout=60)
    assert err.count("deadline of 1 seconds, so the outcome is unknown") == 1, err
    wait_until(lambda: wire.call("info", "b")["size"] == 2, "the ring's last row")


def test_it_cuts_retry_short(daemon):
    td = tensord.connect(daemon.address, retry=600, deadline=AMPLE)
    daemon.kill()
    assert silence(td.stats) is None


@pytest.mark.parametrize("local", [True, False], ids=["unix", "tcp"])
def test_a_wait_outlasts_it_until_the_daemon_is_paused(start_daemon, tcp_address, local):
    daemon = start_daemon("--listen", tcp_address, env={"TENSORD_TOKEN": "secret"})
    address = daemon.address if local else tcp_address
    with (
        ThreadPoolExecutor() as pool,
        tensord.connect(address, token="secret", deadline=AMPLE) as td,
    ):
        td.create("b")
        waits = [pool.submit(td.tail, "b", 0), pool.submit(td.allreduce, "round", 1, 2)]
        with pytest.raises(tensord.TimeoutError):
            td.take("sum", timeout=1.6 * AMPLE)
        assert not any(wait.done() for wait in waits)
        with paused(daemon):
            assert [silence(lambda w=wait: w.result(60)) for wait in waits] == [None, "unknown"]


def test_a_long_query_outlasts_it(daemon):
    def slow(request, response):
        time.sleep(1.6 * AMPLE if request[0] == "reduce" else 0)
        return msgpack.packb(response)

    with Proxy(daemon, respond=slow) as proxy, tensord.connect(proxy.address, deadline=AMPLE) as td:
        td.extend("b", [1, 2])
        assert td.reduce("b", "sum") == 3


def test_it_survives_pickling(daemon):
    with tensord.connect(daemon.address, deadline=AMPLE) as td:
        client, buffer, run = pickle.loads(pickle.dumps((td, td.buffer("b"), td.run("r"))))
        with paused(daemon), ThreadPoolExecutor() as pool:
            calls = [client.stats, lambda: len(buffer), lambda: run.info]
            assert list(pool.map(silence, calls)) == [None] * 3
        client.close()
        buffer.client.close()


def test_a_clean_stop_ends_a_take_with_nothing_taken_and_a_tail_goes_on(start_daemon):
    daemon = start_daemon(persist=True)
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        td, *clients = (stack.enter_context(tensord.connect(daemon.address)) for _ in range(5))
        td.create("b")
        td.accumulate("sum", 5)
        cursor = td.changes(None)["cursor"]
        before = td.stats()["requests"]
        ended = [
            pool.submit(clients[0].take, "sum", count=2),
            pool.submit(clients[1].allreduce, "round", 1, 2),
        ]
        rows = pool.submit(next, tensord.Buffer(clients[2], "b").follow())
        changes = pool.submit(clients[3].changes, cursor)
        asked = iter(range(before + 5, 1 << 60))  # the four waits, and each `stats`
        wait_until(lambda: td.stats()["requests"] >= next(asked), "the waits")
        daemon.restart()
        for wait in ended:
            error = wait.exception(60)
            assert isinstance(error, tensord.TimeoutError) and error.data["stopping"] == 1
        td.append("b", 7)
        assert rows.result(60).tolist() == [7]
        assert isinstance(changes.exception(60), tensord.RangeError)  # as after any restart
        assert clients[0].take("sum") == {"count": 1, "value": 5}


def test_an_error_has_data_that_survives_pickling(start_daemon):
    daemon = start_daemon("--max-buffers", "1")
    with tensord.connect(daemon.address) as td:
        td.create("a")
        with pytest.raises(tensord.LimitError) as limit:
            td.create("b")
        with pytest.raises(tensord.NotFoundError) as missing:
            td.info("b")
    copy = pickle.loads(pickle.dumps(limit.value))
    assert (copy.data["limit"], copy.data["max"], str(copy)) == ("max_buffers", 1, str(limit.value))
    assert missing.value.data == tensord.ConnectionError("made by hand").data == {}


def test_a_call_that_the_daemon_lacks_names_its_version(daemon):
    def older(request, response):
        if request[0] == "hello":
            response[3]["version"] = "1.0.9"
        elif request[0] == "changes":
            option = next(iter(request[1][1]))
            response[2:] = [1, "no", {"option": option, "unknown": 1}], None
        return msgpack.packb(response)

    with Proxy(daemon, respond=older) as proxy, tensord.connect(proxy.address) as td:
        for call in (lambda: td.call("transmogrify"), lambda: td.call("changes", None, runs=True)):
            with pytest.raises(tensord.InvalidError, match=r"1\.0\.9.*tensorctl stop") as caught:
                call()
            assert caught.value.data["version"] == "1.0.9"
        with pytest.raises(tensord.InvalidError, match=r"^no$"):
            td.call("changes", None, misspelt=True)
