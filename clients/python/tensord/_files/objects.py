"""Rows of JSON as a table: one pass finds the spec that holds them all, and another reads."""

import itertools
import math
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tensord._errors import InvalidError
from tensord._files import columns, table
from tensord._files.options import Options
from tensord._files.sink import Sink
from tensord._pages import named_columns

# Rows, each after its line's number.
Batch = list[tuple[int, Any]]
_NAMES: dict[type, str] = {dict: "an object", list: "an array", str: "text"}


class _Kind:
    """All that has been seen in one place of the rows."""

    def __init__(self, route: str) -> None:
        self.route = route
        self.family = self.first = ""
        self.count = 0
        self.types: set[type] = set()
        self.low = self.high = 0
        self.lengths: set[int] = set()
        self.elements = 0
        self.inner: dict[str, _Kind] = {}

    def see(self, value: Any) -> None:
        if value is None:
            return
        self._meet(value)
        self.count += 1
        if isinstance(value, dict):
            for name, member in value.items():
                self._child(name).see(member)
        elif isinstance(value, list):
            if len(self.lengths) < 2:
                self.lengths.add(len(value))
            self.elements += len(value)
            self._child("").see_all(value)
        elif isinstance(value, int):
            self.low, self.high = min(self.low, value), max(self.high, value)

    def see_all(self, values: list[Any]) -> None:
        if set(map(type, values)) == {float}:
            self._meet(values[0])
            self.count += len(values)
            return
        for value in values:
            self.see(value)

    def _meet(self, value: Any) -> None:
        if (kind := type(value)) not in self.types:
            family = _NAMES.get(kind, "a number")
            if self.family not in ("", family):
                raise InvalidError(
                    f"expected {self.family} at {self.route!r}, got {family}: "
                    f"{reprlib.repr(value)} after {self.first} earlier; "
                    "keep to one kind, with null for a missing value"
                )
            self.family, self.first = family, self.first or reprlib.repr(value)
            self.types.add(kind)

    def _child(self, name: str) -> "_Kind":
        if name not in self.inner:
            self.inner[name] = _Kind(".".join(filter(None, (self.route, name))))
        return self.inner[name]

    def spec(self, places: int) -> columns.Spec:
        """`places` is how often it could have come. A number that is ever missing is a float."""
        has_gaps = self.count < places
        if dict in self.types and self.inner:
            return table.nest({name: kind.spec(places) for name, kind in self.inner.items()})
        if list in self.types:
            element = self.inner[""].spec(self.elements)
            if "dtype" not in element:
                raise InvalidError(f"{self.route!r} is an array of objects, which no buffer holds")
            size = None if has_gaps or len(self.lengths) > 1 else min(self.lengths)
            return {"dtype": element["dtype"], "shape": [size, *element["shape"]]}
        return {"dtype": self._dtype(has_gaps), "shape": []}

    def _dtype(self, has_gaps: bool) -> str:
        if str in self.types:
            return "string"
        if self.types and self.types <= {bool, int} and not has_gaps:
            if int not in self.types:
                return "bool"
            if dtype := columns.integer_dtype(self.low, self.high):
                return dtype
        if float not in self.types and max(-self.low, self.high) > columns.EXACT_IN_FLOAT:
            raise InvalidError(f"no dtype holds all the integers at {self.route!r} exactly")
        return "float64"


def _column(values: list[Any], spec: columns.Spec) -> Any:
    if (members := columns.members(spec)) is not None:
        found = {n: _column([(v or {}).get(n) for v in values], s) for n, s in members.items()}
        return columns.join(spec, found)
    lengths = []
    for _ in spec["shape"]:
        lengths.append(np.array([len(value or ()) for value in values], np.int64))
        values = list(itertools.chain.from_iterable(filter(None, values)))
    gap = "" if spec["dtype"] == "string" else math.nan
    values = [gap if value is None or value == {} else value for value in values]
    flat = np.array(values, columns.numpy_dtype(spec["dtype"]))
    return columns.from_lengths(flat, lengths, spec["shape"])


def _as_row(value: Any, flatten: bool) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {table.VALUE: value}
    if not flatten or ("key" in value and "step" in value):
        return value
    # As `log` does, so that each number has a curve.
    row = {}
    for name, member in value.items():
        if isinstance(member, dict):
            row.update({f"{name}/{key}": each for key, each in _as_row(member, True).items()})
        else:
            row[name] = member
    return row


def load(batches: Callable[[], Iterator[Batch]], unit: str, sink: Sink, options: Options) -> None:
    """`unit` is what a row's number counts."""
    flatten, root = sink.run is not None, _Kind("")
    for number, value in itertools.chain.from_iterable(batches()):
        try:
            root.see(_as_row(value, flatten))
        except InvalidError as error:
            raise InvalidError(f"{unit} {number}: {error}") from None
    if not root.inner:
        raise InvalidError("there are no rows in it")
    specs = {name: kind.spec(root.count) for name, kind in root.inner.items()}
    step = columns.rows_per_page(8 * len(specs), 1, 4 * columns.TEXT_PAGE_BYTES)

    def pages() -> Iterator[table.Page]:
        for batch in batches():
            for start in range(0, len(batch), step):
                yield _page(batch[start : start + step], specs, flatten, unit)

    table.load(specs, pages, sink, options)


def _page(batch: Batch, specs: dict[str, columns.Spec], flatten: bool, unit: str) -> table.Page:
    rows = [_as_row(value, flatten) for _, value in batch]
    page = table.Page({}, {}, np.array([number for number, _ in batch]), unit)
    for name, spec in specs.items():
        values = [row.get(name) for row in rows]
        page.cells[name] = _column(values, spec)
        page.filled[name] = np.array([value is not None for value in values])
    return page


def to_objects(page: Any) -> list[Any]:
    """A page's rows, as `json` writes them."""
    if isinstance(page, dict | tuple):
        parts = named_columns(page)
        rows = zip(*map(to_objects, parts.values()), strict=True)
        return [dict(zip(parts, row, strict=True)) for row in rows]
    listed: list[Any] = page.tolist() if isinstance(page, np.ndarray) else page.to_list()
    return listed
