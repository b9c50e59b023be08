"""TensorFlow's helpers for ragged tensors, on NumPy arrays. They need no daemon."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensord import _dtypes, _native, _values
from tensord._errors import DTypeError, InvalidError, RangeError, ShapeError

__all__ = [
    "assert_splits_match",
    "convert_to_int_tensor",
    "get_positive_axis",
    "lengths_to_splits",
    "repeat",
    "repeat_ranges",
]


def convert_to_int_tensor(tensor: Any, name: str, dtype: DTypeLike = "int32") -> NDArray[Any]:
    """`tensor`, which must hold integers, as `dtype`. `name` is for messages."""
    array = _values.as_array(tensor)
    if not array.size:
        array = np.empty(array.shape, np.int64)
    if array.dtype.kind not in "iu":
        raise DTypeError(f"{name} must be an integer tensor, but is {array.dtype}")
    return _native.convert(_values.to_value(array), _dtypes.name_of(dtype))


def get_positive_axis(axis: int, ndims: int | None) -> int:
    """`axis` counted from the start. If `ndims` is None, it must be so already."""
    if not isinstance(axis, int | np.integer):
        raise DTypeError(f"expected an integer axis, got {type(axis).__name__}")
    if ndims is None:
        if axis < 0:
            raise InvalidError(f"axis {axis} counts from the end, but the rank is unknown")
        return int(axis)
    try:
        return _native.resolve_axis(axis, ndims)
    except RangeError as error:
        raise InvalidError(str(error)) from None


def assert_splits_match(nested_splits_lists: Sequence[Sequence[Any]]) -> None:
    """Raises ShapeError unless each list of row splits is the same as the first."""
    lists = [[_vector(splits, "splits") for splits in each] for each in nested_splits_lists]
    for index, other in enumerate(lists[1:], 1):
        if len(other) != len(lists[0]) or not all(map(_native.splits_match, lists[0], other)):
            raise ShapeError(f"inputs must have identical ragged splits, but 0 and {index} differ")


def lengths_to_splits(lengths: Any) -> NDArray[np.int64]:
    """The bounds of consecutive runs with these lengths."""
    return _native.lengths_to_splits(_vector(lengths, "lengths"))


def repeat_ranges(params: Any, splits: Any, repeats: Any) -> NDArray[Any]:
    """Repeats each `params[splits[i]:splits[i + 1]]` in place, `repeats` or `repeats[i]` times."""
    array, bounds = _values.as_array(params), _vector(splits, "splits")
    if not array.ndim or bounds.max(initial=0) > len(array):
        raise RangeError(f"the splits reach past the end of params, whose shape is {array.shape}")
    return array[_native.repeat_ranges(bounds, _counts(repeats))]


def repeat(
    data: Any, repeats: Any, axis: int | None = None, name: str | None = None
) -> NDArray[Any]:
    """Repeats each slice along `axis`, or each element if it is None. `name` is ignored."""
    array = np.atleast_1d(_values.as_array(data))
    if axis is None:
        array, axis = array.ravel(), 0
    axis = get_positive_axis(axis, array.ndim)
    each_alone = np.arange(array.shape[axis] + 1, dtype=np.int64)
    return array.take(_native.repeat_ranges(each_alone, _counts(repeats)), axis)


def _vector(value: Any, name: str) -> NDArray[np.int64]:
    array = convert_to_int_tensor(value, name, "int64")
    if array.ndim != 1:
        raise ShapeError(f"expected a vector of {name}, got shape {array.shape}")
    return array


def _counts(repeats: Any) -> NDArray[np.int64]:
    return _vector(np.atleast_1d(_values.as_array(repeats)), "repeats")
