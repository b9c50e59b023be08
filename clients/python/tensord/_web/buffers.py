"""The inside of one buffer, metric or accumulator: a page of rows, one row, or a histogram."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from starlette.datastructures import QueryParams

from tensord import Client, LimitError, RangeError
from tensord._web import figures
from tensord._web.encoding import clamp, number
from tensord._web.listings import summary

_ROWS_SHOWN = 15
_MOST_COLUMNS = 64
_BINS = 40
_OTHER_STEPS = 6
# The daemon gives rows whole. These bound what one look costs it.
_PAGE_BYTES = 8 << 20
_LARGEST_ROW = 64 << 20
_HISTOGRAM_BYTES = 256 << 20


class _Column(NamedTuple):
    path: tuple[str | int, ...]
    spec: dict[str, Any]

    @property
    def label(self) -> str:
        return ".".join(map(str, self.path)) or "value"

    @property
    def is_real(self) -> bool:
        return not self.spec.get("dtype", "string").startswith(("string", "bytes", "complex"))

    def pick(self, value: Any) -> Any:
        for member in self.path:
            value = value[member]
        return value


def rows(client: Client, query: QueryParams) -> dict[str, Any]:
    """The rows from the position `at`, or the newest, as text."""
    info = client.info(query.get("name", ""))
    columns = list(_columns(info["spec"]))
    shown = columns[:_MOST_COLUMNS]
    page_size = clamp(_PAGE_BYTES // _row_bytes(info), 1, _ROWS_SHOWN)
    found: list[Any] = []
    first, note = 0, ""
    try:
        first, found = _read(client, info, number(query, "at", int), page_size)
    except (LimitError, RangeError) as error:
        note = str(error)
    if len(shown) < len(columns):
        note = note or f"The first {len(shown)} of {len(columns)} fields."
    return {
        "info": {**summary(client, info), "attrs": info["attrs"]},
        "columns": [
            {"label": each.label, "real": each.is_real, "scalar": each.spec.get("shape") == []}
            for each in shown
        ],
        "first": first,
        "pageSize": page_size,
        "rows": [[figures.preview(column.pick(each)) for column in shown] for each in found],
        "note": note,
    }


def row(client: Client, query: QueryParams) -> dict[str, Any]:
    """The row at the position `at`, or the newest: one `column` of it, or a metric's value."""
    info = client.info(query.get("name", ""))
    position, (found,) = _read(client, info, number(query, "at", int), 1)
    answer = {"position": position, "oldest": info["total"] - info["size"], "total": info["total"]}
    if info["kind"] == "metric" and "column" not in query:
        answer |= {key: found[key].item() for key in ("step", "time", "worker")}
        figure = figures.figure(found["value"])
        if figures.is_histogram(found["value"]) and info["size"] > 1:
            figure["others"] = _histograms_over_time(client, info)
        return {**answer, "figure": figure}
    return {**answer, "figure": figures.figure(_column(info, query).pick(found))}


def _histograms_over_time(client: Client, info: dict[str, Any]) -> list[dict[str, Any]]:
    indices = np.unique(np.linspace(0, info["size"] - 1, _OTHER_STEPS).astype(np.int64))
    values = client.gather(info["name"], indices, fields=["value"])["value"]
    found = (_row(values, index) for index in range(len(indices)))
    return [figures.figure(value) for value in found if figures.is_histogram(value)]


def histogram(client: Client, query: QueryParams) -> dict[str, Any]:
    info = client.info(query.get("name", ""))
    column = _column(info, query)
    counted = min(info["size"], max(1, _HISTOGRAM_BYTES // _row_bytes(info)))
    if info["op"] == "quantiles":
        result = client.histogram(info["name"], bins=_BINS)
        return {"figure": figures.bars(result["counts"], result["edges"]), "rows": None}
    if info["kind"] == "accumulator":
        _, (value,) = _read(client, info, None, 1)
        elements = np.asarray(column.pick(value), np.float64)
        # Halves keep the width of the range finite.
        counts, halves = np.histogram(elements[np.isfinite(elements)] / 2, _BINS)
        return {"figure": figures.bars(counts, halves * 2), "rows": None}
    field = list(column.path) or None
    result = client.histogram(info["name"], bins=_BINS, field=field, start=-counted)
    return {"figure": figures.bars(result["counts"], result["edges"]), "rows": counted}


def _columns(spec: dict[str, Any], path: tuple[str | int, ...] = ()) -> Iterator[_Column]:
    if "record" not in spec and "tuple" not in spec:
        yield _Column(path, spec)
        return
    for key, member in spec["record"].items() if "record" in spec else enumerate(spec["tuple"]):
        yield from _columns(member, (*path, key))


def _column(info: dict[str, Any], query: QueryParams) -> _Column:
    columns = list(_columns(info["spec"]))
    return columns[clamp(number(query, "column", int) or 0, 0, len(columns) - 1)]


def _row_bytes(info: dict[str, Any]) -> int:
    held = 1 if info["kind"] == "accumulator" else max(1, info["size"])
    return max(1, int(info["bytes"]) // held)


def _read(
    client: Client, info: dict[str, Any], position: int | None, count: int
) -> tuple[int, list[Any]]:
    """The first position read, and the rows. An accumulator's value is its one row."""
    if not info["size"]:
        raise RangeError("It is empty.")
    if (size := _row_bytes(info)) > _LARGEST_ROW:
        raise LimitError(f"Too large to show: {size >> 20} MiB, past {_LARGEST_ROW >> 20} MiB.")
    if info["kind"] == "accumulator":
        return 0, [client.values(info["name"])]
    start = -count if position is None else clamp(position, 0, info["total"] - 1)
    page = client.tail(info["name"], start, limit=count, timeout=0)
    return page["first"], [_row(page["rows"], i) for i in range(page["next"] - page["first"])]


def _row(columns: Any, index: int) -> Any:
    if isinstance(columns, dict):
        return {name: _row(member, index) for name, member in columns.items()}
    if isinstance(columns, tuple):
        return tuple(_row(member, index) for member in columns)
    return columns[index]
