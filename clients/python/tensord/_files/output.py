"""Where an export goes."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensord._errors import ExistsError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write a file or directory at, which takes `path`'s place once it is whole."""
    target = Path(os.path.realpath(path))
    if target.is_dir() and any(target.iterdir()):
        raise ExistsError("this directory is not empty; export to a new one")
    if target.exists() and not target.is_dir() and not target.is_file():
        raise ExistsError("this is not a regular file, so it cannot be replaced")
    with tempfile.TemporaryDirectory(prefix=".tensord-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        for written in [draft, *draft.rglob("*")]:
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def contained(name: str) -> str:
    """A name as a relative path that cannot leave its directory. No two names give the same."""
    parts = re.sub(r"[%\\]", lambda found: f"%{ord(found[0]):02X}", name).split("/")
    return "/".join(part if part.strip(".") else "%2E" * len(part) or "%" for part in parts)
