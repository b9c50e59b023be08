"""The arithmetic of curves: the points in a window, from rows, and across a group of runs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# The vectors of the daemon's `series`, with `end`.
Curve = dict[str, Array]
# Takes `start`, `stop` and `points`, as `series` does.
Source = Callable[[Any, Any, int], Curve]

STEPS = np.iinfo(np.int64)
_NO_OVERFLOW = 2.0**-26  # scales the terms of a sum, and leaves their digits alone


class Window(NamedTuple):
    """`start <= x < stop`, in at most `points` points. An end that is None is open."""

    start: Any
    stop: Any
    points: int


def after(x: float) -> float | None:
    """The next step or time, if there is one."""
    if isinstance(x, float):
        return math.nextafter(x, math.inf)
    return x + 1 if x < STEPS.max else None


def _gaps(inside: Curve, window: Window) -> tuple[bool, bool]:
    """Whether these points fall short of the window's start, and of its stop."""
    return (
        window.start not in (None, *inside["x"][:1].tolist()),
        window.stop not in (None, *map(after, inside["end"][-1:].tolist())),
    )


def in_window(source: Source, window: Window) -> Curve:
    """Adds the point beyond an end of the window wherever the line crosses that end."""
    inside = source(*window)
    left, right = _gaps(inside, window)
    earlier = _point_at(source, source(None, window.start, 1)["end"]) if left else []
    later = _point_at(source, source(window.stop, None, 1)["x"]) if right else []
    parts = [*earlier, inside, *later] if len(inside["x"]) or (earlier and later) else [inside]
    return {name: np.concatenate([part[name] for part in parts]) for name in inside}


def last_value(source: Source) -> float:
    last = _point_at(source, source(None, None, 1)["end"])
    return float(last[0]["mean"][0]) if last else math.nan


def _point_at(source: Source, xs: Array) -> list[Curve]:
    """One point, or none if `xs` is empty or its rows have just gone."""
    return [point for x in xs.tolist() if len((point := source(x, after(x), 1))["x"])]


def from_rows(xs: Array, values: Array) -> Source:
    """Does for rows that have been read what `series` does in the daemon."""
    order = np.argsort(xs, kind="stable")
    order = order[np.isfinite(xs[order])]
    xs, values = xs[order], values[order].astype(np.float64)

    def source(start: Any, stop: Any, points: int) -> Curve:
        span = _span(xs, start, stop)
        return _summarise(xs[span], values[span], _starts(xs[span], points))

    return source


def _span(xs: Array, start: Any, stop: Any) -> slice:
    return slice(
        0 if start is None else np.searchsorted(xs, start),
        len(xs) if stop is None else np.searchsorted(xs, stop),
    )


def _distances(xs: Array, least: Any) -> Array:
    """In some unit, for steps that a double would round and for numbers that it barely holds."""
    if xs.dtype.kind == "f":
        return np.asarray(xs / 2 - least / 2)
    return np.asarray((xs - least).view(np.uint64), np.float64)


def _changes(keys: Array) -> Array:
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)])


def _starts(xs: Array, points: int) -> Array:
    """Where each point begins among these rising xs."""
    distinct = _changes(xs)
    if len(distinct) <= points:
        return distinct
    distances = _distances(xs[distinct], xs[0])
    return distinct[_changes(np.minimum(distances / distances[-1] * points, points - 1) // 1)]


def _summarise(xs: Array, values: Array, starts: Array) -> Curve:
    stops = np.append(starts, len(xs))[1:]
    finite = np.isfinite(values)
    count = np.add.reduceat(finite, starts, dtype=np.int64)
    total = np.add.reduceat(np.where(finite, values * _NO_OVERFLOW, 0), starts)
    values = np.where(finite, values, np.nan)
    least, most = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    return {
        "x": xs[starts],
        "end": xs[stops - 1],
        "mean": np.clip(total / count / _NO_OVERFLOW, least, most),
        "min": least,
        "max": most,
        "count": count,
        "nonfinite": stops - starts - count,
    }


def pooled(curves: list[Curve], window: Window) -> Curve:
    """The mean and spread of these curves, each of which counts once. `count` is of curves."""
    xs = np.unique(np.concatenate([curve["x"] for curve in curves]))
    span = _span(xs, window.start, window.stop)
    inside = xs[span][_starts(xs[span], window.points)]
    grid = np.concatenate([xs[: span.start][-1:], inside, xs[span.stop :][:1]])
    greatest = xs[: span.stop + 1][-1]
    ends, nonfinite = grid.copy(), np.zeros(len(grid), np.int64)
    table = np.empty((len(grid), len(curves)))
    for column, curve in enumerate(curves):
        # Between its own points a run counts as its line does, or the mean would zigzag.
        along = _distances(grid, xs[0]), _distances(curve["x"], xs[0])
        table[:, column] = np.interp(*along, curve["mean"], left=np.nan, right=np.nan)
        own = (curve["x"] >= grid[0]) & (curve["x"] <= greatest)
        rows = np.searchsorted(grid, curve["x"][own], "right") - 1
        count = curve["count"][own]
        shares = count / np.bincount(rows, count)[rows]
        terms = np.nan_to_num(curve["mean"][own]) * shares
        table[rows, column] = np.bincount(rows, terms)[rows]
        np.maximum.at(ends, rows, curve["end"][own])
        np.add.at(nonfinite, rows, curve["nonfinite"][own])
    starts = np.arange(len(grid)) * len(curves)
    group = _summarise(grid.repeat(len(curves)), table.ravel(), starts)
    squares = np.nansum((table - group["mean"][:, None]) ** 2, axis=1)
    std = np.sqrt(squares / np.maximum(group["count"] - 1, 1))
    group |= {"end": ends, "nonfinite": nonfinite, "std": std}
    # A curve with no gap brings no point from beyond, so a mean there would lack it.
    within = _span(grid, window.start, window.stop)
    left, right = _gaps({name: group[name][within] for name in ("x", "end")}, window)
    kept = slice(None if left else within.start, None if right else within.stop)
    return {name: column[kept] for name, column in group.items()}
