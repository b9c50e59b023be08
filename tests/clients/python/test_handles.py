"""A handle whose buffer has gone makes it again, and `latest` sees that it is another."""

import json
import pickle
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensord
from support.daemon import wait_until

DEFINITION = {"dtype": "float32", "shape": [2], "max_rows": 5, "capacity": 3, "persist": False}
WRITES = {
    "append": lambda handle, wait: [handle.append(np.full(2, i), wait=wait) for i in range(7)],
    "typed": lambda handle, wait: [handle.append(np.full(2, i, "f4"), wait=wait) for i in range(7)],
    "list": lambda handle, wait: [handle.append([i, i], wait=wait) for i in range(7)],
    "tuple": lambda handle, wait: [handle.append((i, i), wait=wait) for i in range(7)],
    "extend": lambda handle, wait: handle.extend([(i, i) for i in range(7)], wait=wait),
}
EITHER_WAY = pytest.mark.parametrize("wait", [True, False])


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(persist=True)


def definition_of(handle):
    return {key: handle.info[key] for key in ("spec", "max_rows", "persist", "op", "attrs")}


@EITHER_WAY
@pytest.mark.parametrize("write", WRITES)
def test_a_deleted_buffer_comes_back_as_defined(td, daemon, write, wait):
    attrs = {"unit": ["m"]}
    ring = td.buffer("ring", **DEFINITION, attrs=attrs)
    defined = definition_of(ring)
    attrs["unit"].append("changed afterwards")
    with tensord.connect(daemon.address) as other:
        for handle in ring, pickle.loads(pickle.dumps(ring)):
            other.delete("ring")
            WRITES[write](handle, wait)
            handle.flush()
            assert definition_of(handle) == defined
            assert (handle.total, handle.values[:, 0].tolist()) == (7, [2, 3, 4, 5, 6])
        handle.client.close()


@EITHER_WAY
def test_records_ragged_rows_and_layouts_come_back(td, wait):
    for spec, row in [
        ({"obs": ("float16", ["T"]), "done": ("int8", ["T"])}, {"obs": [1, 2], "done": [0, 1]}),
        (("int32", [None]), np.arange(3, dtype="i4")),
        (tensord.Spec("int8", [2, 3], [0, 1]), np.ones((2, 3), "i1")),
        ((("int8", []), ("float32", [])), (1, 2)),
    ]:
        handle = td.buffer("b", spec)
        defined = definition_of(handle)
        handle.delete()
        handle.append(row, wait=wait)
        assert (definition_of(handle), len(handle)) == (defined, 1)
        handle.delete()


@EITHER_WAY
def test_what_a_definition_leaves_open_is_settled_again(td, daemon, wait):
    handle = td.buffer("b", dtype="float32")
    handle.append(np.ones(2))
    handle.delete()
    handle.append(np.ones(3), wait=wait)
    handle.flush()
    daemon.restart()
    assert (handle.shape, handle.dtype) == ((1, 3), np.float32)


@EITHER_WAY
def test_a_temporary_buffer_comes_back_after_a_restart_and_is_temporary(td, daemon, wait):
    with tensord.connect(daemon.address) as owner:
        handle = owner.buffer("b", dtype="int8", max_rows=2, temporary=True)
        daemon.restart()
        for row in range(3):
            handle.append(np.int64(row), wait=wait)
        with owner.run("finishing takes nothing away"):
            pass
        assert (handle.dtype, handle.values.tolist()) == (np.int8, [1, 2])
    wait_until(lambda: "b" not in td)


def test_rows_that_wait_in_the_ring_through_a_restart_make_their_buffer(td, daemon):
    handle = td.buffer("b", dtype="int16", temporary=True)
    handle.append(np.int64(-1), wait=False)
    td.flush()
    daemon.process.send_signal(signal.SIGSTOP)
    for row in range(100):
        handle.append(np.int64(row), wait=False)
    daemon.kill()
    daemon.start()
    assert (handle.dtype, handle.values.tolist()) == (np.int16, list(range(100)))


@EITHER_WAY
def test_an_accumulator_comes_back_as_defined(td, wait):
    made = td.accumulator("a", "max", dtype="float32", persist=False, attrs={"k": 1})
    for handle in made, pickle.loads(pickle.dumps(made)):
        td.delete("a")
        handle.add([1, 5], wait=wait)
        handle.add([3, 2], wait=wait)
        handle.flush()
        assert (handle.op, handle.info["persist"], handle.attrs) == ("max", False, {"k": 1})
        assert (handle.count, handle.dtype, handle.value.tolist()) == (2, np.float32, [3, 5])
    handle.client.close()


def test_a_tensor_buffer_comes_back_as_defined(td, daemon):
    buffer = tensord.TensorBuffer(3, [2], "int16", client=td)
    buffer.append([1, 2])
    daemon.restart()
    buffer.append([3, 4])
    assert (buffer.capacity, buffer.values.dtype, buffer.values.tolist()) == (3, np.int16, [[3, 4]])


@pytest.mark.parametrize("get", [tensord.Client.buffer, tensord.Client.__getitem__])
def test_a_handle_that_defines_nothing_keeps_what_it_found_until_it_deletes(td, get):
    defined = definition_of(td.buffer("b", **DEFINITION))
    handle = get(td, "b")
    td.delete("b")
    handle.append([1, 2], wait=False)
    assert definition_of(handle) == defined
    handle.delete()
    handle.append("afresh")
    assert (handle.dtype, handle.info["max_rows"]) == ("string", None)


def test_a_name_alone_leaves_an_ordinary_buffer_to_its_next_row(td):
    td.append("b", [1, 2])
    handle = td.buffer("b")
    td.delete("b")
    handle.append("text")
    assert handle.values.tolist() == ["text"]


@EITHER_WAY
def test_another_definition_that_came_first_stands(td, wait):
    handle = td.buffer("b", dtype="float32", max_rows=5)
    td.delete("b")
    td.create("b", dtype="float64", max_rows=9)
    handle.append(np.float32(1), wait=wait)
    handle.flush()
    assert (len(handle), handle.dtype, handle.info["max_rows"]) == (1, np.float64, 9)


def test_create_false_and_reads_make_nothing(td):
    handle = td.buffer("b", max_rows=5)
    td.delete("b")
    for call in (
        lambda: handle.append(1, create=False),
        lambda: handle.extend([1], create=False),
        lambda: (handle.append(np.ones(1), wait=False, create=False), td.flush()),
        lambda: handle.values,
    ):
        with pytest.raises(tensord.NotFoundError):
            call()
    assert "b" not in td


def test_a_definition_too_large_for_a_record_still_arrives(td):
    handle = td.buffer("b", attrs={"notes": "x" * 60_000})
    td.delete("b")
    handle.append(np.ones(1000), wait=False)
    assert (len(handle), len(handle.attrs["notes"])) == (1, 60_000)


def test_no_row_is_lost_or_doubled_among_deletes(td, daemon):
    handle, done = td.buffer("b", dtype="int32", max_rows=10**6), threading.Event()
    chance = random.Random(11)

    def write():
        for number in range(20_000):
            handle.append(np.int64(number), wait=chance.random() < 0.05)
        handle.flush()
        done.set()

    with tensord.connect(daemon.address) as other, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not (done.is_set() or writing.done()):
            try:
                rows = other.values("b")
            except tensord.NotFoundError:
                continue
            assert (other.info("b")["max_rows"], rows.dtype) == (10**6, np.int32)
            assert (np.diff(rows) == 1).all()
            other.delete("b")
        writing.result()


@pytest.mark.parametrize("count", [3, 10, 50])
@pytest.mark.parametrize("max_rows", [1, None])
def test_latest_gives_the_newest_row_of_a_buffer_made_anew(td, daemon, count, max_rows):
    weights = td.buffer("weights", max_rows=1, temporary=True)
    weights.extend(np.arange(10))
    seen, _ = weights.latest()
    daemon.restart()
    assert weights.latest(after=seen) is None
    td.create("weights", max_rows=max_rows)
    td.extend("weights", 100 + np.arange(count))
    newest = (count - 1, 99 + count)
    assert weights.latest(after=int(seen)) == newest
    assert td["weights"].latest(after=pickle.loads(pickle.dumps(seen))) == newest
    position, _ = weights.latest(after=seen)
    assert weights.latest(after=position) is None
    td.extend("weights", [1, 2, 3])
    assert weights.latest(after=position) == (count + 2, 3)


def test_latest_waits_through_a_delete(td):
    weights = td.buffer("weights")
    weights.extend(np.arange(10))
    seen, _ = weights.latest()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(weights.latest, seen, 60)
        wait_until(lambda: td.stats()["connections"] >= 2)
        td.delete("weights")
        td.extend("weights", [7, 8])
        assert waiting.result() == (1, 8)


def test_a_position_is_an_integer(td):
    weights = td.buffer("weights")
    weights.extend([5, 6])
    position, _ = weights.latest()
    assert isinstance(position, int)
    assert (repr(position), json.dumps(position), position + 1, {1: "a"}[position]) == (
        "1",
        "1",
        2,
        "a",
    )
    assert td.gather("weights", [position], absolute=True).tolist() == [6]
    assert weights.latest(after=5) is None
