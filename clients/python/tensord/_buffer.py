"""A handle on a buffer or a metric."""

import operator
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord import _native
from tensord._errors import InvalidError, RangeError, TimeoutError
from tensord._handle import Handle
from tensord._values import as_array

if TYPE_CHECKING:
    from tensord._client import Client

Axis = int | str | None


class Buffer(_native.Appender, Handle):
    """Rows of one spec, in order of arrival. Index it as you would an array."""

    def __init__(self, client: "Client", name: str, max_rows: int | None = None) -> None:
        super().__init__(client, name)
        self._client = client
        self._name = name
        self._max_rows = max_rows

    def extend(self, rows: Any, *, wait: bool = True, **options: Any) -> int | None:
        """Appends rows that have the row axis first, and returns the new size."""
        return self._client.extend(self._name, rows, wait=wait, **options)

    @property
    def values(self) -> Any:
        """Every row held: an array, a `Ragged`, or a dict or tuple of those."""
        return self._client.values(self._name)

    @property
    def capacity(self) -> int:
        return int(self.info["capacity"])

    @property
    def total(self) -> int:
        """The rows ever appended, which is also the next row's position."""
        return int(self.info["total"])

    def __len__(self) -> int:
        return int(self.info["size"])

    def __iter__(self) -> Iterator[Any]:
        return split_rows(self.values)

    def __getitem__(self, key: Any) -> Any:
        """A row, a slice, rows by index or mask, or by name one member of every record."""
        if isinstance(key, slice):
            start, stop, step = map(_as_index, (key.start, key.stop, key.step))
            return self._client.values(self._name, start=start, stop=stop, step=step)
        if isinstance(key, str):
            return self._client.values(self._name, fields=[key])[key]
        if isinstance(key, tuple):
            return self._index_elements(key)
        if key is Ellipsis or key is None:
            return self.values[key]
        if isinstance(key, int | float) or not (indices := as_array(key)).ndim:
            return _first_row(self._client.gather(self._name, [_as_index(key)]))
        if indices.dtype == bool:
            if indices.shape != (size := len(self),):
                raise RangeError(f"expected a mask of {size} rows, got shape {indices.shape}")
            indices = np.flatnonzero(indices)
        return self._client.gather(self._name, indices if indices.size else [])

    def _index_elements(self, key: tuple[Any, ...]) -> Any:
        if key and isinstance(key[0], slice):
            return self[key[0]][(slice(None), *key[1:])]
        if key and isinstance(key[0], int | np.integer):
            return self[key[0]][key[1:]]
        return self.values[key]

    def set_shape(self, shape: Sequence[int | str | None] | None, **options: Any) -> Any:
        """Merges a row's shape into the spec."""
        return self._client.set_shape(self._name, shape, **options)

    def drain(self, limit: int | None = None, **options: Any) -> Any:
        """Removes and returns the oldest `limit` rows, or all of them."""
        return self._client.drain(self._name, limit=limit, **options)

    def sample(self, n: int, *, info: bool = False, **options: Any) -> Any:
        """`n` random rows. With `info`, a pair: the rows, and their positions and probabilities."""
        drawn = self._client.sample(self._name, n, **options)
        rows = drawn.pop("rows")
        return (rows, drawn) if info else rows

    def set_priorities(self, positions: Any, priorities: Any, **options: Any) -> None:
        self._client.set_priorities(self._name, positions, priorities, **options)

    def follow(self, start: int = 0, timeout: float | None = None, **options: Any) -> Iterator[Any]:
        """Yields batches of rows as they arrive, from position `start`; -n is the last n rows.

        It ends once nothing has come for `timeout` seconds.
        """
        while True:
            try:
                batch = self._client.tail(self._name, start, timeout=timeout, **options)
            except TimeoutError:
                return
            start, options["id"] = batch["next"], batch["id"]
            yield batch["rows"]

    def latest(self, after: int | None = None, timeout: float | None = 0) -> tuple[int, Any] | None:
        """The newest row and its position, or None if none past `after` comes within `timeout`."""
        position = -1 if after is None else max(after + 1, 0)
        try:
            batch = self._client.tail(self._name, position, limit=1, timeout=timeout)
            if after is not None and self._max_rows != 1:
                batch = self._client.tail(self._name, -1, timeout=0)
        except TimeoutError:
            return None
        return batch["first"], _first_row(batch["rows"])

    def histogram(self, bins: int = 10, **options: Any) -> dict[str, Any]:
        """`counts` and `edges` of the finite elements."""
        return self._client.histogram(self._name, bins=bins, **options)

    def series(self, points: int | None = None, **options: Any) -> dict[str, Any]:
        """A metric's curve, in at most `points` groups."""
        return self._client.series(self._name, points=points, **options)

    def reduce(self, op: str, axis: Axis = 0, **options: Any) -> Any:
        """Runs in the daemon. Axis 0 is the rows, and None or "all" is every element."""
        return self._client.reduce(self._name, op, axis="all" if axis is None else axis, **options)

    def sum(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("sum", axis, **options)

    def mean(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("mean", axis, **options)

    def min(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("min", axis, **options)

    def max(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("max", axis, **options)

    def var(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("var", axis, **options)

    def std(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("std", axis, **options)

    def argmin(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("argmin", axis, **options)

    def argmax(self, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("argmax", axis, **options)

    def quantile(self, q: Any, axis: Axis = 0, **options: Any) -> Any:
        return self.reduce("quantile", axis, q=q, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffer, (self._client._for_handles(), self._name, self._max_rows)


def _as_index(key: Any) -> int | None:
    try:
        return None if key is None else max(-sys.maxsize, min(operator.index(key), sys.maxsize))
    except TypeError:
        raise InvalidError(f"a buffer cannot be indexed by {key!r}") from None


def split_rows(rows: Any) -> Iterator[Any]:
    """Each row of a result, whose records and tuples are held as columns."""
    if isinstance(rows, dict):
        return (dict(zip(rows, row, strict=True)) for row in split_rows(tuple(rows.values())))
    if isinstance(rows, tuple):
        return zip(*map(split_rows, rows), strict=True)
    each: Iterator[Any] = iter(rows)
    return each


def _first_row(rows: Any) -> Any:
    return next(split_rows(rows))
