"""Reads a log for tensorctl sync, into an empty daemon from which that copies what is new."""

import json
import os
import signal
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tensord import _files
from tensord._client import Client
from tensord._errors import Error
from tensord._files.cli import show_warning
from tensord._files.sink import EmptyError

_BY_LINES = ("csv", "tsv", "jsonl", "json", "mlflow")


def _has_lines(file: Path, format: str | None) -> bool:
    """Whether it grows by lines. One JSON document does not."""
    if file.suffix == ".gz":
        return False
    format = format or _files.format_of(file)
    if format == "json":
        with file.open("rb") as opened:
            line = opened.readline()
        try:
            json.loads(line)
        except ValueError:
            return False
        return line.endswith(b"\n")
    return format in _BY_LINES


def _copy_whole_lines(source: Path, target: Path, format: str | None = None) -> None:
    if not _has_lines(source, format):
        target.symlink_to(source)
        return
    with source.open("rb") as lines, target.open("wb") as copy:
        for line in lines:
            if not line.endswith(b"\n"):
                break
            copy.write(line)
    status = source.stat()
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_folder(source: Path, target: Path, above: tuple[Path, ...] = ()) -> None:
    """Leaves out links that lead nowhere or in a circle, and files that go meanwhile."""
    target.mkdir()
    above = (*above, source.resolve())
    for each in source.iterdir():
        with suppress(FileNotFoundError):
            if each.is_file():
                _copy_whole_lines(each, target / each.name)
            elif each.is_dir() and each.resolve() not in above:
                _copy_folder(each, target / each.name, above)


@contextmanager
def _without_unfinished_lines(path: Path, format: str | None) -> Iterator[Path]:
    """A writer's buffer may end anywhere, even within a number."""
    if path.is_dir() and (format or _files.format_of(path)) == "tensorboard":
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="tensord-sync-") as folder:
        copy = Path(folder, path.name)
        if path.is_dir():
            _copy_folder(path, copy)
        else:
            _copy_whole_lines(path, copy, format)
        try:
            yield copy
        except Error as error:
            raise type(error)(str(error).replace(str(copy), str(path))) from None


def _read(client: Client, path: Path, run: str | None = None, **options: Any) -> None:
    if path.is_file() and "tfevents" not in path.name:
        run = run or Path(path.name.removesuffix(".gz")).stem
    if path.is_dir() or path.stat().st_size:
        client.import_file(path, run=run, **options)


def main(client: Client, arguments: list[str], as_json: bool) -> int:
    _, path, state, given = arguments
    options = {name.replace("-", "_"): value for name, value in json.loads(given or "{}").items()}
    # So that the copy is removed when the sync ends first.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = show_warning
    log = Path(path)
    if state == "growing":
        with suppress(EmptyError), _without_unfinished_lines(log, options.get("format")) as file:
            _read(client, file, **options)
    else:
        _read(client, log, **options)
    return 0
