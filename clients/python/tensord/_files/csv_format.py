"""CSV. An array's elements are the columns NAME[0], NAME[1]... or NAME[0,0], NAME[0,1]..."""

import csv
import dataclasses
import itertools
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tensord._errors import DTypeError, InvalidError
from tensord._files import columns, csv_cells, table
from tensord._files.csv_layout import Sheet
from tensord._files.csv_types import Block, Survey
from tensord._files.options import Options
from tensord._files.sink import Sink
from tensord._files.source import Selection

# Each member's row shape, and the columns that hold it.
_Groups = dict[str, tuple[list[int], list[int]]]
_SECONDS = {"dtype": "float64", "shape": []}


def read(path: Path, sink: Sink, options: Options) -> None:
    sheet = Sheet(path, options)
    facts = {}
    if sink.run is not None:
        facts = _facts(sheet)
        if sheet.names is None and options.header_line is None:
            sheet.take_names_from_comment()

    def blocks() -> Iterator[Block]:
        return (Block(rows, options.decimal) for rows in sheet.batches(sink.progress))

    labels = _labels(sheet)
    survey = Survey(labels, blocks())
    survey.check_decimal_mark(options.decimal, sheet.delimiter)
    groups = _groups(labels, survey.dtypes)
    if sheet.names is None and sink.run is None and _common(survey.dtypes):
        groups = {table.VALUE: ([sheet.width] if sheet.width > 1 else [], list(range(sheet.width)))}
    specs = {
        name: {"dtype": _common([survey.dtypes[i] for i in indices]), "shape": shape}
        for name, (shape, indices) in groups.items()
    }
    start = facts.get("t_start")
    if isinstance(start, float) and specs.get("t") == _SECONDS:
        # Stable-Baselines3's monitor counts seconds from its start.
        sink.file_time = start
        options = dataclasses.replace(options, elapsed_column="t")
    table.load(specs, lambda: (_page(block, groups, specs) for block in blocks()), sink, options)
    if facts:
        sink.run_attrs(sink.base, facts)
    sink.skipped("lines that are not rows of the table", sorted(sheet.passed))


def _facts(sheet: Sheet) -> dict[str, Any]:
    """Those of an opening comment that is a JSON object."""
    for line, comment in enumerate(sheet.comments, 1):
        with suppress(json.JSONDecodeError):
            if isinstance(found := json.loads(comment[1:]), dict):
                sheet.passed.discard(line)
                return found
    return {}


def _labels(sheet: Sheet) -> list[str]:
    names = sheet.names or [""] * sheet.width
    labels = [name or f"column_{index + 1}" for index, name in enumerate(names)]
    seen = set()
    for label in labels:
        if label in seen:
            raise InvalidError(f"line {sheet.header_line}: two columns are named {label!r}")
        seen.add(label)
    return labels


def _common(dtypes: list[str]) -> str | None:
    """The dtype that holds all of these, if one does."""
    found = set(dtypes)
    if len(found) == 1:
        return dtypes[0]
    if found == {"int64", "uint64"}:
        return "uint64"
    return "float64" if found == {"int64", "float64"} else None


def _element_names(name: str, shape: list[int]) -> list[str]:
    if not shape:
        return [name]
    return [f"{name}[{','.join(map(str, at))}]" for at in itertools.product(*map(range, shape))]


def _groups(labels: list[str], dtypes: list[str]) -> _Groups:
    def stem(column: int) -> str:
        return re.sub(r"(?<=.)\[\d+(,\d+)*\]$", "", labels[column])

    groups: _Groups = {}
    taken = set(labels)
    for name, run in itertools.groupby(range(len(labels)), stem):
        indices = list(run)
        shape = [int(last) + 1 for last in re.findall(r"\d+", labels[indices[-1]][len(name) :])]
        if (
            name not in taken
            and math.prod(shape) == len(indices)
            and _element_names(name, shape) == [labels[i] for i in indices]
            and _common([dtypes[i] for i in indices])
        ):
            groups[name] = shape, indices
            taken.add(name)
        else:
            groups.update({labels[i]: ([], [i]) for i in indices})
    return groups


def _page(block: Block, groups: _Groups, specs: dict[str, columns.Spec]) -> table.Page:
    page = table.Page({}, {}, np.array([line for line, _ in block.rows]))
    for name, (shape, indices) in groups.items():
        values, filled = block.read(indices, specs[name]["dtype"])
        page.cells[name] = values.reshape(len(values), *shape)
        page.filled[name] = np.logical_or.reduce(filled, axis=1)
    return page


def write(path: Path, sources: Selection, options: Options) -> None:
    layout = table.Layout(sources, "CSV", options)
    layout.refuse_unless("CSV", _holds)
    header = []
    for name, spec in layout.specs.items():
        if "dtype" not in spec:
            raise DTypeError(
                f"CSV cannot hold {name!r}, which has members; .parquet and .jsonl can"
            )
        header += _element_names(name, spec["shape"])
    delimiter = "\t" if options.format == "tsv" else ","
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
        )
        writer.writerow(map(csv_cells.guard, header))
        for page in layout.pages(columns.TEXT_PAGE_BYTES // 2):
            count = columns.length(page)
            parts = [_cells(page.get(name), spec, count) for name, spec in layout.specs.items()]
            writer.writerows(np.hstack(parts).tolist())


def _holds(leaf: columns.Spec) -> bool:
    is_dense = not columns.ragged_rank(leaf["shape"]) and 0 not in leaf["shape"]
    return is_dense and not leaf["dtype"].startswith(("bytes", "complex"))


def _cells(column: Any, spec: columns.Spec, count: int) -> Any:
    if column is None:
        return np.full((count, math.prod(spec["shape"])), "", object)
    if spec["dtype"] == "string":
        column = np.array([csv_cells.guard(text) for text in column.ravel().tolist()], object)
    elif "float" in spec["dtype"]:
        column = column.astype(np.float64)
    return column.reshape(count, -1).astype(object)
