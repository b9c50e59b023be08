"""Which files in a folder are the parts of a Parquet table. Telling that needs no pyarrow."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_MAGIC = b"PAR1"


def claims(folder: Path) -> bool:
    files = []
    for file in files_in(folder):
        if "tfevents" in file.name:
            return False
        files.append(file)
    return any(map(is_part, files))


def files_in(folder: Path, marks: tuple[str, ...] = (".", "_")) -> Iterator[Path]:
    """Tools mark their own files with a leading dot or underscore. Links are followed."""

    def is_own(name: str) -> bool:
        return name.startswith(marks) and "=" not in name

    seen = set(folder.resolve().parents)
    for within, inner, names in os.walk(folder, followlinks=True):
        if (real := Path(within).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted((name for name in inner if not is_own(name)), key=_by_number)
        paths = (Path(within, name) for name in sorted(names, key=_by_number) if not is_own(name))
        yield from (path for path in paths if path.is_file())


def _by_number(name: str) -> list[Any]:
    """So that part-2 comes before part-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def is_part(path: Path) -> bool:
    if path.suffix:
        return path.suffix.lower() in (".parquet", ".parq", ".pq")
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
