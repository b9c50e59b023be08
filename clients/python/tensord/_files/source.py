"""The buffers that an export reads, a page at a time."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord import _older
from tensord._client import Client
from tensord._dropping import warn
from tensord._errors import InvalidError, NotFoundError
from tensord._files import columns
from tensord._files.progress import Progress
from tensord._pages import HeldRows

_TEXT_OBJECT_COST = 8
_PRIORITIES_AT_ONCE = 1 << 15
_STAMPS_AT_ONCE = 1 << 18


class Source:
    """The rows that a buffer held when the export came to it, up to as many as at its start.

    The sources are read one after another, and `pinned` closes the view of the one before.
    """

    def __init__(
        self, client: Client, info: dict[str, Any], progress: Progress, pinned: ExitStack
    ) -> None:
        self.client = client
        self.info = info
        self.name: str = info["name"]
        self.is_metric: bool = info["kind"] == "metric"
        self.run, self.key = _older.run_and_key(client, info) if self.is_metric else ("", "")
        self.most: int = info["size"]
        self.written = 0
        self._progress = progress
        self._pinned = pinned
        self._value = None
        if info["kind"] == "accumulator":
            self._value = _as_rows(client.values(self.name))
            self.spec, self.most = columns.spec_of(self._value), columns.length(self._value)
        else:
            self.spec = columns.settled(info["spec"])

    @cached_property
    def _rows(self) -> HeldRows:
        self._pinned.close()
        rows = HeldRows(self.client, self.name, self.info)
        self._pinned.callback(rows.close)
        if rows.info["id"] != self.info["id"] and rows.info["spec"] != self.info["spec"]:
            raise NotFoundError(f"{self.name!r} was replaced before it was exported")
        return rows

    @property
    def size(self) -> int:
        if self._value is not None or not self.most:
            return self.most
        held: int = self._rows.info["size"]
        return min(self.most, held)

    def pages(self, budget: int = columns.PAGE_BYTES) -> Iterator[Any]:
        self.written = 0
        for page in self._read(budget) if self._value is None else [self._value]:
            yield page
            self.written += columns.length(page)
            self._progress.advance(columns.length(page))

    def stamps(self) -> Iterator[dict[str, Any]]:
        """Pages of a metric's steps and workers."""
        fields = {"fields": ["step", "worker"]}
        return self._rows.pages(self.size, _STAMPS_AT_ONCE, fields) if self.most else iter(())

    @property
    def has_priorities(self) -> bool:
        return bool(self.info.get("highest_priority"))

    def priorities(self, page: Any) -> NDArray[np.float64]:
        """Of the page that `pages` has just given. Rows that have gone since have NaN."""
        positions = self._rows.page_start + np.arange(columns.length(page))
        try:
            pieces = [
                self.client.priorities(self.name, piece, id=self._rows.info["id"])
                for piece in np.array_split(positions, len(positions) // _PRIORITIES_AT_ONCE + 1)
            ]
        except NotFoundError:
            return np.full(len(positions), np.nan)
        return np.concatenate(pieces)

    def _read(self, budget: int) -> Iterator[Any]:
        if columns.has_text(self.spec):
            budget //= _TEXT_OBJECT_COST
        limit = columns.rows_per_page(self.info["bytes"], self.most, budget)
        return self._rows.pages(self.size, limit, {}) if self.most else iter(())


class Selection(list[Source]):
    """`runs` has the attrs of the metrics' runs, and of the `bare` ones, which have no metric."""

    def __init__(self, sources: Iterable[Source], runs: dict[str, dict[str, Any]]) -> None:
        super().__init__(sources)
        self.runs = runs
        with_metrics = {source.run for source in self if source.is_metric}
        self.bare = [run for run in runs if run not in with_metrics]


def select(client: Client, pattern: str, progress: Progress, pinned: ExitStack) -> Selection:
    """What matches `pattern`, or else the metrics of the runs that it names."""
    if not isinstance(pattern, str):
        raise InvalidError(f"expected a pattern, got {pattern!r}")
    infos, named = client.list(pattern), client.runs(pattern)
    if not infos and (names := {run["name"] for run in named}):
        within = (info for info in client.list(pattern + "/*") if info["kind"] == "metric")
        infos = [info for info in within if _older.run_and_key(client, info)[0] in names]
    if not infos and not named:
        raise NotFoundError(f"no buffer matches {pattern!r}")
    sources = [Source(client, info, progress, pinned) for info in infos]
    progress.start(sum(source.most for source in sources), " rows")
    owners = dict.fromkeys(source.run for source in sources if source.is_metric)
    runs = [run for name in owners if (run := client._run_named(name))]
    runs += [run for run in named if not run["metrics"]]
    return Selection(sources, {run["name"]: run["attrs"] for run in runs})


def only(sources: Selection, format: str) -> Source:
    if not sources:
        raise InvalidError(f"{format}, but only runs with no metrics match")
    if len(sources) > 1:
        raise InvalidError(
            f"{format}, but {len(sources)} buffers match ({sources[0].name!r}, "
            f"{sources[1].name!r}...); .npz and .safetensors hold any number"
        )
    if sources.bare:
        warn(f"{format}, so the runs {sources.bare[:10]} are left out", 1)
    return sources[0]


def _as_rows(value: Any) -> Any:
    """An accumulator's tensor as it stands, or its record or tuple as one row."""
    if not isinstance(value, dict | tuple):
        return np.atleast_1d(value)
    return _one_row(value)


def _one_row(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _one_row(part) for name, part in value.items()}
    return tuple(map(_one_row, value)) if isinstance(value, tuple) else np.asarray(value)[None]
