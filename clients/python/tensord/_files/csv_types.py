"""Settles each CSV column's dtype from all its cells, and converts them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tensord._errors import InvalidError
from tensord._files import columns, csv_cells, headings
from tensord._files.csv_cells import Cell
from tensord._files.csv_layout import Row

_POINTS = [Cell.POINT, Cell.POINT_OR_THOUSANDS]
_COMMAS = [Cell.COMMA, Cell.COMMA_OR_THOUSANDS]
_FRACTIONS = [*_POINTS, *_COMMAS, Cell.FLOAT]
_NUMBERS = [Cell.INTEGER, *_FRACTIONS, Cell.BOOLEAN, Cell.ODD_NUMBER, Cell.ODD_NEGATIVE]
_GAPS = [Cell.EMPTY, Cell.MISSING]
_SAY_WHICH = "say which the decimal mark is, with --decimal . or --decimal ,"
# Every integer with fewer characters is exact in a float64.
_LONG_INTEGER = 16


class Block:
    """A batch of rows, with the kind of each cell."""

    def __init__(self, rows: list[Row], decimal: str | None) -> None:
        self.rows = rows
        self.width = len(rows[0][1])
        self.text = csv_cells.tidy([cell for _, cells in rows for cell in cells], decimal)
        self.kinds = csv_cells.classify(self.text).reshape(len(rows), self.width)

    def read(self, indices: list[int], dtype: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Those columns, and which of their cells hold something."""
        kinds = self.kinds[:, indices]
        if dtype == "string":
            texts = [[csv_cells.unguard(cells[i]) for i in indices] for _, cells in self.rows]
            return np.array(texts, object), kinds != Cell.EMPTY
        filled = ~np.isin(kinds, _GAPS)
        places = np.arange(len(self.rows))[:, None] * self.width + np.array(indices)
        text = pc.utf8_ltrim(self.text.take(places.ravel()), "+")
        if (kinds == Cell.BOOLEAN).any():
            for word, digit in (("true", "1"), ("false", "0")):
                text = pc.if_else(pc.equal(pc.utf8_lower(text), word), digit, text)
        if dtype == "float64":
            text = pc.if_else(filled.ravel(), pc.replace_substring(text, ",", "."), "nan")
        values = text.cast(pa.from_numpy_dtype(np.dtype(dtype))).to_numpy(zero_copy_only=False)
        return values.reshape(kinds.shape), filled


class Survey:
    def __init__(self, labels: list[str], blocks: Iterable[Block]) -> None:
        self._labels = labels
        self._counts = np.zeros((len(labels), len(Cell)), np.int64)
        self._examples: dict[tuple[int, int], tuple[int, str]] = {}
        self._low, self._high = [0] * len(labels), [0] * len(labels)
        for block in blocks:
            self._count(block)
            self._bound(block)
        self.dtypes = [self._dtype(column) for column in range(len(labels))]

    def _count(self, block: Block) -> None:
        for kind in Cell:
            found = block.kinds == kind
            counts = found.sum(axis=0)
            for column in np.flatnonzero((counts > 0) & (self._counts[:, kind] == 0)).tolist():
                line, cells = block.rows[int(found[:, column].argmax())]
                self._examples[column, kind] = line, cells[column].strip()[:40]
            self._counts[:, kind] += counts

    def _bound(self, block: Block) -> None:
        is_integer = block.kinds.ravel() == Cell.INTEGER
        is_long = pc.binary_length(block.text).to_numpy() >= _LONG_INTEGER
        is_negative = pc.starts_with(block.text, "-").to_numpy(zero_copy_only=False)
        for column in np.unique(np.flatnonzero(is_integer & is_negative) % block.width):
            self._low[column] = min(self._low[column], -1)
        places = np.flatnonzero(is_integer & is_long)
        for place, text in zip(places.tolist(), block.text.take(places).to_pylist(), strict=True):
            column, value = place % block.width, int(text[:400])
            self._low[column] = min(self._low[column], value)
            self._high[column] = max(self._high[column], value)

    def _example(self, among: Iterable[int], kinds: list[Cell]) -> str | None:
        keys = ((column, kind) for column in among for kind in kinds)
        found = [(*self._examples[key], key[0]) for key in keys if key in self._examples]
        if not found:
            return None
        line, text, column = min(found)
        return f"line {line}, column {self._labels[column]!r}: {text!r}"

    def _dtype(self, column: int) -> str:
        counts = self._counts[column]
        numbers = counts[_NUMBERS].sum()
        if counts[Cell.TEXT] > numbers or (counts[Cell.MISSING] and not numbers):
            return "string"
        if counts[Cell.TEXT] and headings.folded(self._labels[column]) in headings.RUNS:
            return "string"
        if odd := self._example([column], [Cell.TEXT]):
            raise InvalidError(
                f"{odd} is text among numbers; correct it, or make the column text "
                "with an apostrophe before each number"
            )
        if odd := self._example([column], [Cell.ODD_NUMBER]):
            raise InvalidError(f"{odd} is not a plain number; if it has thousands, {_SAY_WHICH}")
        if odd := self._example([column], [Cell.ODD_NEGATIVE]):
            raise InvalidError(f"{odd} is not a plain number; if it is negative, put - in front")
        if counts[_FRACTIONS].any() or not numbers:
            return "float64"
        return self._whole_dtype(column)

    def _whole_dtype(self, column: int) -> str:
        counts, low, high = self._counts[column], self._low[column], self._high[column]
        if not counts[_GAPS].any():
            if not counts[Cell.INTEGER]:
                return "bool"
            if dtype := columns.integer_dtype(low, high):
                return dtype
        if max(-low, high) > columns.EXACT_IN_FLOAT:
            raise InvalidError(
                f"column {self._labels[column]!r}: no dtype holds {max(low, high, key=abs)} "
                "exactly beside its other cells"
            )
        return "float64"

    def check_decimal_mark(self, given: str | None, delimiter: str) -> None:
        """Refuses a file in which 1,234 or 1.234 could be read in two ways."""
        numeric = [column for column, dtype in enumerate(self.dtypes) if dtype != "string"]
        point, comma = self._example(numeric, _POINTS), self._example(numeric, _COMMAS)
        if given is not None:
            if other := comma if given == "." else point:
                raise InvalidError(f"{other} does not have the decimal mark {given!r}")
        elif point and comma:
            raise InvalidError(
                f"{comma} has a comma, but {point} has a point; keep to one of them, "
                f"or if the other marks thousands, {_SAY_WHICH}"
            )
        elif comma and not self._example(numeric, [Cell.COMMA]):
            raise InvalidError(f"{comma} could be a fraction or thousands; {_SAY_WHICH}")
        elif point and delimiter == ";" and not self._example(numeric, [Cell.POINT]):
            raise InvalidError(f"{point} could be a fraction or thousands; {_SAY_WHICH}")
