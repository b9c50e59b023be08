"""One metric's curves, across runs and workers."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from starlette.datastructures import QueryParams

from tensord import Client, InvalidError, NotFoundError, RangeError
from tensord._web.encoding import clamp, number

_MOST_POINTS = 4000
_MOST_WORKER_LINES = 128
_WORKER_BINS = 1024
_STEPS = np.iinfo(np.int64)


def compare(client: Client, query: QueryParams) -> dict[str, Any]:
    runs = query.getlist("run")
    points = clamp(number(query, "points", int) or 1000, 1, _MOST_POINTS)
    axis, bounds = query.get("x", "step"), _bounds(query)
    found, left_out = [], False
    for run in runs:
        name = f"{run}/{query.get('key', '')}"
        # Since the page heard of it, a metric may have gone, or changed its kind.
        with suppress(NotFoundError, InvalidError, RangeError):
            workers: list[int | None] = [None]
            if "workers" in query:
                most = max(1, _MOST_WORKER_LINES // len(runs))
                listed = list(islice(_workers(client, name), most + 1))
                left_out |= len(listed) > most
                workers = [*listed[:most]] if len(listed) > 1 else workers
            for worker in workers:
                curve = _curve(client, name, axis, bounds, points=points, worker=worker)
                if len(curve["x"]):
                    found.append({"run": run, "worker": worker, **curve})
    return {"series": found, "workersLeftOut": left_out}


def _bounds(query: QueryParams) -> dict[str, float]:
    """The daemon's `start` and `stop`, for `from` and `to`, which includes its step."""
    if query.get("x", "step") != "step":
        ends = {"start": number(query, "from", float), "stop": number(query, "to", float)}
        return {key: end for key, end in ends.items() if end is not None}
    bounds: dict[str, float] = {}
    if (first := number(query, "from", int)) is not None:
        bounds["start"] = clamp(first, _STEPS.min, _STEPS.max)
    if (last := number(query, "to", int)) is not None and last < _STEPS.max:
        bounds["stop"] = max(last + 1, _STEPS.min)
    return bounds


def _curve(
    client: Client, name: str, axis: str, bounds: dict[str, float], **options: Any
) -> dict[str, Any]:
    origin = 0
    if axis == "elapsed":
        times = client.values(name, stop=1, fields=["time"])["time"]
        origin = times[0].item() if len(times) else 0
    shifted: dict[str, Any] = {key: end + origin for key, end in bounds.items()}
    curve = client.series(name, x="step" if axis == "step" else "time", **shifted, **options)
    curve["x"] = curve["x"] - origin
    return {key: curve[key] for key in ("x", "mean", "min", "max", "nonfinite")}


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
