"""A Parquet file, or a folder of them, as one table."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tensord._errors import InvalidError
from tensord._files import columns, manifest
from tensord._files.parquet_folder import files_in, is_part
from tensord._files.sink import Sink

# Parquet spends several bytes on each element as it works, however small the element is.
PAGE_BYTES = 2 << 20
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_UNNAMED_LEVEL = r"__index_level_(\d+)__"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as raw, pq.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False) as file:
        yield file


class _Part:
    """`given` has the columns that are in no row group: ranges, and the folders' values."""

    def __init__(self, path: Path, sink: Sink) -> None:
        self.path = path
        with _opened(path) as file:
            self.schema, self.rows = file.schema_arrow, file.metadata.num_rows
            self.metadata = file.metadata.metadata or {}
        if len(set(self.schema.names)) < len(self.schema.names):
            raise InvalidError("two of its columns have the same name")
        self.given: dict[str, Any] = {}
        for name, numbers in self._ranges():
            if len(numbers) == self.rows:
                self.given[name] = numbers
            elif not re.fullmatch(_UNNAMED_LEVEL, name):
                sink.note(f"skipped pandas' index {name!r}, a range that no longer fits the rows")

    def _ranges(self) -> list[tuple[str, range]]:
        """pandas stores an index that is a range as its three numbers."""
        try:
            levels = json.loads(self.metadata[b"pandas"])["index_columns"]
            found = [
                (each["name"], range(each["start"], each["stop"], each["step"]))
                for each in levels
                if isinstance(each, dict)
            ]
        except (LookupError, TypeError, ValueError):
            return []
        return [
            ("__index_level_0__" if name in (None, *self.schema.names) else str(name), numbers)
            for name, numbers in found
            if name is not None or numbers != range(len(numbers))
        ]

    def fields(self) -> Any:
        kinds = {n: pa.int64() if isinstance(v, range) else v.type for n, v in self.given.items()}
        return pa.schema([*self.schema, *kinds.items()])

    def batches(self, schema: Any) -> Iterator[Any]:
        with _opened(self.path) as file:
            stored, row = [name for name in schema.names if name in self.schema.names], 0
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                elements = sum(group.column(i).num_values for i in range(group.num_columns))
                size = max(group.total_byte_size, 8 * elements)
                count = columns.rows_per_page(size, group.num_rows, PAGE_BYTES)
                for batch in file.iter_batches(count, [index], stored, use_threads=False):
                    rows = slice(row, row := row + batch.num_rows)
                    yield [self._column(field, batch, rows) for field in schema]

    def _column(self, field: Any, batch: Any, rows: slice) -> Any:
        given = self.given.get(field.name)
        if field.name in self.schema.names:
            array = batch[field.name]
        elif isinstance(given, range):
            array = pa.array(given[rows], pa.int64())
        elif given is None:
            array = pa.nulls(batch.num_rows, field.type)
        else:
            array = pa.repeat(given, batch.num_rows)
        return array if array.type == field.type else array.cast(field.type)


class Table:
    """`types` has each column's. `manifest` is there if all the files are of one export."""

    def __init__(self, path: Path, sink: Sink) -> None:
        self._progress = sink.progress
        self._parts = _parts_in(path, sink) if path.is_dir() else [_Part(path, sink)]
        self.rows: int = sum(part.rows for part in self._parts)
        schemas = [part.fields() for part in self._parts]
        whole = pa.unify_schemas(schemas, promote_options="permissive")
        self._fields = {field.name: field for field in whole}
        self._name_index()
        self.types = {name: field.type for name, field in self._fields.items()}
        texts = {part.metadata.get(manifest.KEY.encode()) for part in self._parts}
        self.manifest: bytes | None = texts.pop() if len(texts) == 1 else None

    def _name_index(self) -> None:
        """An unnamed index is called as `reset_index` would, unless it only counts the rows."""
        levels = {name: m[1] for name in self._fields if (m := re.fullmatch(_UNNAMED_LEVEL, name))}
        for stored, level in levels.items():
            name = "index" if list(levels.values()) == ["0"] else f"level_{level}"
            while name in self._fields:
                name += "_"
            if name.startswith("level") or not self._counts_rows(self._fields[stored]):
                self._fields[name] = self._fields[stored]
            del self._fields[stored]

    def _counts_rows(self, field: Any) -> bool:
        if not pa.types.is_integer(field.type):
            return False
        row = 0
        for part in self._parts:
            for [array] in part.batches(pa.schema([field])):
                numbers = np.arange(row, row := row + len(array))
                if not np.array_equal(array.to_numpy(zero_copy_only=False), numbers):
                    return False
        return True

    def empty(self) -> Any:
        return pa.record_batch({name: pa.nulls(0, kind) for name, kind in self.types.items()})

    def batches(self, names: list[str] | None = None) -> Iterator[Any]:
        names = names or list(self._fields)
        schema = pa.schema([self._fields[name] for name in names])
        self._progress.start(self.rows, " rows")
        for part in self._parts:
            for arrays in part.batches(schema):
                yield (batch := pa.record_batch(arrays, names))
                self._progress.advance(batch.num_rows)


def _parts_in(folder: Path, sink: Sink) -> list[_Part]:
    if (folder / "_delta_log").exists():
        raise InvalidError(
            "this is a Delta table, whose folder has old rows too; save it as Parquet"
        )
    parts, others = [], []
    for path in files_in(folder):
        if not is_part(path):
            others.append(path.name)
            continue
        try:
            parts.append(_Part(path, sink))
        except pa.ArrowException as error:
            raise InvalidError(
                f"{path.relative_to(folder)} is not whole Parquet: {error}"
            ) from None
    if not parts:
        raise InvalidError("there is no Parquet file in it")
    sink.skipped("files that are not Parquet", others)
    within = [part.path.parent.relative_to(folder).parts for part in parts]
    if len({tuple(name for name in names if "=" not in name) for names in within}) > 1:
        raise InvalidError(
            "nothing would tell the rows of its directories apart, as they are not named "
            "COLUMN=VALUE; import each on its own"
        )
    pairs = ([name.split("=", 1) for name in names if "=" in name] for names in within)
    keys = [{unquote(name): unquote(value) for name, value in each} for each in pairs]
    for name in dict.fromkeys(name for each in keys for name in each):
        texts = [None if each.get(name) == _NO_VALUE else each.get(name) for each in keys]
        for part, value in zip(parts, _typed(texts), strict=True):
            if name not in part.schema.names:
                part.given[name] = value
    return parts


def _typed(texts: list[str | None]) -> Any:
    """Folders' values are numbers only if no two of them would become one, and none is like 007."""
    given = set(texts) - {None}
    kinds: dict[str, Callable[[str], Any]] = {
        r"-?(0|[1-9]\d*)": int,
        r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?": float,
        "[Tt]rue|[Ff]alse": lambda text: text.lower() == "true",
    }
    for pattern, convert in kinds.items():
        if all(re.fullmatch(pattern, text or "") for text in given):
            values = [None if text is None else convert(text) for text in texts]
            if len(set(values) - {None}) == len(given):
                with suppress(OverflowError):
                    return pa.array(values)
    return pa.array(texts, pa.string())
