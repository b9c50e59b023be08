"""A handle on a buffer or a metric."""

import operator
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tensord import _indexing, _keywords, _native
from tensord._claim import Claim
from tensord._definition import Definition
from tensord._errors import InvalidError, NotFoundError, RangeError, TimeoutError
from tensord._exchange import Exchange
from tensord._pages import HeldRows, rows_per_page, split_rows
from tensord._values import as_array

if TYPE_CHECKING:
    from tensord._client import Client

Axis = int | str | None


class Position(int):
    """A row's position, which knows the `id` that its buffer had."""

    id: str


@_keywords.spell_out
class Buffer(_native.Appender, Exchange):
    """Rows of one spec, in order of arrival. Index it as you would an array."""

    def __init__(
        self,
        client: "Client",
        name: str,
        max_rows: int | None = None,
        id: str | None = None,
        definition: Definition | None = None,
        found: bool = False,
    ) -> None:
        self._open(client, name, None, found)
        super().__init__(client, self._target)
        self._cap = max_rows, id  # as it was under that id
        self._last_latest: Position | None = None
        if definition:
            self._define(definition)

    def _define(self, definition: Definition | None) -> None:
        super()._define(definition)
        self._writers_wait = bool(definition and definition.makes_writers_wait)
        self._carry(*(definition.packed, *definition.for_dense_rows()) if definition else ())

    def _append(self, row: Any, *, wait: bool = True, **options: Any) -> int | None:
        """`append`, with the options that the extension leaves to Python."""
        return self._write("append", row, options, wait)

    def extend(
        self, rows: Any, *, wait: bool = True, **options: Unpack[_keywords.Extend]
    ) -> int | None:
        """Appends rows that have the row axis first, and returns the new size."""
        return self._write("extend", self._client._as_columns(self._target, rows), options, wait)

    @property
    def values(self) -> Any:
        """Every row held: an array, a `Ragged`, or a dict or tuple of those."""
        return self._client.values(self._name)

    @property
    def capacity(self) -> int:
        """A count of rows that doubles when it is reached. It reserves nothing."""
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
        """A row, a slice, rows by index or mask, or by name members of every record."""
        if isinstance(key, slice):
            start, stop, step = map(_as_index, (key.start, key.stop, key.step))
            return self._client.values(self._name, start=start, stop=stop, step=step)
        if isinstance(key, str):
            return self._client.values(self._name, fields=[key])[key]
        if isinstance(key, tuple):
            return _indexing.elements(self, key)
        if _indexing.is_names(key):
            return _indexing.members(self, key)
        if key is Ellipsis or key is None:
            return self.values[key]
        if isinstance(key, int | float) or not (indices := as_array(key)).ndim:
            return _first_row(self._client.gather(self._name, [_as_index(key)]))
        if indices.dtype == bool:
            if indices.shape != (size := len(self),):
                raise RangeError(f"expected a mask of {size} rows, got shape {indices.shape}")
            indices = np.flatnonzero(indices)
        return self._client.gather(self._name, indices if indices.size else [])

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """The rows of one batch of PyTorch's DataLoader, in one request."""
        return list(split_rows(self[indices]))

    def pages(self, limit: int | None = None, **options: Unpack[_keywords.Rows]) -> Iterator[Any]:
        """Yields the rows held when the loop begins, `limit` at a time, whatever comes later.

        By default a page is some megabytes.
        """
        if limit is not None and operator.index(limit) < 1:
            raise InvalidError(f"a page has at least 1 row, got {limit}")
        with closing(HeldRows(self._client, self._name)) as held:
            size = held.info["size"]
            yield from held.pages(size, limit or rows_per_page(held.info["bytes"], size), options)

    def set_shape(
        self, shape: Sequence[int | str | None] | None, **options: Unpack[_keywords.Member]
    ) -> Any:
        """Merges a row's shape into the spec."""
        return self._client.set_shape(self._name, shape, **options)

    def set_max_rows(self, max_rows: int | None, **options: Unpack[_keywords.Id]) -> int:
        """Changes the cap, or with None lifts it. Returns how many rows gave way."""
        removed = self._client.set_max_rows(self._name, max_rows, **options)
        self._cap = None, None
        self._amend("max_rows", max_rows)
        return removed

    def drain(self, limit: int | None = None, **options: Unpack[_keywords.BufferDrain]) -> Any:
        """Removes and returns the oldest `limit` rows, or all of them.

        With `min_rows` it waits until there are that many, or for `timeout` seconds.
        """
        return self._client.drain(self._name, limit=limit, **options)

    def claim(
        self,
        limit: int | None = None,
        *,
        info: bool = False,
        **options: Unpack[_keywords.BufferClaim],
    ) -> AbstractContextManager[Any]:
        """Lends the oldest unclaimed rows to a `with` block, whose end confirms them.

        An exception, this process's death or the end of a `lease` offers them to the next claim.
        It waits if given `min_rows` or a `timeout`. With `info`, the block gets a pair: the rows,
        and their positions and deliveries.
        """
        return Claim(self._client, self._name, info, {**options, "limit": limit})

    def sample(self, n: int, *, info: bool = False, **options: Unpack[_keywords.Sample]) -> Any:
        """`n` random rows. With `info`, a pair: the rows, and their positions and probabilities."""
        drawn = self._client.sample(self._name, n, **options)
        rows = drawn.pop("rows")
        return (rows, drawn) if info else rows

    def gather(
        self, indices: Any, *, info: bool = False, **options: Unpack[_keywords.BufferGather]
    ) -> Any:
        """The rows at `indices`. With a `window` and `info`, a pair: the rows, and their mask."""
        if not info:
            return self._client.gather(self._name, indices, **options)
        found = self._client.gather(self._name, indices, mask=True, **options)
        return found.pop("rows"), found

    def set_priorities(
        self, positions: Any, priorities: Any, *, wait: bool = True, **options: Unpack[_keywords.Id]
    ) -> None:
        """Sets how likely `sample(prioritized=True)` is to draw the rows at these positions."""
        self._client.set_priorities(self._name, positions, priorities, wait=wait, **options)

    def priorities(self, positions: Any = None, **options: Unpack[_keywords.Priorities]) -> Any:
        """Of the rows at these positions, or of all that are held. One that has gone gives NaN."""
        if positions is None:
            info = self.info
            positions = np.arange(info["total"] - info["size"], info["total"])
        return self._client.priorities(self._name, positions, **options)

    def follow(
        self, start: int = 0, timeout: float | None = None, **options: Unpack[_keywords.Follow]
    ) -> Iterator[Any]:
        """Yields batches of rows as they arrive, from position `start`; -n is the last n rows.

        It ends once nothing has come for `timeout` seconds. With `on_gap="raise"`, rows that gave
        way unread are a RangeError.
        """
        while True:
            try:
                batch = self._client.tail(self._name, start, timeout=timeout, **options)
            except TimeoutError:
                return
            start, options["id"] = batch["next"], batch["id"]
            yield batch["rows"]

    def latest(self, after: int | None = None, timeout: float | None = 0) -> tuple[int, Any] | None:
        """The newest row and its position, or None if none past `after` comes within `timeout`.

        If the buffer has been made anew since it gave `after`, every row counts as past it.
        """
        start = -1 if after is None else max(after + 1, 0)
        # A position that has been through a file or a shared value is a bare int.
        source = self._last_latest if not isinstance(after, Position) else after
        id = source.id if source is not None and source == after else None
        began, left = time.monotonic(), timeout
        while True:
            try:
                batch = self._newest(start, id, left)
                break
            except TimeoutError:
                return None
            except NotFoundError:
                if after is None:
                    raise
            start, id = -1, None
            left = timeout and max(timeout - (time.monotonic() - began), 0)
        position = Position(batch["first"])
        position.id = batch["id"]
        self._last_latest = position
        return position, _first_row(batch["rows"])

    def _newest(self, start: int, id: str | None, timeout: float | None) -> dict[str, Any]:
        # A second row tells that a cap of one has been raised since.
        limit = 2 if self._cap[0] == 1 else 1
        batch = self._client.tail(self._name, start, limit=limit, id=id, timeout=timeout)
        if batch["next"] - batch["first"] > 1:
            self._cap = None, None
        # That is the oldest row of those that came, unless the buffer holds only one.
        if (start >= 0 or timeout != 0) and not self._holds_one_row(batch["id"]):
            with suppress(TimeoutError):
                batch = self._client.tail(self._name, -1, timeout=0)
        return batch

    def _holds_one_row(self, id: str) -> bool:
        if self._cap[1] != id:
            with suppress(NotFoundError):
                info = self.info
                self._cap = info["max_rows"], info["id"]
        return self._cap == (1, id)

    def histogram(
        self, bins: int = 10, **options: Unpack[_keywords.BufferHistogram]
    ) -> dict[str, Any]:
        """`counts` and `edges` of the finite elements."""
        return self._client.histogram(self._name, bins=bins, **options)

    def series(
        self, points: int | None = None, **options: Unpack[_keywords.BufferSeries]
    ) -> dict[str, Any]:
        """A metric's curve, in at most `points` groups."""
        return self._client.series(self._name, points=points, **options)

    def reduce(self, op: str, axis: Axis = 0, **options: Unpack[_keywords.BufferReduce]) -> Any:
        """Works out `op` in the daemon. Axis 0 is the rows, and None or "all" is every element.

        `field` picks a member of a record, `start` and `stop` slice the rows, and `skip_nan` leaves
        NaN out. With `plain` the result is lists and numbers.
        """
        return self._client.reduce(self._name, op, axis="all" if axis is None else axis, **options)

    def sum(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The sum along `axis`: the rows, or with None every element. See `reduce`."""
        return self.reduce("sum", axis, **options)

    def mean(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The mean along `axis`: the rows, or with None every element. See `reduce`."""
        return self.reduce("mean", axis, **options)

    def min(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The least along `axis`: the rows, or with None every element. See `reduce`."""
        return self.reduce("min", axis, **options)

    def max(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The greatest along `axis`: the rows, or with None every element. See `reduce`."""
        return self.reduce("max", axis, **options)

    def var(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The variance along `axis`: the rows, or with None every element. See `reduce`."""
        return self.reduce("var", axis, **options)

    def std(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The root of the variance along `axis`. See `reduce`."""
        return self.reduce("std", axis, **options)

    def argmin(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The index of the first least value along `axis`. See `reduce`."""
        return self.reduce("argmin", axis, **options)

    def argmax(self, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """The index of the first greatest value along `axis`. See `reduce`."""
        return self.reduce("argmax", axis, **options)

    def quantile(self, q: Any, axis: Axis = 0, **options: Unpack[_keywords.Statistic]) -> Any:
        """Interpolates linearly at `q`, from 0 to 1, or at each of several. See `reduce`."""
        return self.reduce("quantile", axis, q=q, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        client = self._client._for_handles()
        return Buffer, (client, self._name, *self._cap, self._definition, self._found)


def _as_index(key: Any) -> int | None:
    try:
        return None if key is None else max(-sys.maxsize, min(operator.index(key), sys.maxsize))
    except TypeError:
        raise InvalidError(f"a buffer cannot be indexed by {key!r}") from None


def _first_row(rows: Any) -> Any:
    return next(split_rows(rows))
