"""TensorFlow Probability's helpers for partial shapes. Only `set_shape` needs a daemon.

A shape is None if its rank is unknown, and else a sequence with None for each unknown dimension.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tensord import _native
from tensord._errors import InvalidError, ShapeError
from tensord.ragged import convert_to_int_tensor

if TYPE_CHECKING:
    from tensord._buffer import Buffer

__all__ = [
    "as_list",
    "assert_has_rank",
    "assert_is_compatible_with",
    "concatenate",
    "constant_value_as_shape",
    "dims",
    "is_compatible_with",
    "is_fully_defined",
    "merge_with",
    "num_elements",
    "rank",
    "set_shape",
    "with_rank",
    "with_rank_at_least",
]

_Given = Iterable[int | None] | None
_Shape = list[int | None] | None


def dims(x: _Given) -> _Shape:
    """The dimensions, or None if the rank is unknown."""
    return _native.merge_shapes(x, None)


def as_list(x: _Given) -> list[int | None]:
    """The dimensions. The rank must be known."""
    if (known := dims(x)) is None:
        raise ShapeError("a shape of unknown rank has no list of dimensions")
    return known


def _rank(x: _Given) -> int | None:
    return None if (known := dims(x)) is None else len(known)


def rank(x: _Given) -> int | None:
    """The number of dimensions, or None if that is unknown."""
    return _rank(x)


def is_fully_defined(x: _Given) -> bool:
    """Whether the rank and every dimension are known."""
    return _native.is_fully_defined(x)


def num_elements(x: _Given) -> int | None:
    """None unless the shape is fully defined."""
    return _native.count_elements(x)


def is_compatible_with(x: _Given, other: _Given) -> bool:
    """Whether some fully defined shape fits both."""
    return _native.are_compatible(x, other)


def assert_is_compatible_with(x: _Given, other: _Given) -> None:
    """Raises ShapeError if the two conflict."""
    merge_with(x, other)


def merge_with(x: _Given, other: _Given) -> _Shape:
    """All that either shape knows. Raises ShapeError if they conflict."""
    return _native.merge_shapes(x, other)


def concatenate(x: _Given, other: _Given) -> _Shape:
    """Of unknown rank if either is."""
    return _native.concatenate_shapes(x, other)


def with_rank(x: _Given, rank: int | None) -> _Shape:
    """The shape, now known to have this rank. Raises ShapeError if it has another."""
    if rank is None:
        return dims(x)
    if rank < 0:
        raise InvalidError(f"a rank cannot be negative, got {rank}")
    return merge_with(x, (None for _ in range(rank)))


def assert_has_rank(x: _Given, rank: int) -> None:
    """Raises ShapeError if the rank is known, and is another."""
    if (actual := _rank(x)) not in (None, rank):
        raise ShapeError(f"expected a shape of rank {rank}, got rank {actual}")


def with_rank_at_least(x: _Given, rank: int) -> _Shape:
    """The shape. Raises ShapeError if its rank is known, and is lower."""
    if (known := dims(x)) is not None and len(known) < rank:
        raise ShapeError(f"expected a shape of rank {rank} or more, got {known}")
    return known


def constant_value_as_shape(tensor: Any) -> _Shape:
    """The shape that a vector of integers stands for, in which -1 is unknown."""
    if tensor is None:
        return None
    lengths = convert_to_int_tensor(tensor, "a shape", "int64")
    if lengths.ndim == 0 and lengths == -1:
        return None
    if lengths.ndim != 1:
        raise ShapeError(f"expected a vector of dimensions, got shape {lengths.shape}")
    return dims(None if length == -1 else length for length in lengths.tolist())


def set_shape(tensor: "Buffer", shape: _Given) -> None:
    """Merges `shape` into a buffer's row shape. Raises ShapeError if they conflict."""
    tensor.set_shape(dims(shape))
