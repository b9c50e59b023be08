"""Parquet, through pyarrow."""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tensord._errors import InvalidError
from tensord._files import arrow, columns, manifest, table
from tensord._files.arrow_columns import outline, specs_of, to_page
from tensord._files.options import Options
from tensord._files.parquet_table import PAGE_BYTES, Table
from tensord._files.sink import Sink
from tensord._files.source import Selection

_NAMES = ["run", "key"]


def read(path: Path, sink: Sink, options: Options) -> None:
    try:
        found = Table(path, sink)
        described = manifest.Manifest(found.manifest) if found.manifest else None
        if described and (sink.run is None or described.runs):
            with manifest.trusting():
                if _restore(found, described, sink):
                    return
            sink.note("it has changed since its export, so it is read as a plain table")
        specs, as_text = specs_of(itertools.chain([found.empty()], found.batches()))
        for name in as_text:
            sink.note(f"{name!r} is text, as its decimals have more digits than a number keeps")
        table.load(specs, lambda: _pages(found.batches(), specs), sink, options)
    except pa.ArrowException as error:
        raise InvalidError(f"this cannot be read as Parquet: {error}") from None


def _pages(batches: Iterator[Any], specs: dict[str, columns.Spec]) -> Iterator[table.Page]:
    row = 1
    for batch in batches:
        cells = {name: to_page(batch[name], spec) for name, spec in specs.items()}
        filled = {name: batch[name].is_valid().to_numpy(zero_copy_only=False) for name in specs}
        yield table.Page(cells, filled, np.arange(row, row := row + batch.num_rows), "row")


def _restore(found: Table, described: manifest.Manifest, sink: Sink) -> bool:
    """If the manifest still fits. Other tools keep it as they regroup, sort and filter the rows."""
    entries = described.buffers
    if not _has_columns(found, described):
        return False
    bare = []
    if not entries or entries[0]["metric"]:
        by_name = {manifest.run_and_key(entry): entry for entry in entries}
        counts: Counter[Any] = Counter()
        for batch in found.batches(_NAMES):
            counts.update({name: len(rows) for name, rows in _by_metric(batch)})
        bare = [run for run in described.bare_runs if counts.pop((run, None), 0)]
    else:
        by_name, counts = {("", ""): entries[0]}, Counter({("", ""): found.rows})
    if any(n not in by_name or counts[n] > (by_name[n]["max_rows"] or counts[n]) for n in counts):
        return False
    described.restore_bare(sink, bare)
    if len(entries) != 1 or bare:
        _restore_metrics(found, described, by_name, counts, sink)
        return True
    [entry] = entries
    pages = (_rows_of(batch, entry) for batch in itertools.chain([found.empty()], found.batches()))
    listed = found.batches([entry["priorities"]]) if "priorities" in entry else ()
    described.restore(sink, entry, pages, (_priorities(batch, entry) for batch in listed))
    return True


def _has_columns(found: Table, described: manifest.Manifest) -> bool:
    specs: dict[str, columns.Spec] = {} if described.buffers else table.long_specs()
    for entry in described.buffers:
        if entry["metric"]:
            specs |= {name: {"dtype": "string", "shape": []} for name in _NAMES}
            specs[table.VALUE] = {"dtype": "float64", "shape": []}
        if "priorities" in entry:
            specs[entry["priorities"]] = {"dtype": "float64", "shape": []}
        members = columns.named_specs(entry["spec"])
        specs |= {_column_of(name, entry): spec for name, spec in members.items()}
    written = {name: outline(arrow.type_of(spec, for_file=True)) for name, spec in specs.items()}
    present = found.types.keys() - set(described.attr_columns)
    return written == {name: outline(found.types[name]) for name in present}


def _restore_metrics(
    found: Table,
    described: manifest.Manifest,
    by_name: dict[Any, manifest.Entry],
    counts: Counter[Any],
    sink: Sink,
) -> None:
    # A metric that had rows, and has none now, was taken out on purpose.
    kept = {n: e for n, e in by_name.items() if counts[n] or not range(*e["row_groups"])}
    priorities: dict[Any, list[Any]] = {name: [] for name in kept}
    for entry in kept.values():
        described.restore(sink, entry, [_rows_of(found.empty(), entry)], ())
    for batch in found.batches():
        for name, rows in _by_metric(batch):
            if name not in kept:  # A run with no metrics.
                continue
            entry, part = kept[name], batch if len(rows) == len(batch) else batch.take(rows)
            described.restore(sink, entry, [_rows_of(part, entry)], ())
            if "priorities" in entry:
                priorities[name].append(_priorities(part, entry))
    for name, entry in kept.items():
        described.restore(sink, entry, (), priorities[name])


def _by_metric(batch: Any) -> Iterator[tuple[Any, Any]]:
    """Each run and key, with its rows in order."""
    names = {name: batch[name].cast(pa.string()) for name in _NAMES}
    numbered = pa.table({**names, "row": np.arange(len(batch))})
    groups = numbered.group_by(_NAMES, use_threads=False).aggregate([("row", "list")])
    for run, key, rows in zip(groups["run"], groups["key"], groups["row_list"], strict=True):
        yield (run.as_py(), key.as_py()), rows.values


def _column_of(member: str, entry: manifest.Entry) -> str:
    return str(entry["column"]) if entry["metric"] and member == table.VALUE else member


def _rows_of(batch: Any, entry: manifest.Entry) -> Any:
    spec = entry["spec"]
    if (members := columns.members(spec)) is None:
        return to_page(batch[table.VALUE], spec)
    found = {name: to_page(batch[_column_of(name, entry)], each) for name, each in members.items()}
    return columns.join(spec, found)


def _priorities(batch: Any, entry: manifest.Entry) -> Any:
    return batch[entry["priorities"]].to_numpy(zero_copy_only=False)


def write(path: Path, sources: Selection, options: Options) -> None:
    layout = table.Layout(sources, "Parquet", options)
    specs, priority = dict(layout.specs), "_priority"
    while priority in specs:
        priority += "_"
    if any(source.has_priorities for source in sources):
        specs[priority] = {"dtype": "float64", "shape": []}
    schema = pa.schema([(name, arrow.type_of(spec, for_file=True)) for name, spec in specs.items()])
    extras: list[manifest.Entry] = []
    groups = 0
    # A stored schema would hide the manifest, which is only whole at the end.
    with path.open("wb") as raw, pq.ParquetWriter(raw, schema, store_schema=False) as file:
        for index, source in enumerate(sources):
            first = groups
            for page in layout.pages_of(index, PAGE_BYTES):
                if source.has_priorities:
                    page = {**page, priority: source.priorities(page)}
                file.write_batch(arrow.to_batch(page, schema), row_group_size=columns.length(page))
                groups += 1
            holder = layout.holders[index] if layout.is_long else None
            extras.append({"row_groups": [first, groups], "column": holder})
            if source.has_priorities:
                extras[-1]["priorities"] = priority
        for page in layout.bare_pages():
            file.write_batch(arrow.to_batch(page, schema))
        text = manifest.dump(layout.sources, extras, attr_columns=layout.attr_columns)
        file.add_key_value_metadata({manifest.KEY: text})
