import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensord
from support.daemon import wait_until
from support.process import mapping_of

ROWS = np.arange(30, dtype=np.float32).reshape(10, 3)


@pytest.fixture
def points(td):
    buffer = td.buffer("points", shape=(3,), dtype="float32")
    assert buffer and len(buffer) == 0
    assert buffer.extend(ROWS) == 10
    return buffer


def test_properties(td, points):
    assert points.append([1, 2, 3]) == 11
    assert points.append(ROWS[0], wait=False) is None
    assert (len(points), points.total, points.capacity) == (12, 12, 16)
    assert (points.shape, points.dtype, points.attrs) == ((12, 3), np.float32, {})
    assert points.set_attrs({"unit": "m"}) == points.attrs == {"unit": "m"}
    assert (td.buffer("open").shape, td.buffer("open").dtype) == (None, None)


@pytest.mark.parametrize(
    "key",
    [
        *(3, -1, np.int64(2), [4, 7], [], np.array([-1, 0]), ROWS[:, 0] > 10),
        *np.s_[-4:, ::-2, 5:2, : 10**30],
        *(np.s_[2:5, 1], np.s_[3, ::2], np.s_[..., 0], ..., None),
    ],
)
def test_indexes_as_an_array_does(points, key):
    assert_array_equal(points[key], ROWS[key], strict=True)


def test_reads_are_writable_arrays(points):
    for values in (points.values, np.asarray(points), np.stack(list(points))):
        assert_array_equal(values, ROWS, strict=True)
        values[:] = 0
    assert np.asarray(points, np.int8).dtype == np.int8
    with pytest.raises(IndexError):
        points[10]


@pytest.mark.parametrize("op", ["sum", "mean", "min", "max", "var", "std", "argmin", "argmax"])
def test_reduces(points, op):
    for axis in (0, -1, None):
        assert_allclose(getattr(points, op)(axis=axis), getattr(ROWS, op)(axis), rtol=1e-6)
    assert isinstance(getattr(points, op)("all"), np.generic)


def test_quantile_and_histogram(points):
    assert_allclose(points.quantile(np.array([0.1, 0.5])), np.quantile(ROWS, [0.1, 0.5], 0), 1e-6)
    assert points.histogram(3)["counts"].tolist() == [10, 10, 10]


def test_replay_buffer(td):
    replay = td.buffer("replay", max_rows=50)
    for i in range(80):
        replay.append({"obs": np.full(4, i, np.float32), "action": i, "reward": i / 2})
    assert replay.shape == {"obs": (50, 4), "action": (50,), "reward": (50,)}
    assert replay.dtype == {"obs": "float32", "action": "int64", "reward": "float64"}
    assert (replay[0]["action"], replay["reward"][-1]) == (30, 39.5)
    batch = replay.sample(16)
    assert_array_equal(batch["obs"][:, 0], batch["action"])

    replay.set_priorities(np.arange(30, 80), np.eye(50, dtype=np.float32)[3])
    batch, info = replay.sample(5, prioritized=True, info=True)
    assert batch["action"].tolist() == info["positions"].tolist() == [33] * 5
    assert info["probabilities"].tolist() == [1] * 5
    with pytest.raises(tensord.DTypeError, match=r"\.values"):
        np.asarray(replay)


def test_named_dimensions(td):
    text = td.buffer("text", spec={"tokens": ("int32", ["T"]), "embedding": ("float16", ["T", 2])})
    text.append({"tokens": [5, 6], "embedding": np.ones((2, 2))})
    text.append({"tokens": [7], "embedding": np.zeros((1, 2))})
    assert text.values["tokens"].to_list() == [[5, 6], [7]]
    assert_array_equal(text[1]["embedding"], np.zeros((1, 2), np.float16), strict=True)
    with pytest.raises(tensord.ShapeError):
        text.append({"tokens": [7], "embedding": np.zeros((2, 2))})
    td.extend("copy", text.values)
    assert td["copy"].values["embedding"].to_list() == text.values["embedding"].to_list()


@pytest.mark.parametrize(
    ("spec", "wire"),
    [
        (np.float32, {"dtype": "float32"}),
        ((str, [None]), {"dtype": "string", "shape": [None]}),
        ({"dtype": np.int8, "shape": (2,)}, {"dtype": "int8", "shape": [2]}),
        ({"shape": "int8"}, {"record": {"shape": {"dtype": "int8"}}}),
        ({"record": {"a": {"shape": []}}}, {"record": {"a": {"shape": []}}}),
        (("bool", ("int8", [1])), {"tuple": [{"dtype": "bool"}, {"dtype": "int8", "shape": [1]}]}),
        (
            tensord.Spec("int8", [2, 3], [0, 1]),
            {"dtype": "int8", "shape": [2, 3], "layout": [0, 1]},
        ),
    ],
)
def test_ways_to_write_a_spec(td, spec, wire):
    assert td.buffer("b", spec).info["spec"] == wire


def test_latest(td):
    for weights in (td.buffer("slot", max_rows=1), td.buffer("history")):
        assert weights.latest() is None
        weights.extend([[1], [2], [3]])
        for after in (None, 0, 1):
            position, row = weights.latest(after=after)
            assert (position, row.tolist()) == (2, [3])
        assert weights.latest(after=2, timeout=0.01) is None
        threading.Timer(0.02, weights.append, [[4]]).start()
        assert weights.latest(after=2, timeout=60)[0] == 3


def test_follow(points):
    assert_array_equal(np.concatenate(list(points.follow(timeout=0, limit=4))), ROWS)
    batches = points.follow(start=-1)
    assert_array_equal(next(batches), ROWS[-1:])
    threading.Timer(0.02, points.append, [ROWS[0]]).start()
    assert_array_equal(next(batches), ROWS[:1])
    points.delete()
    with pytest.raises(tensord.NotFoundError):
        next(batches)


def test_drain(points):
    assert_array_equal(points.drain(4), ROWS[:4])
    assert (len(points), points.total) == (6, 10)


def test_set_shape(td):
    buffer = td.buffer("b", shape=[None, None])
    tensord.shapes.set_shape(buffer, [None, 3])
    assert buffer.shape == (0, None, 3)
    with pytest.raises(ValueError, match="4"):
        tensord.shapes.set_shape(buffer, [None, 4])


def test_large_reads_are_mapped_and_private(td):
    rows = np.random.default_rng(0).random((2048, 512))
    td.extend("large", rows)
    first = td.values("large")
    assert "memfd:" in mapping_of(first).name
    first[:] = 0
    second = td.values("large")
    del td["large"]
    td.close()
    assert_array_equal(second, rows)


def test_large_writes_and_reads_are_paged(start_daemon):
    rows = np.random.default_rng(0).integers(0, 255, (3000, 100), np.uint8)
    with tensord.connect(start_daemon("--max-message", "64K").address) as td:
        assert td.extend("b", rows) == 3000
        assert_array_equal(td["b"][::-1], rows[::-1])
        assert td.extend("lists", rows.tolist()) == 3000
        assert_array_equal(td["lists"].values, rows)


def test_accumulators(td):
    grad = td.accumulator("grad", op="mean")
    assert grad.add(np.array([1, 1], np.float32), weight=3) == 1
    grad.add(np.array([5, 9], np.float32), wait=False)
    assert (grad.count, grad.value.tolist(), grad.shape) == (2, [2, 3], (2,))
    assert td.accumulator("grad").op == td["grad"].op == "mean"
    with pytest.raises(TimeoutError):
        grad.take(count=3, timeout=0)
    assert pickle.loads(pickle.dumps(grad)).take(count=2).tolist() == [2, 3]
    assert grad and grad.count == 0
    td.buffer("plain")
    with pytest.raises(tensord.ExistsError):
        td.accumulator("plain")


def test_tensor_buffer_doubles(td):
    buffer = tensord.TensorBuffer(2, [2], name="shared", client=td)
    capacities = []
    for i in range(5):
        buffer.append([i, -i])
        capacities.append(buffer.capacity)
    assert (capacities, buffer.current_size) == ([2, 2, 4, 4, 8], 5)
    again = tensord.TensorBuffer(2, [2], name="shared", client=td)
    assert_array_equal(again.values, np.array([[i, -i] for i in range(5)], np.int32), strict=True)
    with pytest.raises(ValueError, match="inconsistent shape"):
        buffer.append([1, 2, 3])
    with pytest.raises(ValueError, match="scalar"):
        tensord.TensorBuffer(2, [], client=td)


def test_unnamed_tensor_buffers_are_temporary(td, daemon, monkeypatch):
    monkeypatch.setenv("TENSORD_ADDRESS", daemon.address)
    buffers = [tensord.TensorBuffer(1, [1], np.float32) for _ in range(2)]
    assert buffers[0].values.shape == (0, 1)
    assert sorted(td) == sorted(buffer.name for buffer in buffers)
    del buffers
    wait_until(lambda: not td.list(), "the buffers to go")


def test_a_mistyped_keyword_is_told_the_right_one(td):
    with pytest.raises(tensord.InvalidError, match=r'"dtpye"; it takes .*max_rows.*, dtype'):
        td.buffer("b", dtpye="float32")


def test_a_buffer_is_not_an_accumulator(td):
    td.buffer("b")
    with pytest.raises(tensord.ExistsError, match="it exists as a buffer, not an accumulator"):
        td.accumulator("b")


def test_a_no_wait_refusal_is_said_once(td):
    td.buffer("b", shape=(3,)).append([1, 2], wait=False)
    with pytest.raises(tensord.ShapeError, match=r"^a no-wait write was refused: .*got \[2\]$"):
        td.flush()
