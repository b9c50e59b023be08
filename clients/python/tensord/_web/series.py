"""What a chart draws: its metrics' curves, across runs, groups and workers."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
from starlette.datastructures import QueryParams

from tensord import Client, InvalidError, NotFoundError, RangeError, _older
from tensord._patterns import escape
from tensord._web import curves
from tensord._web.curves import STEPS, Array, Source, Window
from tensord._web.encoding import clamp, number

_MOST_POINTS = 10_000
_MOST_LINES = 400
_MOST_WORKER_LINES = 128
_MOST_ELEMENTS = 16
_MOST_NUMBERS_READ = 10_000_000
_WORKER_BINS = 1024
_BY_METRIC = "metric:"

_Line = dict[str, Any]


class _LeftOutError(Exception):
    """Says why a run has no line."""


def layouts(client: Client, query: QueryParams) -> dict[str, Any]:
    """How each metric asks to be drawn, in the first of these runs that has it."""
    found: dict[str, Any] = {}
    for run in query.getlist("run"):
        for info in client.list(f"{escape(run)}/*"):
            if info["kind"] == "metric" and _older.run_and_key(client, info)[0] == run:
                found.setdefault(info["name"][len(run) + 1 :], _layout(info))
    return found


def _layout(info: dict[str, Any]) -> dict[str, Any]:
    kinds = {"chart": str, "x": str, "hidden": bool, "summary": str | list}
    attrs = info["attrs"]
    layout = {key: attrs[key] for key, kind in kinds.items() if isinstance(attrs.get(key), kind)}
    return layout | {"vector": True} if _width(info) > 1 else layout


def _width(info: dict[str, Any]) -> int:
    """How many lines a metric makes: one of a number, several of a short vector, else none."""
    value = info["spec"]["record"]["value"] if info["kind"] == "metric" else {}
    if not value.get("dtype", "").startswith(("float", "bfloat", "int", "uint", "bool")):
        return 0
    shape = value.get("shape") or []
    size = math.prod(each or 0 for each in shape)
    return size if size == 1 or (len(shape) == 1 and size <= _MOST_ELEMENTS) else 0


def compare(client: Client, query: QueryParams) -> dict[str, Any]:
    """Lines for each `run` and `key`. `group`, if given, names the group of each run."""
    window, notes = _window(query), set[str]()
    groups = dict(zip(query.getlist("run"), query.getlist("group"), strict=False))
    with np.errstate(all="ignore"):
        found = _lines(client, query, window, notes)
        lines = [*islice(_grouped(found, groups, window) if groups else found, _MOST_LINES + 1)]
    if len(lines) > _MOST_LINES:
        notes.add(f"first {_MOST_LINES} lines only")
    series = [line.pop("curve") | line for line in lines[:_MOST_LINES]]
    return {"series": series, "notes": sorted(notes)}


def _window(query: QueryParams) -> Window:
    """`from` and `to` are both included."""
    points = clamp(number(query, "points", int) or 1000, 1, _MOST_POINTS)
    first: float | None
    last: float | None
    if query.get("x", "step") == "step":
        steps = (number(query, end, int) for end in ("from", "to"))
        first, last = (step and clamp(step, STEPS.min, STEPS.max) for step in steps)
    else:
        first, last = (number(query, end, float) for end in ("from", "to"))
    if first is not None and last is not None and not first <= last:
        raise InvalidError(f"expected from to be at most to, got {first} and {last}")
    return Window(first, None if last is None else curves.after(last), points)


def _lines(client: Client, query: QueryParams, window: Window, notes: set[str]) -> Iterator[_Line]:
    names = [*product(query.getlist("run"), query.getlist("key"))]
    for run, key in names:
        # Since the page heard of it, a metric may have gone, or changed its kind.
        with suppress(NotFoundError, InvalidError, RangeError):
            metric = _Metric(client, run, key)
            workers: list[int | None] = [None]
            if "workers" in query and metric.width == 1:
                most = max(1, _MOST_WORKER_LINES // len(names))
                listed = list(islice(_workers(client, metric.name), most + 1))
                if len(listed) > most:
                    notes.add("first workers only")
                workers = [*listed[:most]] if len(listed) > 1 else workers
            elements = [None] if metric.width == 1 else range(metric.width)
            try:
                for worker, element in product(workers, elements):
                    line = metric.line(query.get("x", "step"), window, worker, element)
                    if len(line["curve"]["x"]):
                        yield line
            except _LeftOutError as reason:
                notes.add(str(reason))


def _grouped(lines: Iterator[_Line], groups: dict[str, str], window: Window) -> Iterator[_Line]:
    members = defaultdict(list)
    for line in lines:
        members[groups.get(line["run"]), line["key"], line["element"]].append(line)
    for (group, key, element), its in members.items():
        line = {"group": group, "key": key, "worker": None, "element": element}
        if element is not None:
            lasts = [each["last"] for each in its if math.isfinite(each["last"])]
            line["last"] = sum(lasts) / len(lasts) if lasts else math.nan
        yield line | {"curve": curves.pooled([each["curve"] for each in its], window)}


class _Metric:
    def __init__(self, client: Client, run: str, key: str) -> None:
        self._client, self._run, self._key = client, run, key
        self.name = f"{run}/{key}"
        self._info = client.info(self.name)
        self.width = _width(self._info)
        self._places: Array | None = None

    def line(self, axis: str, window: Window, worker: int | None, element: int | None) -> _Line:
        origin = self._first_time if axis == "elapsed" else 0
        start, stop = (end if end is None else end + origin for end in window[:2])
        source = self._source("time" if axis == "elapsed" else axis, worker, element)
        curve = curves.in_window(source, Window(start, stop, window.points))
        curve |= {name: curve[name] - origin for name in ("x", "end")}
        line: _Line = {"run": self._run, "key": self._key, "worker": worker, "element": element}
        if (worker, element) != (None, None):  # The page knows that of a whole metric.
            line["last"] = curves.last_value(self._source("step", worker, element))
        return line | {"curve": curve}

    def _source(self, axis: str, worker: int | None, element: int | None) -> Source:
        by_metric = axis.startswith(_BY_METRIC)
        field: Any = "time" if axis == "time" else "step"
        if by_metric or element is not None or _older.is_first_release(self._client):
            xs = self._values_of(axis.removeprefix(_BY_METRIC)) if by_metric else self._rows[field]
            kept = slice(None) if worker is None else self._rows["worker"] == worker
            return curves.from_rows(xs[kept], self._rows["value"][kept, element or 0])
        return lambda start, stop, points: self._client.series(
            self.name, x=field, start=start, stop=stop, points=points, worker=worker, ends=True
        )

    def _values_of(self, key: str) -> Array:
        """For each row, another metric's mean at that step, or at its last step before."""
        if self._places is not None:
            return self._places
        try:
            other = _Metric(self._client, self._run, key)
        except NotFoundError:
            other = None
        if other is None or other.width != 1:
            raise _LeftOutError(f"runs without {key} are left out")
        steps, values = other._rows["step"], other._rows["value"][:, 0]
        known = curves.from_rows(steps, values)(None, None, len(steps))
        indices = np.searchsorted(known["x"], self._rows["step"], "right")
        self._places = np.concatenate([[np.nan], known["mean"]])[indices]
        return self._places

    @cached_property
    def _rows(self) -> dict[str, Array]:
        if self._info["size"] * self.width > _MOST_NUMBERS_READ:
            raise _LeftOutError(f"runs with over {_MOST_NUMBERS_READ:,} values are left out")
        rows = self._client.values(self.name)
        return {**rows, "value": np.asarray(rows["value"]).reshape(-1, self.width)}

    @cached_property
    def _first_time(self) -> float:
        times = self._client.values(self.name, stop=1, fields=["time"])["time"]
        return float(times[0]) if len(times) else 0.0


def _workers(client: Client, name: str) -> Iterator[int]:
    least, most = (int(client.reduce(name, op, field="worker")) for op in ("min", "max"))
    return _workers_between(client, name, least, most + 1)


def _workers_between(client: Client, name: str, start: int, stop: int) -> Iterator[int]:
    """Narrows histograms down to single workers, so that no row has to leave the daemon."""
    if stop - start == 1:
        yield start
        return
    width = -(-(stop - start) // _WORKER_BINS)
    bins = -(-(stop - start) // width)
    edges = (start - 0.5, start + bins * width - 0.5)
    counts = client.histogram(name, field="worker", bins=bins, range=edges)["counts"]
    for low in (start + np.flatnonzero(counts) * width).tolist():
        yield from _workers_between(client, name, low, min(low + width, stop))
