"""Sparse adds and sketches through a handle."""

import numpy as np
import pytest

import tensord


def test_sparse_adds_wait_or_not_and_make_their_accumulator_again(td):
    counts = td.accumulator("counts", shape=(4, 2), dtype="int32")
    for wait in True, False:
        counts.add(1, indices=np.array([3, 0, 3], np.uint8), wait=wait)
        counts.add([[1, 2]], indices=[-3], wait=wait)
        counts.add(np.ones((20_000, 2), np.int32), indices=np.full(20_000, 2), wait=wait)
        assert counts.count == 3
        assert counts.value.tolist() == [[1, 1], [1, 2], [20_000, 20_000], [2, 2]]
        td.delete("counts")
    counts.add(np.ones((0, 5, 2), np.int32), indices=np.zeros((0, 5), int))
    with pytest.raises(tensord.InvalidError, match="tuple"):
        counts.add(1, indices=([0, 1], [1, 0]))
    counts.add(1, indices=[4], wait=False)
    with pytest.raises(tensord.RangeError, match="index 4"):
        td.flush()


def test_a_sparse_add_large_enough_for_the_pool(td):
    indices = np.random.default_rng(1).integers(1000, size=2_200_000)
    sums = td.accumulator("sums", shape=(1000,))
    sums.add(np.ones(len(indices), np.float32), indices=indices)
    assert np.array_equal(sums.value, np.bincount(indices))


def test_a_sketch(td):
    td.accumulator("waits", "quantiles").add(np.arange(100).reshape(4, 25), wait=False)
    waits = td["waits"]
    waits.add(100)
    assert waits.quantile(0.5) == 50 and waits.quantile([0, 0.9]).tolist() == [0, 90]
    assert waits.histogram(2)["counts"].tolist() == [50, 51]
    assert waits.histogram(1, range=(0, 9))["counts"].tolist() == [10]
    assert (waits.op, waits.count, waits.shape) == ("quantiles", 2, (101,))
    assert waits.take().tolist() == [*range(101)]
    td.delete("waits")
    waits.add((1.5, 2.5))
    assert waits.quantile(1) == 2.5
    with pytest.raises(tensord.InvalidError, match="op is not quantiles"):
        td.accumulator("sum").quantile(0.5)
