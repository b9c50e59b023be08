"""Parquet, through pyarrow."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tensord._errors import InvalidError
from tensord._files import arrow, columns, manifest, table
from tensord._files.options import Options
from tensord._files.progress import Progress
from tensord._files.sink import Sink
from tensord._files.source import Source

# Parquet spends several bytes on each element as it works, however small the element is.
_PAGE_BYTES = 2 << 20


def read(path: Path, sink: Sink, options: Options) -> None:
    try:
        with (
            path.open("rb") as raw,
            pq.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            text = (file.metadata.metadata or {}).get(manifest.KEY.encode())
            described = manifest.Manifest(text) if text else None
            if described and (sink.run is None or described.runs):
                with manifest.trusting():
                    _restore(file, described, sink)
            else:
                _read_table(file, sink, options)
    except pa.ArrowException as error:
        raise InvalidError(f"this cannot be read as Parquet: {error}") from None


def _batches(file: Any, groups: range, progress: Progress) -> Iterator[Any]:
    for index in groups:
        group = file.metadata.row_group(index)
        elements = sum(group.column(i).num_values for i in range(group.num_columns))
        size = max(group.total_byte_size, 8 * elements)
        rows = columns.rows_per_page(size, group.num_rows, _PAGE_BYTES)
        for batch in file.iter_batches(rows, [index], use_threads=False):
            yield batch
            progress.advance(batch.num_rows)


def _restore(file: Any, described: manifest.Manifest, sink: Sink) -> None:
    sink.progress.start(file.metadata.num_rows, " rows")
    for entry in described.buffers:
        batches = _batches(file, range(*entry["row_groups"]), sink.progress)
        empty = pa.RecordBatch.from_pylist([], file.schema_arrow)
        pages = (_rows_of(batch, entry) for batch in itertools.chain([empty], batches))
        described.restore(sink, entry, pages, _priorities(file, entry))


def _priorities(file: Any, entry: manifest.Entry) -> Iterator[Any]:
    for index in range(*entry["row_groups"]):
        column = file.read_row_group(index, [entry["priorities"]], use_threads=False).column(0)
        yield column.to_numpy()


def _rows_of(batch: Any, entry: manifest.Entry) -> Any:
    spec = entry["spec"]
    if (members := columns.members(spec)) is None:
        return arrow.from_arrow(batch[table.VALUE], spec)
    holders = {table.VALUE: entry["column"]} if entry["metric"] else {}
    found = {n: arrow.from_arrow(batch[holders.get(n, n)], each) for n, each in members.items()}
    return columns.join(spec, found)


def _read_table(file: Any, sink: Sink, options: Options) -> None:
    def batches() -> Iterator[Any]:
        sink.progress.start(file.metadata.num_rows, " rows")
        return _batches(file, range(file.num_row_groups), sink.progress)

    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    if len(set(names)) < len(names):
        raise InvalidError("two of its columns have the same name")
    specs: dict[str, columns.Spec] = {}
    for batch in itertools.chain([pa.RecordBatch.from_pylist([], file.schema_arrow)], batches()):
        specs = {name: arrow.widen(specs.get(name), batch[name], name) for name in names}
    arrow.settle({"record": specs})
    table.load(specs, lambda: _pages(batches(), specs), sink, options)


def _pages(batches: Iterator[Any], specs: dict[str, columns.Spec]) -> Iterator[table.Page]:
    row = 1
    for batch in batches:
        cells = {name: arrow.from_arrow(batch[name], spec) for name, spec in specs.items()}
        filled = {name: batch[name].is_valid().to_numpy(zero_copy_only=False) for name in specs}
        yield table.Page(cells, filled, np.arange(row, row := row + batch.num_rows), "row")


def write(path: Path, sources: list[Source], options: Options) -> None:
    layout = table.Layout(sources, "Parquet")
    specs, priority = dict(layout.specs), "_priority"
    while priority in specs:
        priority += "_"
    if any(source.has_priorities for source in sources):
        specs[priority] = {"dtype": "float64", "shape": []}
    schema = pa.schema([(name, arrow.type_of(spec)) for name, spec in specs.items()])
    extras: list[manifest.Entry] = []
    groups = 0
    # A stored schema would hide the manifest, which is only whole at the end.
    with path.open("wb") as raw, pq.ParquetWriter(raw, schema, store_schema=False) as file:
        for index, source in enumerate(sources):
            first = groups
            for page in layout.pages_of(index, _PAGE_BYTES):
                if source.has_priorities:
                    page = {**page, priority: source.priorities(page)}
                file.write_batch(_batch(page, specs, schema), row_group_size=columns.length(page))
                groups += 1
            holder = layout.holders[index] if layout.is_long else None
            extras.append({"row_groups": [first, groups], "column": holder})
            if source.has_priorities:
                extras[-1]["priorities"] = priority
        file.add_key_value_metadata({manifest.KEY: manifest.dump(sources, extras)})


def _batch(page: dict[str, Any], specs: dict[str, columns.Spec], schema: Any) -> Any:
    arrays = [
        arrow.to_arrow(page[field.name], specs[field.name])
        if field.name in page
        else pa.nulls(columns.length(page), field.type)
        for field in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
