"""The inside of one buffer, metric or accumulator: a page of rows, one step, or a histogram."""

import math
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from starlette.datastructures import QueryParams

from tensord import Client, LimitError, RangeError, _displays, _older
from tensord._pages import HeldRows, split_rows
from tensord._web import drawings, figures
from tensord._web.drawings import Figure
from tensord._web.encoding import clamp, number
from tensord._web.listings import summary

_ROWS_SHOWN = 15
_MOST_COLUMNS = 64
_BINS = 40
_FINE_BINS = 100 * _BINS
_OTHER_STEPS = 6
# The daemon gives rows whole. These bound what one look costs it.
_PAGE_BYTES = 8 << 20
_LARGEST_ROW = 64 << 20
_EMPTY = "It is empty."


class _Column(NamedTuple):
    path: tuple[str | int, ...]
    spec: dict[str, Any]

    @property
    def label(self) -> str:
        return ".".join(map(str, self.path)) or "value"

    @property
    def is_real(self) -> bool:
        return not self.spec.get("dtype", "string").startswith(("string", "bytes", "complex"))

    @property
    def is_whole(self) -> bool:
        return bool(self.spec.get("dtype", "").startswith(("bool", "int", "uint")))

    @property
    def is_number(self) -> bool:
        return self.is_real and self.spec.get("shape") == []

    @property
    def dense_bytes(self) -> int:
        bits = re.sub(r"\D", "", self.spec.get("dtype", "")) or 8
        return int(math.prod(size or 0 for size in self.spec.get("shape") or ())) * int(bits) // 8

    def pick(self, value: Any) -> Any:
        for member in self.path:
            value = value[member]
        return value


def rows(client: Client, query: QueryParams) -> dict[str, Any]:
    """One instant of a buffer: its facts, the rows from the position `at` or the newest, as text,
    and a figure of one `column` of the `row` or the newest."""
    info = client.info(query.get("name", ""))
    read = _fold_page if info["kind"] == "accumulator" else _rows_page
    page: dict[str, Any] = {"first": 0, "pageSize": 1, "rows": [], "note": ""}
    try:
        read(client, info, query, page)
    except (LimitError, RangeError) as error:
        page["note"] = str(error)
    columns = list(_columns(info["spec"]))
    shown = columns[:_MOST_COLUMNS]
    if len(shown) < len(columns):
        page["note"] = page["note"] or f"The first {len(shown)} of {len(columns)} fields."
    return page | {
        "info": {**summary(client, info), "attrs": info["attrs"]},
        "columns": [
            {
                "label": each.label,
                "real": each.is_real,
                "number": each.is_number,
                "time": info["kind"] == "metric" and each.path == ("time",),
            }
            for each in shown
        ],
        "column": columns.index(_column(info, query)),
        "rows": [[figures.preview(each.pick(row)) for each in shown] for row in page["rows"]],
    }


def _rows_page(
    client: Client, info: dict[str, Any], query: QueryParams, page: dict[str, Any]
) -> None:
    """Fills in `page`, and brings `info` to the same instant."""
    with closing(HeldRows(client, info["name"], info)) as held:
        info |= {key: held.info[key] for key in ("spec", "size", "total", "bytes")}
        page["pageSize"] = clamp(_PAGE_BYTES // _row_bytes(info), 1, _ROWS_SHOWN)
        page["first"], page["rows"] = _read(held, number(query, "at", int), page["pageSize"])
        if not (column := _column(info, query)).is_number:
            position, (row,) = _read(held, number(query, "row", int), 1)
            page["drawn"] = {"position": position, "figure": figures.figure(column.pick(row))}


def _fold_page(
    client: Client, info: dict[str, Any], query: QueryParams, page: dict[str, Any]
) -> None:
    """As `_rows_page`. An accumulator's value is its one row, and far smaller than its state."""
    _check_size(sum(column.dense_bytes for column in _columns(info["spec"])))
    if not info["size"]:
        raise RangeError(_EMPTY)
    fold = None
    with _older.unless_outdated():
        fold = client.values(info["name"], counted=True)
    fold = fold or {"count": info["size"], "value": client.values(info["name"])}
    info["size"] = int(fold["count"])
    info["total"] = max(info["total"], info["size"])
    if not info["size"]:
        raise RangeError(_EMPTY)
    page["rows"] = [fold["value"]]
    if (column := _column(info, query)).is_number:
        return
    value = column.pick(fold["value"])
    page["drawn"] = {"figure": figures.figure(value)}
    if info["op"] == "quantiles":
        page["histogram"] = _counted_bars(*_count(client, info["name"], _BINS))
    elif column.is_real:
        counts, edges = _displays.count_in_bins(value, _BINS)
        page["histogram"] = _counted_bars(counts, edges, np.size(value))


def histogram(client: Client, query: QueryParams) -> dict[str, Any]:
    """Of one `column` of all the rows."""
    info = client.info(query.get("name", ""))
    column = _column(info, query)
    bins = _FINE_BINS if column.is_whole else _BINS
    counts, edges, elements = _count(client, info["name"], bins, field=list(column.path) or None)
    if column.is_whole:
        counts, edges = _in_whole_bins(counts, edges)
    return {"figure": _counted_bars(counts, edges, elements)}


def _count(client: Client, name: str, bins: int, **options: Any) -> tuple[Any, Any, int | None]:
    found = None
    with _older.unless_outdated():
        found = client.histogram(name, bins=bins, counted=True, **options)
    found = found or client.histogram(name, bins=bins, **options)
    return found["counts"], found["edges"], found.get("count")


def _in_whole_bins(counts: Any, edges: Any) -> tuple[Any, Any]:
    """Joins fine bins to span equally many integers, or even counts would look like a comb."""
    if not (counts.any() and edges[-1] - edges[0] < _FINE_BINS and abs(edges[0]) < 2**40):
        return counts.reshape(_BINS, -1).sum(axis=1), edges[:: _FINE_BINS // _BINS]
    values = np.ceil(edges[:-1][counts > 0])
    width = (values[-1] - values[0]) // _BINS + 1
    joined = np.bincount(((values - values[0]) // width).astype(int), counts[counts > 0])
    return joined, values[0] - 0.5 + np.arange(len(joined) + 1) * width


def _counted_bars(counts: Any, edges: Any, elements: int | None) -> Figure:
    if elements == 0:
        return {"kind": "note", "text": _EMPTY}
    nonfinite = elements and elements - int(counts.sum())
    return drawings.bars(counts, edges, size=elements, nonfinite=nonfinite)


def row(client: Client, query: QueryParams) -> dict[str, Any]:
    """A metric's row at the position `at`, or at its last step.

    `order` has the positions by rising step, unless that is the order in which they came.
    """
    name = query.get("name", "")
    with closing(HeldRows(client, name)) as held:
        size, total = held.info["size"], held.info["total"]
        _check_readable(held)
        oldest, _, found = held.read(total - size, size, {"fields": ["step"]})
        steps = found["step"]
        order = oldest + np.argsort(steps, kind="stable")
        at = number(query, "at", int)
        position, (chosen,) = _read(held, int(order[-1]) if at is None else at, 1)
        figure = figures.figure(chosen["value"], markdown=True)
        if figures.is_histogram(chosen["value"]):
            spread = np.unique(order[np.linspace(0, len(order) - 1, _OTHER_STEPS).astype(int)])
            others = [_read(held, each, 1)[1][0] for each in spread.tolist() if each != position]
            values = filter(figures.is_histogram, (other["value"] for other in others))
            figure["others"] = [figures.figure(value) for value in values]
    return {
        **{key: chosen[key].item() for key in ("step", "time", "worker")},
        "position": position,
        "oldest": oldest,
        "size": len(order),
        "order": order if (steps[1:] < steps[:-1]).any() else None,
        "figure": figure,
    }


def _columns(spec: dict[str, Any], path: tuple[str | int, ...] = ()) -> Iterator[_Column]:
    if "record" not in spec and "tuple" not in spec:
        yield _Column(path, spec)
        return
    for key, member in spec["record"].items() if "record" in spec else enumerate(spec["tuple"]):
        yield from _columns(member, (*path, key))


def _column(info: dict[str, Any], query: QueryParams) -> _Column:
    """The query's, else a metric's value, else the first that is more than one number."""
    columns = list(_columns(info["spec"]))[:_MOST_COLUMNS]
    if (asked := number(query, "column", int)) is not None and 0 <= asked < len(columns):
        return columns[asked]
    if info["kind"] == "metric":
        return columns[3]
    return next((each for each in columns if each.spec.get("shape") != []), columns[0])


def _row_bytes(info: dict[str, Any]) -> int:
    return max(1, int(info["bytes"] // max(1, info["size"])))


def _check_size(size: int) -> None:
    if size > _LARGEST_ROW:
        raise LimitError(f"Too large to show: {size >> 20} MiB, past {_LARGEST_ROW >> 20} MiB.")


def _check_readable(held: HeldRows) -> None:
    if not held.info["size"]:
        raise RangeError(_EMPTY)
    _check_size(_row_bytes(held.info))


def _read(held: HeldRows, position: int | None, count: int) -> tuple[int, list[Any]]:
    """The first position read, and the rows: those nearest to `position`, or the newest."""
    _check_readable(held)
    size, total = held.info["size"], held.info["total"]
    start = clamp(total - count if position is None else position, total - size, total - 1)
    first, _, found = held.read(start, min(count, total - start), {})
    return first, list(split_rows(found))
