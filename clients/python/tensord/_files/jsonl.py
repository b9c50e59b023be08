"""JSON lines: a row on each line."""

import json
from collections.abc import Iterator
from pathlib import Path

from tensord._errors import InvalidError
from tensord._files import columns, objects, table
from tensord._files.options import Options
from tensord._files.progress import Progress
from tensord._files.sink import Sink
from tensord._files.source import Source

# A row of a byte or two becomes Python objects of hundreds.
_PAGE_BYTES = columns.TEXT_PAGE_BYTES // 4


def read(path: Path, sink: Sink, options: Options) -> None:
    lines = _Lines(path, sink.progress)
    objects.load(lines.batches, "line", sink, options)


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
        text = line.strip()
        is_spread = text in ("[", "{") or (text.startswith("[{") and text.endswith(","))
        cause = (
            f"this JSON goes on over several lines; {objects.ONE_A_LINE}"
            if is_spread
            else error.msg
        )
        raise InvalidError(
            f"line {number}, column {min(error.pos, len(line.rstrip())) + 1}: "
            f"expected one JSON value a line, got {text[:60]!r} ({cause})"
        ) from None


def write(path: Path, sources: list[Source], options: Options) -> None:
    layout = table.Layout(sources, "JSON lines")
    layout.refuse_unless("JSON", lambda leaf: not leaf["dtype"].startswith(("bytes", "complex")))
    with path.open("w", encoding="utf-8") as file:
        for page in layout.pages(_PAGE_BYTES):
            file.writelines(json.dumps(row) + "\n" for row in objects.to_objects(page))
