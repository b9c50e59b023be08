"""Undoes gzip, into a temporary directory, since the readers seek and make several passes."""

import gzip
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensord._errors import InvalidError
from tensord._files.output import contained

_MAGIC = b"\x1f\x8b\x08"
_SUFFIXES = (".gz", ".gzip")
_TAR_SUFFIXES = (".tar.gz", ".tgz")


def plain_name(file: Path) -> str:
    return file.stem if file.suffix.lower() in _SUFFIXES else file.name


@contextmanager
def unpacked(file: Path) -> Iterator[Path]:
    """The file itself, or the file or folder that it holds."""
    if not _is_packed(file):
        yield file
        return
    with tempfile.TemporaryDirectory(prefix="tensord-") as scratch:
        is_folder = file.name.lower().endswith(_TAR_SUFFIXES)
        try:
            inner = (_unpack_folder if is_folder else _unpack_file)(file, Path(scratch))
        except (gzip.BadGzipFile, zlib.error, EOFError, tarfile.TarError, KeyError) as error:
            raise InvalidError(f"this is not a whole gzip file: {error}") from None
        os.utime(inner, (file.stat().st_mtime,) * 2)
        yield inner


def _is_packed(file: Path) -> bool:
    if file.is_dir():
        return False
    with file.open("rb") as raw:
        head = raw.read(len(_MAGIC))
    # A file that opens with a length, as safetensors does, may have those bytes by chance.
    return head == _MAGIC and file.suffix.lower() != ".safetensors"


def _unpack_file(file: Path, scratch: Path) -> Path:
    inner = scratch / plain_name(file)
    with gzip.open(file) as packed, inner.open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return inner


def _unpack_folder(file: Path, scratch: Path) -> Path:
    """Only plain files are made, so nothing in the archive can lead out of `scratch`."""
    folder = scratch / contained(Path(plain_name(file)).stem)
    folder.mkdir()
    with tarfile.open(file) as archive:
        for member in archive:
            parts = [part for part in Path(member.name).parts if part not in ("/", "..")]
            if parts and (packed := archive.extractfile(member)):
                (inner := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
                with inner.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
                os.utime(inner, (member.mtime,) * 2)
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 else folder
