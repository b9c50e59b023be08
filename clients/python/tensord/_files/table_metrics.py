"""A table as the metrics of runs: wide, a column for each, or long, a row for each value."""

import math
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord._errors import InvalidError
from tensord._files import columns, headings, times
from tensord._files.headings import VALUE
from tensord._files.options import Options
from tensord._files.sink import Sink

_Rows = NDArray[np.int64]
# A row's cells in the columns that name its run.
_Identity = tuple[Any, ...]


@dataclass
class Page:
    """`filled` tells of each column which cells were not empty. `lines` are for messages."""

    cells: dict[str, Any]
    filled: dict[str, NDArray[np.bool_]]
    lines: NDArray[np.int64]
    unit: str = "line"

    def groups(self, names: list[str]) -> dict[_Identity, _Rows]:
        """The rows that agree in those columns, where an empty cell is None."""
        if not names:
            return {(): np.arange(len(self.lines))}
        cells = [
            np.where(self.filled[n], self.cells[n].astype(object), np.array(None)) for n in names
        ]
        found: dict[_Identity, list[int]] = {}
        for row, identity in enumerate(zip(*(each.tolist() for each in cells), strict=True)):
            found.setdefault(identity, []).append(row)
        return {identity: np.array(rows) for identity, rows in found.items()}


Pages = Callable[[], Iterable[Page]]


class _Metrics:
    """What the two forms share: each row's run, step, time and worker."""

    def __init__(self, specs: dict[str, columns.Spec], sink: Sink, options: Options) -> None:
        self._specs, self._sink, self._options = specs, sink, options
        self._names = {headings.folded(name): name for name in reversed(specs)}
        self._worker = self._first(self._numbers(["worker"]))
        self._step: str | None = None
        self._time: str | None = None
        self._run_columns: list[str] = []
        self._runs: dict[_Identity, str] = {}

    def _find(self, wanted: Iterable[str]) -> list[str]:
        return [self._names[name] for name in wanted if name in self._names]

    def _numbers(self, wanted: Iterable[str]) -> list[str]:
        return [name for name in self._find(wanted) if self._is_number(name)]

    def _texts(self, wanted: Iterable[str]) -> list[str]:
        text = {"dtype": "string", "shape": []}
        return [name for name in self._find(wanted) if self._specs[name] == text]

    @staticmethod
    def _first(names: list[str]) -> str | None:
        return next(iter(names), None)

    def _is_scalar(self, name: str) -> bool:
        return self._specs[name].get("shape") == []

    def _is_number(self, name: str) -> bool:
        return self._is_scalar(name) and self._specs[name]["dtype"] not in columns.TEXT

    def _is_whole(self, name: str, pages: Pages) -> bool:
        if not self._is_number(name) or self._specs[name]["dtype"] == "bool":
            return False
        return "int" in self._specs[name]["dtype"] or not any(
            len(_not_whole(page, name)) for page in pages()
        )

    def _choose_step(self, pages: Pages) -> None:
        if asked := self._options.step_column:
            found = [asked] if asked in self._specs else self._find([headings.folded(asked)])
            if not found:
                raise InvalidError(f"there is no column {asked!r}, only {list(self._specs)[:30]}")
            self._step = found[0]
            return
        self._step = self._first(self._find(headings.STEPS))
        counters = self._find(headings.COUNTERS)
        if counters and (self._step is None or headings.folded(self._step) == "epoch"):
            # An epoch may have fractions.
            found = self._find(["epoch"]) + counters
            self._step = next((n for n in found if self._is_whole(n, pages)), self._step)
        if self._step is None:
            self._sink.note("rows were numbered from 0 for want of a step column (--step-column)")

    def _choose_time(self, wanted: Iterable[str]) -> None:
        self._time = self._first(self._numbers(wanted) or self._texts(headings.DATES))

    def _count_runs(self, pages: Pages) -> Counter[_Identity]:
        counts: Counter[_Identity] = Counter()
        for page in pages() if self._run_columns else ():
            counts.update({key: len(rows) for key, rows in page.groups(self._run_columns).items()})
        return Counter({key: n for key, n in counts.items() if set(key) != {None}})

    def _name_runs(self, identities: Iterable[_Identity]) -> None:
        """By the first column, and where that is not enough, by the others that differ too."""
        alike: dict[str, list[_Identity]] = {}
        for identity in identities:
            alike.setdefault(str(next(c for c in identity if c is not None)), []).append(identity)
        alone = sum(map(len, alike.values())) == 1
        for label, group in alike.items():
            differ = [len(set(cells)) > 1 for cells in zip(*group, strict=True)]
            for identity in group:
                more = [c for c, d in zip(identity, differ, strict=True) if d and c is not None]
                name = "-".join(map(str, [label, *more]))
                self._runs[identity] = self._sink.run_for(name, alone)

    def _whole(self, page: Page, name: str) -> _Rows:
        values = page.cells[name]
        if not self._is_number(name):
            is_text = self._specs[name].get("dtype") in columns.TEXT
            found = f"text, such as {reprlib.repr(values[0])}" if is_text else "arrays or objects"
            raise InvalidError(
                f"expected numbers in column {name!r}, got {found}; "
                "--step-column picks the column of steps"
            )
        for row in _not_whole(page, name)[:1]:
            found = values[row] if page.filled[name][row] else "nothing"
            raise InvalidError(
                f"{page.unit} {page.lines[row]}: expected a whole number in column {name!r}, "
                f"got {found}; --step-column picks the column of steps"
            )
        whole: _Rows = values.astype(np.int64)
        return whole

    def _stamps(self, page: Page) -> dict[str, Any]:
        zeros = np.zeros(len(page.lines), np.int64)
        return {
            "step": self._whole(page, self._step) if self._step else zeros.copy(),
            "time": self._times(page),
            "worker": self._whole(page, self._worker) if self._worker else zeros,
        }

    def _times(self, page: Page) -> NDArray[np.float64]:
        found = np.full(len(page.lines), self._sink.file_time)
        if elapsed := self._options.elapsed_column:
            found += np.nan_to_num(page.cells[elapsed])
        if self._time is None:
            return found
        cells, filled = page.cells[self._time], page.filled[self._time]
        if self._is_number(self._time):
            is_ours = list(self._specs)[: len(headings.LONG_COLUMNS)] == list(headings.LONG_COLUMNS)
            if is_ours:
                return np.where(filled, cells, found)
            if times.may_be_days(cells[filled]):
                self._sink.note(f"column {self._time!r} was taken for seconds, not a sheet's days")
            return np.where(filled, times.from_numbers(cells), found)
        for row in np.flatnonzero(filled):
            if math.isnan(time := times.from_text(cells[row])):
                self._sink.note(
                    f"{page.unit} {page.lines[row]}, column {self._time!r}: {cells[row][:40]!r} is "
                    "not clearly a date, as 2024-01-31 23:59:00 is, so rows from there on have "
                    "the file's time"
                )
                self._time = None
                break
            found[row] = time
        return found

    def _add(self, run: str, key: str, stamps: dict[str, Any], values: Any, rows: _Rows) -> None:
        if len(rows):
            picked = columns.pick({**stamps, VALUE: values}, rows)
            self._sink.metric(run, self._options.prefix + key, picked)


class Wide(_Metrics):
    def load(self, pages: Pages) -> None:
        self._choose_step(pages)
        self._choose_time(headings.TIMES)
        self._choose_runs(pages)
        describing = {self._worker, *self._run_columns[:1], *self._numbers(headings.TIMES)[:1]}
        if self._options.step_column or self._step in self._find(headings.STEPS):
            describing.add(self._step)
        keys = [name for name in self._specs if name not in describing]
        gpu = headings.gpu_column(self._specs)
        gpus = [gpu] if gpu and not self._worker and self._is_whole(gpu, pages) else []
        self._worker = self._first(gpus) or self._worker
        numbered: Counter[_Identity] = Counter()
        empty = dict.fromkeys(keys)
        for page in pages():
            stamps = self._stamps(page)
            if self._step is None:
                for curve, rows in page.groups(self._run_columns + gpus).items():
                    stamps["step"][rows] = numbered[curve] + np.arange(len(rows))
                    numbered[curve] += len(rows)
            for identity, rows in page.groups(self._run_columns).items():
                run = self._runs.get(identity, self._sink.base)
                for key in keys:
                    self._add(run, key, stamps, page.cells[key], rows[page.filled[key][rows]])
            empty = {key: None for key in empty if not page.filled[key].any()}
        self._sink.skipped("empty columns", empty)

    def _choose_runs(self, pages: Pages) -> None:
        """A column that names only one run is a metric like any other."""
        # MLflow's list of runs has their names beside their ids.
        texts = self._texts(["name"]) if self._find(headings.RUN_IDS) else []
        texts += self._texts(headings.RUNS)
        numbers = [name for name in self._numbers(headings.RUNS) if name != self._step]
        self._run_columns = texts + [name for name in numbers if self._is_whole(name, pages)]
        counts = self._count_runs(pages)
        only_counts_rows = not texts and not self._step and set(counts.values()) == {1}
        if len(counts) < 2 or only_counts_rows:
            self._run_columns = []
        else:
            self._name_runs(counts)


class Long(_Metrics):
    """Each further column is an attr, where it has one value in each run."""

    def load(self, pages: Pages) -> None:
        self._choose_step(pages)
        self._choose_time(("time", *headings.TIMES))
        self._run_columns = [n for n in self._find(headings.LONG_RUNS) if self._is_scalar(n)]
        if len(counts := self._count_runs(pages)) > 1 or self._find(headings.RUNS):
            self._name_runs(counts)
        else:
            self._run_columns = []
        key = self._find(headings.KEYS)[0]
        if not self._is_scalar(key):
            raise InvalidError(f"expected metrics' names in column {key!r}, got arrays or objects")
        holders = list(filter(headings.holds_values, self._specs))
        used = {self._step, self._time, self._worker, key, *holders, *self._run_columns[:1]}
        further = [name for name in self._specs if name not in used]
        attrs: dict[str, dict[str, Any]] = {name: {} for name in further if self._is_scalar(name)}
        for page in pages():
            for identity, rows in page.groups(self._run_columns).items():
                if identity in self._runs:
                    self._sink.run_attrs(self._runs[identity], {})
                _gather(attrs, page, self._runs.get(identity, self._sink.base), rows)
            has_value = np.logical_or.reduce([page.filled[name] for name in holders])
            self._add_values(_only(page, np.flatnonzero(has_value)), key, holders)
        for name, values in attrs.items():
            for run, value in values.items():
                self._sink.run_attrs(run, {name.removesuffix(headings.ATTR_MARK): value})
        self._sink.skipped("columns that vary within a run", [n for n in further if n not in attrs])

    def _add_values(self, page: Page, key_column: str, holders: list[str]) -> None:
        if not len(page.lines):
            return
        stamps = self._stamps(page)
        for (*identity, key), rows in page.groups([*self._run_columns, key_column]).items():
            if key is None:
                raise InvalidError(
                    f"{page.unit} {page.lines[rows[0]]}: expected a metric's name in column "
                    f"{key_column!r}, got nothing"
                )
            run = self._runs.get(tuple(identity), self._sink.base)
            for name in holders:
                self._add(run, str(key), stamps, page.cells[name], rows[page.filled[name][rows]])


def _gather(attrs: dict[str, dict[str, Any]], page: Page, run: str, rows: _Rows) -> None:
    """Notes the run's value in each column, and drops the columns in which it has several."""
    for name, values in list(attrs.items()):
        for value in page.cells[name][rows[page.filled[name][rows]]].tolist():
            held = values.setdefault(run, value)
            if held != value and repr(held) != repr(value):
                del attrs[name]
                break


def _only(page: Page, rows: _Rows) -> Page:
    if len(rows) == len(page.lines):
        return page
    cells, filled = columns.pick((page.cells, page.filled), rows)
    return Page(cells, filled, page.lines[rows], page.unit)


def _not_whole(page: Page, name: str) -> _Rows:
    values = page.cells[name]
    with np.errstate(invalid="ignore"):
        return np.flatnonzero((values.astype(np.int64) != values) | ~page.filled[name])
