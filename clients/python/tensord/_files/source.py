"""The buffers that an export reads, a page at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensord import _older
from tensord._client import Client
from tensord._errors import InvalidError, NotFoundError, RangeError, TimeoutError
from tensord._files import columns
from tensord._files.progress import Progress
from tensord._patterns import escape

_TEXT_OBJECT_COST = 8


class Source:
    """The rows that a buffer held when the export began."""

    def __init__(self, client: Client, info: dict[str, Any], progress: Progress) -> None:
        self.client = client
        self.info = info
        self.name: str = info["name"]
        self.is_metric: bool = info["kind"] == "metric"
        self.run, self.key = _older.run_and_key(client, info) if self.is_metric else ("", "")
        self.size: int = info["size"]
        self.written = 0
        self._progress = progress
        self._value = None
        if info["kind"] == "accumulator":
            self._value = _as_rows(client.values(self.name))
            self.spec, self.size = columns.spec_of(self._value), columns.length(self._value)
        else:
            self.spec = _settled(info["spec"])

    def pages(self, budget: int = columns.PAGE_BYTES) -> Iterator[Any]:
        self.written = 0
        for page in self._read(budget) if self._value is None else [self._value]:
            yield page
            self.written += columns.length(page)
            self._progress.advance(columns.length(page))

    def _read(self, budget: int) -> Iterator[Any]:
        if any(leaf["dtype"] in columns.TEXT for _, leaf in columns.leaves(self.spec)):
            budget //= _TEXT_OBJECT_COST
        limit = columns.rows_per_page(self.info["bytes"], self.size, budget)
        position, left = self.info["total"] - self.size, self.size
        while left:
            try:
                reply = self.client.tail(
                    self.name, position, limit=min(limit, left), id=self.info["id"], timeout=0
                )
            except TimeoutError:
                raise self._overtaken() from None
            # A capped buffer may move on before the first page, but a gap would lose rows.
            if reply["first"] != position and left != self.size:
                raise self._overtaken()
            position = reply["next"]
            left -= position - reply["first"]
            yield reply["rows"]

    def _overtaken(self) -> RangeError:
        return RangeError(f"rows left {self.name!r} before they were exported; pause its writers")


def select(client: Client, pattern: str, progress: Progress) -> list[Source]:
    """What matches `pattern`, or else the metrics of the run that it names."""
    if not isinstance(pattern, str):
        raise InvalidError(f"expected a pattern, got {pattern!r}")
    infos = client.list(pattern)
    if not infos and (runs := {run["name"] for run in client.runs(pattern)}):
        within = (info for info in client.list(pattern + "/*") if info["kind"] == "metric")
        infos = [info for info in within if _older.run_and_key(client, info)[0] in runs]
    if not infos:
        raise NotFoundError(f"no buffer matches {pattern!r}")
    sources = [Source(client, info, progress) for info in infos]
    progress.start(sum(source.size for source in sources), " rows")
    return sources


def run_attrs(sources: list[Source]) -> dict[str, dict[str, Any]]:
    names = dict.fromkeys(source.run for source in sources if source.is_metric)
    found = (run for name in names for run in sources[0].client.runs(escape(name), limit=1))
    return {run["name"]: run["attrs"] for run in found}


def only(sources: list[Source], format: str) -> Source:
    if len(sources) > 1:
        raise InvalidError(
            f"{format}, but {len(sources)} buffers match ({sources[0].name!r}, "
            f"{sources[1].name!r}...); .npz and .safetensors hold any number"
        )
    return sources[0]


def _settled(spec: columns.Spec) -> columns.Spec:
    """As a buffer that has had no row reads."""
    if "tuple" in spec:
        return {"tuple": [_settled(member) for member in spec["tuple"]]}
    if "record" in spec:
        return {"record": {name: _settled(member) for name, member in spec["record"].items()}}
    return {"dtype": "float64", "shape": [], **spec}


def _as_rows(value: Any) -> Any:
    """An accumulator's tensor as it stands, or its record or tuple as one row."""
    if not isinstance(value, dict | tuple):
        return np.atleast_1d(value)
    return _one_row(value)


def _one_row(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _one_row(part) for name, part in value.items()}
    return tuple(map(_one_row, value)) if isinstance(value, tuple) else np.asarray(value)[None]
