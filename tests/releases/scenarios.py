"""Where client and daemon lean on each other most. test_programs.py runs these in mixtures, so
they keep to what the first release could do."""

import itertools
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord
from support.daemon import wait_until

TOKEN = "a test's token"


@pytest.fixture
def daemon(start_daemon, tcp_address):
    return start_daemon("--listen", tcp_address, persist=True, env={"TENSORD_TOKEN": TOKEN})


@pytest.fixture(params=["local", "tcp"])
def anywhere(request, daemon, tcp_address):
    address = daemon.address if request.param == "local" else tcp_address
    with tensord.connect(address, token=TOKEN) as client:
        yield client


def start_waiting(daemon, wait):
    """Calls `wait(None)` in a thread, and gives its future once the daemon has the request."""
    with suppress(tensord.TimeoutError):
        wait(0.001)  # opens whatever connection a wait needs
    future = Future()

    def run():
        try:
            future.set_result(wait(None))
        except Exception as error:
            future.set_exception(error)

    with daemon.connect() as wire:
        own = itertools.count(wire.call("stats")["requests"] + 1)
        threading.Thread(target=run, daemon=True).start()
        wait_until(lambda: wire.call("stats")["requests"] > next(own), "the wait to arrive")
    return future


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_tail_waits_through_a_restart(daemon, td, end):
    td.append("b", 1)
    waiting = start_waiting(daemon, lambda timeout: td.tail("b", 1, timeout=timeout))
    getattr(daemon, end)()
    daemon.start()
    td.append("b", 2)
    assert waiting.result(60)["rows"].tolist() == [2]


def test_following_goes_on_through_a_clean_restart(daemon, td):
    td.append("b", 1)
    batches = td["b"].follow()
    assert next(batches).tolist() == [1]
    waiting = start_waiting(
        daemon, lambda timeout: td.tail("b", 1, timeout=timeout) if timeout else next(batches)
    )
    daemon.restart()
    td.append("b", 2)
    assert waiting.result(60).tolist() == [2]


def test_a_clean_stop_ends_a_take_as_a_lost_connection(daemon, td):
    td.create("sum", op="sum", persist=True)
    td.accumulate("sum", 5)
    waiting = start_waiting(daemon, lambda timeout: td.take("sum", count=2, timeout=timeout))
    daemon.restart()
    with pytest.raises(tensord.ConnectionError):
        waiting.result(60)
    assert td.take("sum", timeout=0) == {"count": 1, "value": 5}


def test_changes_wake_for_their_pattern_alone(daemon, td):
    cursor = td.changes(pattern="a/*")["cursor"]
    waiting = start_waiting(
        daemon, lambda timeout: td.changes(cursor, pattern="a/*", timeout=timeout)
    )
    td.append("b/x", 1)
    td.set_run("a/run", {"lr": 1})
    td.append("a/x", 1)
    answer = waiting.result(60)
    assert (answer["changed"], answer["deleted"]) == (["a/x"], [])
    daemon.restart()
    with pytest.raises(tensord.RangeError):
        td.changes(answer["cursor"], timeout=0)


@pytest.mark.parametrize("count", [1, 7])
def test_warn_counts_each_refused_log(anywhere, daemon, count):
    anywhere.buffer("r/taken")
    with pytest.warns(RuntimeWarning, match="dropped"), anywhere.run("r", on_error="warn") as run:
        run.log({"good": 0})
        run.flush()
        # Paused, it refuses them all at once, and so has to say how many there were.
        # Today's client reads no count from a message, so it asks an older daemon about each log.
        if "errors" in anywhere.call("hello")["features"] or not hasattr(tensord.Error, "data"):
            daemon.process.send_signal(signal.SIGSTOP)
        for _ in range(count):
            run.log({"taken": 1})
        run.log({"good": 1})
        daemon.process.send_signal(signal.SIGCONT)
    assert run.dropped == count
    assert run["good"]["value"].tolist() == [0, 1]


def test_a_refusal_outlives_a_kill(anywhere, daemon):
    buffer = anywhere.buffer("b", shape=[2])
    daemon.kill()
    daemon.start()
    with pytest.raises(
        tensord.ShapeError, match=r"^a no-wait write was refused.*inconsistent shape"
    ):
        buffer.append(np.zeros(3), wait=False)
        daemon.kill()
        daemon.start()
        anywhere.flush()
    anywhere.flush()


def test_no_wait_writes_count_once_through_kills(anywhere, daemon):
    rows, run = anywhere.buffer("rows"), anywhere.run("r")
    anywhere.create("sum", op="sum", persist=True)
    for n in range(900):
        if n % 300 == 200:
            daemon.process.send_signal(signal.SIGSTOP)  # so that some are left unread
        if n % 300 == 250:
            daemon.kill()
            daemon.start()
            anywhere.flush()
        rows.append(np.full(3, n), wait=False)
        run.log({"scalar": n, "text": str(n)})
        anywhere.accumulate("sum", n, wait=False)
    assert rows.values.tolist() == [[n] * 3 for n in range(900)]
    assert run["scalar"]["value"].tolist() == list(range(900))
    assert run["text"]["value"].tolist() == [str(n) for n in range(900)]
    assert anywhere.take("sum") == {"count": 900, "value": sum(range(900))}


def test_what_passes_the_message_limit_is_paged(start_daemon, tcp_address):
    start_daemon("--max-message", "16K", "--listen", tcp_address, env={"TENSORD_TOKEN": TOKEN})
    rows = np.random.default_rng(1).random((900, 20))
    ragged = [list(range(n % 40)) for n in range(900)]
    with tensord.connect(tcp_address, token=TOKEN) as td:
        td.extend("dense", rows)
        td.extend("ragged", ragged)
        assert_array_equal(td["dense"][100:800:3], rows[100:800:3])
        assert td["ragged"].values.to_list() == ragged
        assert_array_equal(np.concatenate(list(td["dense"].follow(timeout=0))), rows)


def is_mapped(array):
    lines = Path("/proc/self/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if "memfd:" in line]
    return any(int(start, 16) <= array.ctypes.data < int(stop, 16) for start, stop in spans)


def test_mapped_reads_outlive_their_rows_and_their_daemon(daemon, td):
    rows = np.random.default_rng(2).random((1024, 512))
    buffer = td.buffer("b", max_rows=1024)
    for part in np.split(rows, 16):
        buffer.extend({"x": part, "n": np.arange(64)})
    whole, middle = buffer["x"], buffer[301:907]["x"]
    assert is_mapped(whole) and is_mapped(middle)
    buffer.extend({"x": -rows, "n": np.arange(1024)})
    daemon.kill()
    daemon.start()
    assert_array_equal(buffer["x"], -rows)
    assert_array_equal(whole, rows)
    assert_array_equal(middle, rows[301:907])


def test_batches_and_large_writes_come_whole_whatever_either_side_can_share(td):
    rows = np.arange(2200)[:, None] + np.zeros(1024)
    for part in rows[:50], rows[50:100], rows[100:]:
        td.extend("replay", part)
    for batch in [td.sample("replay", 8) for _ in range(8)]:
        assert_array_equal(batch["rows"], rows[batch["positions"]])
    weights = {f"layer{i}": part for i, part in enumerate(np.split(rows[:200], 4))}
    td.buffer("weights", max_rows=1).append(weights)
    for name, held in td.values("weights").items():
        assert_array_equal(held[0], weights[name])


def test_racing_new_runs_get_a_name_each(daemon, td):
    def open_new(_):
        with tensord.connect(daemon.address) as own:
            return own.run("r", mode="new").name

    with ThreadPoolExecutor(6) as pool:
        names = list(pool.map(open_new, range(6)))
    assert sorted(names) == [run["name"] for run in td.runs()]
    assert len(names) == 6 and td.list() == []


def test_parties_reduce_together(anywhere):
    def join(rank):
        return anywhere.allreduce("sync", np.full(20_000, rank), parties=3, rank=rank, timeout=60)

    with ThreadPoolExecutor(3) as pool:
        assert all((total == 3).all() for total in pool.map(join, range(3)))
