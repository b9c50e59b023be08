"""What CSV, JSON lines and Parquet share: a table is one buffer, or the metrics of a run."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensord._errors import InvalidError
from tensord._files import columns, headings, table_metrics
from tensord._files.attr_columns import AttrColumns
from tensord._files.headings import LONG_COLUMNS, TEXT
from tensord._files.options import Options
from tensord._files.sink import Sink
from tensord._files.source import Selection, only
from tensord._pages import named_columns

VALUE = headings.VALUE
Page = table_metrics.Page


def load(
    specs: dict[str, columns.Spec], pages: table_metrics.Pages, sink: Sink, how: Options
) -> None:
    """`pages` is called for each pass."""
    if headings.is_long(specs) and sink.name is None:
        table_metrics.Long(specs, sink, how).load(pages)
    elif sink.run is not None:
        table_metrics.Wide(specs, sink, how).load(pages)
    elif how.step_column is not None:
        raise InvalidError("a step column is for an import into a run")
    elif list(specs) == [VALUE]:
        sink.buffer(sink.base, specs[VALUE], (page.cells[VALUE] for page in pages()))
    else:
        spec = nest(specs)
        sink.buffer(sink.base, spec, (columns.join(spec, page.cells) for page in pages()))


def nest(specs: dict[str, columns.Spec]) -> columns.Spec:
    """A tuple if the members are named by their indices, and else a record."""
    is_tuple = list(specs) == [str(index) for index in range(len(specs))]
    return {"tuple": list(specs.values())} if is_tuple else {"record": specs}


def long_specs() -> dict[str, columns.Spec]:
    dtypes = {**LONG_COLUMNS, VALUE: "float64"}
    return {name: {"dtype": dtype, "shape": []} for name, dtype in dtypes.items()}


class Layout:
    """The table that holds some sources. Metrics share one, with a column for each value spec."""

    def __init__(self, sources: Selection, format: str, options: Options) -> None:
        self.sources = sources
        self.is_long = all(source.is_metric for source in sources)
        self.holders: list[str] = []
        self.attr_columns: list[str] = []
        if not self.is_long:
            if options.attrs:
                raise InvalidError("attrs are columns only in an export of metrics alone")
            spec = only(sources, f"{format} holds one buffer or any number of metrics").spec
            self.sources = Selection(sources, {})
            self.specs = columns.named_specs(spec)
            return
        self.specs = long_specs()
        known = {'{"dtype": "float64", "shape": []}': VALUE}
        for source in sources:
            spec = source.spec["record"][VALUE]
            fresh = TEXT if spec == {"dtype": "string", "shape": []} else f"value_{len(known) + 1}"
            self.holders.append(known.setdefault(json.dumps(spec), fresh))
            self.specs[self.holders[-1]] = spec
        self._attrs = AttrColumns(sources.runs, options.attrs)
        self.specs |= self._attrs.specs
        self.attr_columns = list(self._attrs.specs)

    def refuse_unless(self, format: str, holds: Any) -> None:
        for source in self.sources:
            columns.refuse_unless(source.name, source.spec, format, holds)

    def pages(self, budget: int) -> Iterator[dict[str, Any]]:
        for index in range(len(self.sources)):
            yield from self.pages_of(index, budget)
        yield from self.bare_pages()

    def bare_pages(self) -> Iterator[dict[str, Any]]:
        """A row for each run that has no metric."""
        for run in self.sources.bare:
            yield {"run": np.array([run], object), **self._attr_cells(run, 1)}

    def _attr_cells(self, run: str, count: int) -> dict[str, Any]:
        return {
            name: np.full(count, cell, columns.numpy_dtype(self.specs[name]["dtype"]))
            for name, cell in self._attrs.cells.get(run, {}).items()
        }

    def pages_of(self, index: int, budget: int) -> Iterator[dict[str, Any]]:
        """Each has only the columns that this source fills."""
        source = self.sources[index]
        repeated = len(source.run) + len(source.key)
        if self.is_long:
            repeated += sum(8 + len(str(c)) for c in self._attrs.cells.get(source.run, {}).values())
        for page in source.pages(budget * 32 // (32 + repeated)):
            if not self.is_long:
                yield named_columns(page)
                continue
            count = columns.length(page)
            yield {
                "run": np.array([source.run] * count, object),
                "key": np.array([source.key] * count, object),
                **{name: page[name] for name in ("step", "time", "worker")},
                self.holders[index]: page[VALUE],
                **self._attr_cells(source.run, count),
            }
