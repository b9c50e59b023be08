"""The rows that a buffer held at one instant, read a page at a time."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tensord._errors import (
    ConnectionError,
    InvalidError,
    LimitError,
    NotFoundError,
    RangeError,
    TimeoutError,
)

if TYPE_CHECKING:
    from tensord._methods import Methods

PAGE_BYTES = 8 << 20


def rows_per_page(size: int, rows: int, budget: int = PAGE_BYTES) -> int:
    """For `rows` rows that take `size` bytes in all."""
    return max(1, budget * rows // max(size, rows, 1))


def split_rows(rows: Any) -> Iterator[Any]:
    """Each row of a result, whose records and tuples are held as columns."""
    if isinstance(rows, dict):
        return (dict(zip(rows, row, strict=True)) for row in split_rows(tuple(rows.values())))
    if isinstance(rows, tuple):
        return zip(*map(split_rows, rows), strict=True)
    each: Iterator[Any] = iter(rows)
    return each


def named_columns(rows: Any) -> dict[str, Any]:
    """A table's: a record's members, a tuple's by their indices, or an array as `value`."""
    if isinstance(rows, tuple):
        return {str(index): part for index, part in enumerate(rows)}
    return rows if isinstance(rows, dict) else {"value": rows}


class HeldRows:
    """A view keeps them. Where none can be had, or it ends, they are read while they last."""

    def __init__(self, client: "Methods", name: str, info: dict[str, Any] | None = None) -> None:
        self._client = client
        self._name = name
        self._pid = os.getpid()
        try:
            self.info = client.pin(name)
        except (InvalidError, LimitError):  # The first release's daemon has no such method.
            self.info = info or client.info(name)
            if self.info["kind"] == "accumulator":
                raise
        self._view: int | None = self.info.get("view")
        self.page_start = 0  # the position of the last page given

    def close(self) -> None:
        view, self._view = self._view, None
        # A forked child may read its parent's view, but must leave it.
        if view and self._pid == os.getpid():
            with suppress(ConnectionError):
                self._client.unpin(view)

    def pages(
        self, count: int, limit: int, options: Mapping[str, Any], *, shrink: bool = False
    ) -> Iterator[Any]:
        """The first `count` rows, `limit` at a time, or with `shrink` fewer if need be."""
        first, done = self.info["total"] - self.info["size"], 0
        while done < count:
            wanted = min(limit, count - done)
            try:
                start, end, rows = self.read(first + done, wanted, options)
            except LimitError:  # The page is too large for a message, or for the memory left.
                if not shrink or wanted == 1:
                    raise
                limit = wanted // 2
                continue
            # A capped buffer may move on before the first page, but a gap would lose rows.
            if done and start != first + done:
                raise self._overtaken()
            first, done = start - done, done + end - start
            self.page_start = start
            yield rows

    def read(self, position: int, count: int, options: Mapping[str, Any]) -> tuple[int, int, Any]:
        """The position of the first row, one past the last, and the rows."""
        if self._view:
            start = position - (self.info["total"] - self.info["size"])
            try:
                rows = self._client.values(
                    self._name, view=self._view, start=start, stop=start + count, **options
                )
                return position, position + count, rows
            except NotFoundError as error:
                if error.data.get("option") != "view":
                    raise
                self._view = None
        try:
            reply = self._client.tail(
                self._name, position, limit=count, id=self.info["id"], timeout=0, **options
            )
        except TimeoutError:
            raise self._overtaken() from None
        return reply["first"], reply["next"], reply["rows"]

    def _overtaken(self) -> RangeError:
        return RangeError(f"rows left {self._name!r} before they were read; pause its writers")
