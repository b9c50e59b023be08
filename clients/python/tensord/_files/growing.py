"""Reads a log for tensorctl sync, into an empty daemon from which that copies what is new."""

import json
import os
import shutil
import signal
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensord import _files
from tensord._client import Client
from tensord._errors import Error
from tensord._files.cli import show_warning
from tensord._files.sink import EmptyError

_BY_LINES = ("csv", "tsv", "jsonl", "json", "mlflow")


def _has_lines(file: Path) -> bool:
    """Whether it grows by lines. One JSON document does not."""
    format = _files.format_of(file) if file.suffix != ".gz" else None
    if format == "json":
        with file.open("rb") as opened:
            line = opened.readline()
        try:
            json.loads(line)
        except ValueError:
            return False
        return line.endswith(b"\n")
    return format in _BY_LINES


def _copy_whole_lines(source: str | Path, target: str | Path) -> None:
    source, target = Path(source), Path(target)
    if not _has_lines(source):
        target.symlink_to(source)
        return
    with source.open("rb") as lines, target.open("wb") as copy:
        for line in lines:
            if not line.endswith(b"\n"):
                break
            copy.write(line)
    status = source.stat()
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextmanager
def _without_unfinished_lines(path: Path) -> Iterator[Path]:
    """A writer's buffer may end anywhere, even within a number."""
    if path.is_dir() and _files.format_of(path) == "tensorboard":
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="tensord-sync-") as folder:
        copy = Path(folder, path.name)
        if path.is_dir():
            shutil.copytree(path, copy, copy_function=_copy_whole_lines)
        else:
            _copy_whole_lines(path, copy)
        try:
            yield copy
        except Error as error:
            raise type(error)(str(error).replace(str(copy), str(path))) from None


def _read(client: Client, path: Path, run: str | None) -> None:
    if path.is_file() and "tfevents" not in path.name:
        run = run or Path(path.name.removesuffix(".gz")).stem
    if path.is_dir() or path.stat().st_size:
        client.import_file(path, run=run)


def main(client: Client, arguments: list[str], as_json: bool) -> int:
    _, path, state, run = [*arguments, ""][:4]
    # So that the copy is removed when the sync ends first.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = show_warning
    log = Path(path)
    if state == "growing":
        with suppress(EmptyError), _without_unfinished_lines(log) as file:
            _read(client, file, run or None)
    else:
        _read(client, log, run or None)
    return 0
