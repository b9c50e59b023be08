"""A tensor whose rows differ in length."""

import operator
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord import _native
from tensord._errors import InvalidError, RangeError
from tensord._values import Typed, as_array, to_typed
from tensord.ragged import convert_to_int_tensor, lengths_to_splits


class Ragged:
    """`flat_values`, divided by each of `nested_row_splits` in turn, outermost first."""

    __slots__ = ("flat_values", "nested_row_splits")

    def __init__(self, flat_values: Any, nested_row_splits: Iterable[Any]) -> None:
        self.flat_values = as_array(flat_values)
        self.nested_row_splits: tuple[NDArray[np.int64], ...] = tuple(
            convert_to_int_tensor(splits, "nested_row_splits", "int64")
            for splits in nested_row_splits
        )
        if not self.nested_row_splits or not self.flat_values.ndim:
            raise InvalidError("a Ragged needs row splits, and flat_values that are not a scalar")
        size = len(self.flat_values)
        for splits in reversed(self.nested_row_splits):
            _native.check_splits(splits)
            if splits[-1] != size:
                raise InvalidError(f"expected row splits that end at {size}, got {splits[-1]}")
            size = len(splits) - 1

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The number of rows, None for each ragged dimension, and then the dense ones."""
        return (len(self), *[None] * len(self.nested_row_splits), *self.flat_values.shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of its elements."""
        return self.flat_values.dtype

    def __len__(self) -> int:
        return len(self.nested_row_splits[0]) - 1

    def __iter__(self) -> Iterator[Any]:
        return map(self._row, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        """A row, which is an array once the rest is dense; a slice; or `[row, ...]`."""
        if isinstance(key, slice):
            rows = range(len(self))[key]
            if rows.step == 1:
                return self._between(rows.start, rows.start + len(rows), self.nested_row_splits)
            return self._take(np.array(rows, np.int64))
        if isinstance(key, tuple) and key:
            row = self._row(self._resolve(key[0]))
            return row[key[1] if len(key) == 2 else key[1:]] if key[1:] else row
        return self._row(self._resolve(key))

    def _resolve(self, key: Any) -> int:
        try:
            return range(len(self))[operator.index(key)]
        except IndexError:
            raise RangeError(f"row {key} is out of range for {len(self)} rows") from None
        except TypeError:
            raise InvalidError(f"expected a row's number, got {key!r}") from None

    def _row(self, index: int) -> Any:
        outer, *inner = self.nested_row_splits
        return self._between(outer[index], outer[index + 1], inner)

    def _between(self, start: int, stop: int, levels: Iterable[NDArray[np.int64]]) -> Any:
        kept = []
        for splits in levels:
            kept.append(splits[start : stop + 1] - splits[start])
            start, stop = splits[start], splits[stop]
        flat = self.flat_values[start:stop]
        return assemble(flat, tuple(kept)) if kept else flat

    def _take(self, rows: NDArray[np.int64]) -> "Ragged":
        kept = []
        for splits in self.nested_row_splits:
            lengths = splits[rows + 1] - splits[rows]
            kept.append(bounds := lengths_to_splits(lengths))
            rows = np.repeat(splits[rows] - bounds[:-1], lengths) + np.arange(bounds[-1])
        return assemble(self.flat_values[rows], tuple(kept))

    def to_list(self) -> list[Any]:
        """As nested lists."""
        nested: list[Any] = self.flat_values.tolist()
        for splits in reversed(self.nested_row_splits):
            nested = [nested[start:stop] for start, stop in pairwise(splits.tolist())]
        return nested

    def to_padded(self, fill: Any = 0) -> NDArray[Any]:
        """A dense array, with each ragged dimension as long as its longest run."""
        dense = self.flat_values
        for splits in reversed(self.nested_row_splits):
            lengths = np.diff(splits)
            width = lengths.max(initial=0)
            padded = np.full((len(lengths), width, *dense.shape[1:]), fill, self._holding(fill))
            padded[np.arange(width) < lengths[:, None]] = dense
            dense = padded
        return dense

    def _holding(self, fill: Any) -> np.dtype[Any]:
        """This dtype if it holds `fill`, and else a wider one: NaN among integers, say."""
        given = np.asarray(fill)
        if self.dtype.kind in "biu":
            with np.errstate(invalid="ignore"):
                if np.array_equal(given.astype(self.dtype), given):
                    return self.dtype
        return np.result_type(self.dtype, given.dtype) if self.dtype.kind in "biuUS" else self.dtype

    def _as_typed(self) -> Typed:
        flat = to_typed(self.flat_values)
        return Typed(flat.dtype, list(self.shape), flat.data, list(self.nested_row_splits))

    def __repr__(self) -> str:
        shown = self.to_list() if self.flat_values.size + len(self) <= 100 else f"{self.shape}"
        return f"<tensord.Ragged {shown} of {self.dtype}>"


def assemble(flat_values: NDArray[Any], nested_row_splits: tuple[NDArray[np.int64], ...]) -> Ragged:
    """From parts that are known to agree."""
    ragged = Ragged.__new__(Ragged)
    ragged.flat_values, ragged.nested_row_splits = flat_values, nested_row_splits
    return ragged


def to_dense(ragged: Ragged) -> NDArray[Any] | None:
    """None unless each ragged dimension has just one length."""
    lengths = [np.unique(np.diff(splits)) for splits in ragged.nested_row_splits]
    if any(len(each) != 1 for each in lengths):
        return None
    flat = ragged.flat_values
    return flat.reshape(len(ragged), *(each[0] for each in lengths), *flat.shape[1:])
