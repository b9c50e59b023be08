"""Where an export goes."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensord._errors import ExistsError, NotFoundError

DRAFT_PREFIX = ".tensord-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write a file at, which takes `path`'s place once it is whole."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ExistsError("this is not a regular file, so it cannot be replaced")
    with _scratch(target.parent) as folder:
        draft = folder / target.name
        yield draft
        _sync(folder)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def filling(path: Path) -> Iterator[Path]:
    """A directory to write in, whose content becomes that of `path`, which is new or empty."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_dir():
        raise ExistsError("this is a file, not a directory; export to a new directory")
    # One that exists stays, as it may be a mount point or someone's working directory.
    exists = target.exists()
    with _scratch(target if exists else target.parent) as folder:
        _check_empty(target, but=folder)
        (draft := folder / "draft").mkdir()
        yield draft
        _sync(draft)
        _check_empty(target, but=folder)
        if not exists:
            draft.replace(target)
            return
        for entry in list(draft.iterdir()):
            entry.replace(target / entry.name)


def _check_empty(directory: Path, but: Path) -> None:
    if directory.exists() and any(entry != but for entry in directory.iterdir()):
        raise ExistsError("this directory is not empty; export to a new one")


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    if not parent.exists():
        raise NotFoundError(f"there is no directory {parent}; make it first")
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=parent) as folder:
        yield Path(folder)


def _sync(folder: Path) -> None:
    for written in [folder, *folder.rglob("*")]:
        descriptor = os.open(written, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def contained(name: str) -> str:
    """A name as a relative path that cannot leave its directory. No two names give the same."""
    parts = re.sub(r"[%\\]", lambda found: f"%{ord(found[0]):02X}", name).split("/")
    return "/".join(part if part.strip(".") else "%2E" * len(part) or "%" for part in parts)
