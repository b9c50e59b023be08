"""What CSV, JSON lines and Parquet share: a table is one buffer, or the metrics of a run."""

import json
import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord._errors import InvalidError
from tensord._files import columns
from tensord._files.options import Options
from tensord._files.sink import Sink
from tensord._files.source import Source, only

VALUE, TEXT = "value", "text"
LONG_COLUMNS = {
    "run": "string",
    "key": "string",
    "step": "int64",
    "time": "float64",
    "worker": "int32",
}
_STEPS = ("step", "global_step", "_step", "current_steps", "steps", "iteration", "iter", "epoch")
_TIMES = ("wall_time", "_timestamp", "timestamp")
_KEYS = ("key", "tag", "metric")


@dataclass
class Page:
    """`filled` tells of each column which cells were not empty. `lines` are for messages."""

    cells: dict[str, Any]
    filled: dict[str, NDArray[np.bool_]]
    lines: NDArray[np.int64]
    unit: str = "line"


def load(specs: dict[str, columns.Spec], pages: Iterable[Page], sink: Sink, how: Options) -> None:
    names = {_folded(name): name for name in reversed(specs)}
    is_long = VALUE in names and "step" in names and any(key in names for key in _KEYS)
    if sink.run is not None or (sink.name is None and is_long):
        metrics = _Metrics(specs, names, sink, how.step_column)
        for page in pages:
            (metrics.add_long if is_long else metrics.add_wide)(page)
    elif how.step_column is not None:
        raise InvalidError("a step column is for an import into a run")
    elif list(specs) == [VALUE]:
        sink.buffer(sink.base, specs[VALUE], (page.cells[VALUE] for page in pages))
    else:
        spec = nest(specs)
        sink.buffer(sink.base, spec, (columns.join(spec, page.cells) for page in pages))


def _folded(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.lower())


def nest(specs: dict[str, columns.Spec]) -> columns.Spec:
    """A tuple if the members are named by their indices, and else a record."""
    is_tuple = list(specs) == [str(index) for index in range(len(specs))]
    return {"tuple": list(specs.values())} if is_tuple else {"record": specs}


class _Metrics:
    def __init__(
        self, specs: dict[str, columns.Spec], names: dict[str, str], sink: Sink, step: str | None
    ) -> None:
        self._specs, self._names, self._sink = specs, names, sink
        self._step = step if step in specs else self._find([_folded(step)] if step else _STEPS)
        if step and self._step is None:
            raise InvalidError(f"there is no column {step!r}, only {list(specs)[:30]}")
        self._rows = 0
        self._first_run: str | None = None

    def _find(self, wanted: Iterable[str], numeric: bool = False) -> str | None:
        found = (self._names[name] for name in wanted if name in self._names)
        return next((name for name in found if not numeric or self._is_number(name)), None)

    def _is_number(self, name: str) -> bool:
        spec = self._specs[name]
        return spec.get("shape") == [] and spec["dtype"] not in columns.TEXT

    def _whole(self, page: Page, name: str) -> NDArray[np.int64]:
        values = page.cells[name]
        if not self._is_number(name):
            is_text = self._specs[name].get("dtype") in columns.TEXT
            found = f"text, such as {reprlib.repr(values[0])}" if is_text else "arrays or objects"
            raise InvalidError(
                f"expected numbers in column {name!r}, got {found}; "
                "--step-column picks the column of steps"
            )
        with np.errstate(invalid="ignore"):
            whole: NDArray[np.int64] = values.astype(np.int64)
        for row in np.flatnonzero((whole != values) | ~page.filled[name])[:1]:
            found = values[row] if page.filled[name][row] else "nothing"
            raise InvalidError(
                f"{page.unit} {page.lines[row]}: expected a whole number in column {name!r}, "
                f"got {found}; --step-column picks the column of steps"
            )
        return whole

    def _stamps(self, page: Page, time: str | None, worker: str | None) -> dict[str, Any]:
        count = len(page.lines)
        numbers = np.arange(self._rows, self._rows + count)
        self._rows += count
        times = np.full(count, self._sink.file_time)
        return {
            "step": self._whole(page, self._step) if self._step else numbers,
            "time": np.where(page.filled[time], page.cells[time], times) if time else times,
            "worker": self._whole(page, worker) if worker else np.zeros(count, np.int32),
        }

    def _add(self, run: str, key: str, stamps: dict[str, Any], values: Any, rows: Any) -> None:
        if len(rows):
            self._sink.metric(run, key, columns.pick({**stamps, VALUE: values}, rows))

    def add_wide(self, page: Page) -> None:
        """Each column is a metric."""
        time, worker = self._find(_TIMES, numeric=True), self._find(["worker"], numeric=True)
        stamps = self._stamps(page, time, worker)
        for name, values in page.cells.items():
            if name not in (self._step, time, worker):
                self._add(self._sink.base, name, stamps, values, np.flatnonzero(page.filled[name]))

    def add_long(self, page: Page) -> None:
        """Each row is one value of the metric that it names."""
        time = self._find(("time", *_TIMES), numeric=True)
        stamps = self._stamps(page, time, self._find(["worker"], numeric=True))
        run_column, key_column = self._find(["run"]), self._find(_KEYS) or ""
        keys = page.cells[key_column].tolist()
        runs = page.cells[run_column].tolist() if run_column else [None] * len(keys)
        groups: dict[tuple[Any, Any], list[int]] = {}
        for row, pair in enumerate(zip(runs, keys, strict=True)):
            groups.setdefault(pair, []).append(row)
        holders = [n for low, n in self._names.items() if re.fullmatch(r"value(_\d+)?|text", low)]
        for (run, key), listed in groups.items():
            rows = np.array(listed)
            for name in holders:
                held = rows[page.filled[name][rows]]
                self._add(self._target(run), str(key), stamps, page.cells[name], held)

    def _target(self, run: object) -> str:
        if run is None:
            return self._sink.base
        if self._first_run is None:
            self._first_run = str(run)
        if self._sink.run is not None and str(run) != self._first_run:
            raise InvalidError(
                f"it holds several runs ({self._first_run!r}, {run!r}); "
                "give no name and no run, and they keep their own"
            )
        return self._sink.run_for(str(run), alone=True)


class Layout:
    """The table that holds some sources. Metrics share one, with a column for each value spec."""

    def __init__(self, sources: list[Source], format: str) -> None:
        self.sources = sources
        self.is_long = all(source.is_metric for source in sources)
        self.holders: list[str] = []
        if not self.is_long:
            spec = only(sources, f"{format} holds one buffer or any number of metrics").spec
            self.specs = columns.members(spec) or {VALUE: spec}
            return
        self.specs = {name: {"dtype": dtype, "shape": []} for name, dtype in LONG_COLUMNS.items()}
        self.specs[VALUE] = {"dtype": "float64", "shape": []}
        known = {'{"dtype": "float64", "shape": []}': VALUE}
        for source in sources:
            spec = source.spec["record"][VALUE]
            fresh = TEXT if spec == {"dtype": "string", "shape": []} else f"value_{len(known) + 1}"
            self.holders.append(known.setdefault(json.dumps(spec), fresh))
            self.specs[self.holders[-1]] = spec

    def refuse_unless(self, format: str, holds: Any) -> None:
        for source in self.sources:
            columns.refuse_unless(source.name, source.spec, format, holds)

    def pages(self, budget: int) -> Iterator[dict[str, Any]]:
        for index in range(len(self.sources)):
            yield from self.pages_of(index, budget)

    def pages_of(self, index: int, budget: int) -> Iterator[dict[str, Any]]:
        """Each has only the columns that this source fills."""
        source = self.sources[index]
        for page in source.pages(budget * 32 // (32 + len(source.run) + len(source.key))):
            if not self.is_long:
                yield columns.parts(page) if columns.members(source.spec) else {VALUE: page}
                continue
            count = columns.length(page)
            yield {
                "run": np.array([source.run] * count, object),
                "key": np.array([source.key] * count, object),
                **{name: page[name] for name in ("step", "time", "worker")},
                self.holders[index]: page[VALUE],
            }
