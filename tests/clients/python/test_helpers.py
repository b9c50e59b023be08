"""shapes, ragged, Ragged and Spec, which need no daemon."""

import itertools
import pickle
import random

import numpy as np
import pytest

import tensord
from tensord import Ragged, Spec, ragged, shapes


@pytest.mark.parametrize(
    ("function", "arguments", "result"),
    [
        (shapes.as_list, [(np.int64(2), None)], [2, None]),
        (shapes.dims, [None], None),
        (shapes.rank, [()], 0),
        (shapes.is_fully_defined, [[2, None]], False),
        (shapes.num_elements, [[2, 3]], 6),
        (shapes.num_elements, [[0, None]], None),
        (shapes.is_compatible_with, [[2, None], [None, 3]], True),
        (shapes.is_compatible_with, [[2], [2, 1]], False),
        (shapes.merge_with, [[2, None], [None, 3]], [2, 3]),
        (shapes.concatenate, [[2], [None]], [2, None]),
        (shapes.concatenate, [[2], None], None),
        (shapes.with_rank, [None, 2], [None, None]),
        (shapes.with_rank_at_least, [[1, 2], 1], [1, 2]),
        (shapes.assert_has_rank, [None, 3], None),
        (shapes.constant_value_as_shape, [np.array([2, -1])], [2, None]),
        (ragged.get_positive_axis, [-1, 3], 2),
        (ragged.assert_splits_match, [[[[0, 2]], [np.array([0, 2], np.int32)]]], None),
        (ragged.lengths_to_splits, [[2, 0, 1]], [0, 2, 2, 3]),
        (ragged.repeat, [[[1, 2], [3, 4]], [1, 2], 1], [[1, 2, 2], [3, 4, 4]]),
        (ragged.repeat_ranges, [list("abc"), [0, 2, 3], [2, 1]], list("ababc")),
        (ragged.convert_to_int_tensor, [np.arange(6, dtype=">i2")[::2], "x"], [0, 2, 4]),
    ],
)
def test_answers(function, arguments, result):
    got = function(*arguments)
    assert (got.tolist() if isinstance(got, np.ndarray) else got) == result


@pytest.mark.parametrize(
    ("function", "arguments", "error"),
    [
        (shapes.as_list, [None], ValueError),
        (shapes.dims, [[-2]], ValueError),
        (shapes.dims, [[1.5]], TypeError),
        (shapes.dims, [7], TypeError),
        (shapes.dims, [[2**70]], ValueError),
        (shapes.dims, [itertools.repeat(1)], tensord.LimitError),
        (shapes.with_rank, [None, 10**12], tensord.LimitError),
        (shapes.num_elements, [[2**40, 2**40]], IndexError),
        (shapes.assert_is_compatible_with, [[2], [3]], ValueError),
        (shapes.assert_has_rank, [[2], 2], ValueError),
        (shapes.with_rank_at_least, [[2], 2], ValueError),
        (ragged.get_positive_axis, [3, 3], ValueError),
        (ragged.get_positive_axis, [-1, None], ValueError),
        (ragged.convert_to_int_tensor, [[1.0], "x"], TypeError),
        (ragged.convert_to_int_tensor, [[2**31], "x"], TypeError),
        (ragged.convert_to_int_tensor, [[1], "x", "float32"], TypeError),
        (ragged.assert_splits_match, [[[[0, 2]], [[1, 3]]]], ValueError),
        (ragged.lengths_to_splits, [[-1]], ValueError),
        (ragged.repeat, [[1, 2], [1, 2, 3], 0], ValueError),
        (ragged.repeat, [[1, 2], 2**62, 0], tensord.LimitError),
        (ragged.repeat_ranges, [[1], [], 1], ValueError),
        (ragged.repeat_ranges, [[1], [0, 2], 1], IndexError),
        (Ragged, [[1, 2], [[0, 3]]], ValueError),
        (Ragged, [[1, 2], [[0, 2, 1, 2]]], ValueError),
        (Ragged, [[1, 2], []], ValueError),
        (Spec, ["tuple", [1, 2]], ValueError),
        (Spec, ["tuple", 1], ValueError),
        (Spec, ["float33", [1]], ValueError),
        (Spec, ["float32", [2, 3], [0, 0]], ValueError),
        (Spec.from_pyval, [object()], TypeError),
    ],
)
def test_refusals(function, arguments, error):
    with pytest.raises(error) as caught:
        function(*arguments)
    assert isinstance(caught.value, tensord.Error)


def test_ragged_indexes_as_nested_lists_do():
    rng = random.Random(1)
    nested = [[rng.sample(range(9), rng.randrange(3)) for _ in range(n % 4)] for n in range(9)]
    middle = list(itertools.chain(*nested))
    splits = [ragged.lengths_to_splits(list(map(len, level))) for level in (nested, middle)]
    value = pickle.loads(pickle.dumps(Ragged(list(itertools.chain(*middle)), splits)))

    assert (len(value), value.shape, value.to_list()) == (9, (9, None, None), nested)
    assert [row.to_list() for row in value] == nested
    assert isinstance(value[-2][0], np.ndarray)
    assert value[-2, 1].tolist() == nested[-2][1]
    for _ in range(200):
        key = slice(rng.randint(-11, 11), rng.randint(-11, 11), rng.choice([1, 1, 2, -1, -3]))
        assert value[key].to_list() == nested[key]
    with pytest.raises(tensord.RangeError):
        value[9]


def test_ragged_pads():
    value = Ragged(np.array([1, 2, 3], np.uint8), [[0, 2, 2, 3]])
    assert value.to_padded(9).tolist() == [[1, 2], [9, 9], [3, 9]]
    assert value.to_padded(9).dtype == np.uint8
    assert value.to_padded(-1)[1].tolist() == [-1, -1]
    assert np.isnan(value.to_padded(np.nan)[1]).all()
    deep = Ragged([1, 2, 3], [[0, 2, 3], [0, 1, 3, 3]])
    assert deep.to_padded(0).tolist() == [[[1, 0], [2, 3]], [[0, 0], [0, 0]]]
    assert Ragged(["a"], [[0, 0, 1]]).to_padded("<pad>").tolist() == [["<pad>"], ["a"]]


def test_spec_of_an_array():
    spec = Spec(np.float32, (2, 3))
    assert (spec.element_type(), spec.dimensions(), spec.layout()) == ("float32", [2, 3], [1, 0])
    assert not spec.is_tuple()
    assert spec == Spec("float32", [2, 3], [1, 0]) == pickle.loads(pickle.dumps(spec))
    assert len({spec, Spec("float32", [2, 3]), Spec("float32", [2, 3], [0, 1])}) == 2
    with pytest.raises(ValueError, match="tuple"):
        spec.tuple_shapes()


def test_spec_from_pyval_keeps_order_and_nesting():
    spec = Spec.from_pyval((np.zeros((2, 3), np.int8, order="F"), (1.5, "text")))
    first, inner = spec.tuple_shapes()
    assert (spec.is_tuple(), spec.element_type()) == (True, "tuple")
    assert first == Spec("int8", [2, 3], [0, 1])
    assert inner.tuple_shapes() == [Spec("float64", []), Spec("string", [])]
    assert eval(repr(spec)) == spec
    with pytest.raises(ValueError, match="tuple"):
        spec.dimensions()
