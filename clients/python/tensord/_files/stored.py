"""An array in a file, read from its first row to its last without mapping all of it."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tensord._errors import InvalidError
from tensord._files import columns
from tensord._files.progress import Progress
from tensord._files.sink import Sink


class Stored:
    """Its bytes start at `offset`. A scalar counts as one row."""

    def __init__(
        self,
        file: IO[bytes],
        offset: int,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        progress: Progress,
    ) -> None:
        self.dtype = dtype
        self.shape = shape or (1,)
        self.nbytes = math.prod(shape) * dtype.itemsize
        self._file = file
        self._offset = offset
        self._progress = progress
        self._next = 0

    def take(self, count: int) -> NDArray[Any]:
        if not 0 <= count <= self.shape[0] - self._next:
            raise InvalidError(f"an array of {self.shape[0]} rows is too short for its row splits")
        rows = self._read(self._next, count)
        self._next += count
        self._progress.advance(rows.nbytes)
        return rows

    def last(self) -> Any:
        return self._read(self.shape[0] - 1, 1)[0]

    def _read(self, start: int, count: int) -> NDArray[Any]:
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if not count * row_bytes:
            return np.zeros((count, *self.shape[1:]), self.dtype)
        self._file.seek(self._offset + start * row_bytes)
        return np.frombuffer(self._file.read(count * row_bytes), self.dtype).reshape(
            count, *self.shape[1:]
        )

    def pages(self) -> Iterator[NDArray[Any]]:
        is_text = self.dtype.kind in "US" or self.dtype.names
        budget = columns.TEXT_PAGE_BYTES if is_text else columns.PAGE_BYTES
        for count in page_lengths(self.shape[0], self.nbytes, budget):
            yield self.take(count)

    def import_as(self, name: str, sink: Sink) -> None:
        sink.buffer(name, columns.spec_of(self.take(0)), self.pages())


class Widened(Stored):
    """Of floats that are narrower than any of tensord's."""

    def _read(self, start: int, count: int) -> NDArray[Any]:
        return super()._read(start, count).astype(np.float32)


class ColumnMajor(Stored):
    """A row is spread over the whole file, so it is gathered through a moving window."""

    def pages(self) -> Iterator[NDArray[Any]]:
        if hasattr(self._file, "raw"):
            yield from super().pages()
            return
        # A member of an archive cannot be mapped.
        with tempfile.TemporaryFile() as copy:
            self._file.seek(0)
            shutil.copyfileobj(self._file, copy)
            copy.flush()
            self._file = copy
            yield from super().pages()

    def _read(self, start: int, count: int) -> NDArray[Any]:
        height, width = self.shape[0], math.prod(self.shape[1:])
        gathered = np.empty((width, count), self.dtype)
        column_bytes = height * self.dtype.itemsize
        stride = columns.rows_per_page(column_bytes, 1)
        for first in range(0, width if gathered.nbytes else 0, stride):
            shape = (min(stride, width - first), height)
            offset = self._offset + first * column_bytes
            window = np.memmap(self._file, self.dtype, "r", offset, shape)
            gathered[first : first + stride] = window[:, start : start + count]
        return gathered.reshape(*self.shape[:0:-1], count).T


def page_lengths(rows: int, size: int, budget: int) -> Iterator[int]:
    # Rows of no bytes cost nothing, however many a header claims.
    step = columns.rows_per_page(size, rows, budget) if size else max(rows, 1)
    return (min(step, rows - start) for start in range(0, rows, step))
