"""JSON, whose content tells its form: a value on each line, or one document that holds a table."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensord._errors import InvalidError
from tensord._files import columns, objects, table
from tensord._files.options import Options
from tensord._files.progress import Progress
from tensord._files.sink import Sink
from tensord._files.source import Selection

# A row of a byte or two becomes Python objects of hundreds.
_PAGE_BYTES = columns.TEXT_PAGE_BYTES // 4
_SPACE = re.compile(r"\s*")
_TENSORBOARD_COLUMNS = ("Wall time", "Step", "Value")
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_ROW_KEYS = ("step", "iteration", "training_iteration")
_YEAR_2001 = 1e9


def read(path: Path, sink: Sink, options: Options) -> None:
    if _has_lines(path, options.format):
        lines = _Lines(path, sink.progress)
        is_log = sink.run is not None and options.format == "json"
        batches = (lambda: _without_config(lines.batches(), sink)) if is_log else lines.batches
        objects.load(batches, "line", sink, options)
        return
    values = list(_values(path.read_text(encoding="utf-8-sig")))
    rows = list(enumerate(_rows_of(values[0], sink) if len(values) == 1 else values, 1))
    objects.load(lambda: iter([rows]), "entry", sink, options)


def _has_lines(path: Path, format: str) -> bool:
    with path.open(encoding="utf-8-sig") as file:
        first = list(itertools.islice(filter(str.strip, file), 2))
    try:
        value = json.loads("".join(first[:1]))
    except json.JSONDecodeError:
        return False
    if len(first) > 1:
        return True
    # A lone line may be a row, or a whole table.
    members = value if isinstance(value, dict) else {table.VALUE: value}
    is_row = format == "jsonl" or any(isinstance(members.get(key), int) for key in _ROW_KEYS)
    return is_row and not any(map(_is_records, members.values()))


class _Lines:
    """A file that grows meanwhile gives the same lines on each pass."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self._path, self._progress = path, progress
        self._count: int | None = None

    def batches(self) -> Iterator[objects.Batch]:
        self._progress.start(self._path.stat().st_size)
        number = 0
        with self._path.open(encoding="utf-8-sig") as file:
            while lines := file.readlines(_PAGE_BYTES):
                lines = lines if self._count is None else lines[: self._count - number]
                numbered = enumerate(lines, number + 1)
                yield [(at, _parse(at, line)) for at, line in numbered if line.strip()]
                number += len(lines)
                self._progress.follow(file)
        self._count = number


def _parse(number: int, line: str) -> object:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InvalidError(
            f"line {number}, column {min(error.pos, len(line.rstrip())) + 1}: "
            f"expected one JSON value a line, got {line.strip()[:60]!r} ({error.msg})"
        ) from None


def _without_config(batches: Iterator[objects.Batch], sink: Sink) -> Iterator[objects.Batch]:
    """Ray Tune repeats a trial's settings in each row. Numbers stay, as they may be moved."""
    for batch in batches:
        for _, row in batch:
            is_trial = isinstance(row, dict) and "training_iteration" in row
            if is_trial and isinstance(config := row.get("config"), dict):
                sink.run_attrs(sink.base, config)
                row["config"] = {k: v for k, v in config.items() if isinstance(v, int | float)}
        yield batch


def _values(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, at)) and (at := space.end()) < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            found = text[error.pos : error.pos + 40].partition("\n")[0]
            raise InvalidError(
                f"line {error.lineno}, column {error.colno}: expected JSON, "
                f"got {repr(found) if found else 'its end'} ({error.msg})"
            ) from None
        yield value


def _rows_of(document: Any, sink: Sink) -> list[Any]:
    if isinstance(document, list):
        if all(map(_is_tensorboard_row, document)):
            rows = ((t, step, float(v) if v in _NOT_FINITE else v) for t, step, v in document)
            return [dict(zip(_TENSORBOARD_COLUMNS, row, strict=True)) for row in rows]
        return document
    if not isinstance(document, dict):
        return [document]
    if isinstance(history := document.get("log_history"), list):
        # Hugging Face's trainer_state.json.
        if sink.name is None:
            sink.run = sink.base
        _keep({k: v for k, v in document.items() if isinstance(v, int | float | str)}, sink)
        return history
    if (split := _split_rows(document)) is not None:
        return split
    tables = [name for name, member in document.items() if _is_records(member)]
    if len(tables) > 1:
        raise InvalidError(f"expected one array of rows, got {tables[:10]}; save each to a file")
    if not tables and isinstance(history := document.get("history"), dict) and _columns(history):
        tables = ["history"]
    if tables:
        _keep({k: v for k, v in document.items() if k != tables[0]}, sink)
        return _rows_of(document[tables[0]], sink)
    if found := _columns(document):
        _keep({k: v for k, v in document.items() if k not in found}, sink)
        return _transposed(found, sink)
    return [document]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) for each in value)


def _is_tensorboard_row(row: Any) -> bool:
    if not isinstance(row, list) or len(row) != len(_TENSORBOARD_COLUMNS):
        return False
    return isinstance(row[0], int | float) and row[0] > _YEAR_2001 and isinstance(row[1], int)


def _split_rows(document: dict[str, Any]) -> list[Any] | None:
    """The headings apart from the rows, as pandas and W&B write a table."""
    names, rows = document.get("columns"), document.get("data")
    if not isinstance(names, list) or not isinstance(rows, list):
        return None
    if len(set(map(str, names))) < len(names):
        raise InvalidError("two of its columns have the same name")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InvalidError(f"entry {number}: expected a cell for each of {len(names)} columns")
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]


def _columns(document: dict[str, Any]) -> dict[str, dict[int, Any]]:
    """Members that are arrays, as in Keras's history, or maps from row numbers, as in pandas."""
    found = {}
    for name, member in document.items():
        if isinstance(member, list):
            found[name] = dict(enumerate(member))
        elif isinstance(member, dict) and member and all(map(str.isdecimal, member)):
            found[name] = {int(index): cell for index, cell in member.items()}
    return found


def _transposed(found: dict[str, dict[int, Any]], sink: Sink) -> list[Any]:
    rows: dict[int, dict[str, Any]] = {}
    for name, cells in found.items():
        for index, cell in cells.items():
            rows.setdefault(index, {})[name] = cell
    if short := [name for name, cells in found.items() if 0 < len(cells) < len(rows)]:
        sink.note(
            f"{short[:10]} are shorter than the other columns, and were put beside their start"
        )
    if list(rows) != list(range(len(rows))) and "step" not in found:
        return [{"step": index, **row} for index, row in rows.items()]
    return list(rows.values())


def _keep(facts: dict[str, Any], sink: Sink) -> None:
    """What a document has beside its table."""
    if sink.run is None:
        sink.skipped("members beside the table, which --run keeps as attrs", facts)
    elif facts:
        sink.run_attrs(sink.run, facts)


def write(path: Path, sources: Selection, options: Options) -> None:
    layout = table.Layout(sources, "JSON lines", options)
    layout.refuse_unless("JSON", lambda leaf: not leaf["dtype"].startswith(("bytes", "complex")))
    with path.open("w", encoding="utf-8") as file:
        for page in layout.pages(_PAGE_BYTES):
            rows = objects.to_objects(page)
            if layout.is_long and "key" not in page:
                rows = [dict.fromkeys(table.long_specs()) | row for row in rows]
            file.writelines(json.dumps(row) + "\n" for row in rows)
