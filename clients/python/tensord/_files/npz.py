"""NumPy's .npz: a zip of .npy files."""

import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tensord._errors import InvalidError
from tensord._files import archive, manifest, npy
from tensord._files.options import Options
from tensord._files.output import contained
from tensord._files.sink import Sink
from tensord._files.source import Selection
from tensord._files.stored import Stored

# The manifest is the zip's comment, where NumPy does not list it, unless it is too long for that.
_LONGEST_COMMENT = 65535
_MANIFEST_MEMBER = "tensord.json"
_SUFFIX = ".npy"


def read(path: Path, sink: Sink, options: Options) -> None:
    try:
        with zipfile.ZipFile(path) as file:
            _read(file, sink)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InvalidError(f"this is not a whole, plain .npz: {error}") from None


def _read(file: zipfile.ZipFile, sink: Sink) -> None:
    def open_array(key: str) -> Stored:
        member = file.getinfo(key + _SUFFIX)
        return npy.open_array(file.open(member), member.file_size, sink.progress)

    sink.progress.start(sum(member.file_size for member in file.infolist()))
    names, text = file.namelist(), None
    if manifest.is_one(file.comment.decode("latin-1")):
        text = file.comment
    elif _MANIFEST_MEMBER in names:
        text = file.read(_MANIFEST_MEMBER)
        names.remove(_MANIFEST_MEMBER)
    for name in names:
        if not name.endswith(_SUFFIX):
            raise InvalidError(f"expected only .npy members, found {name!r}")
    archive.read(text, (name.removesuffix(_SUFFIX) for name in names), open_array, _keeps, sink)


def write(path: Path, sources: Selection, options: Options) -> None:
    with tempfile.TemporaryFile(dir=path.parent) as spool, zipfile.ZipFile(path, "w") as file:
        plan = archive.Plan(sources, spool, _keeps, contained)
        for part in plan.parts.values():
            with file.open(part.key + _SUFFIX, "w", force_zip64=True) as member:
                npy.write_header(member, part.dtype, part.shape)
                part.copy_to(member)
        if len(plan.manifest) <= _LONGEST_COMMENT:
            file.comment = plan.manifest.encode()
        else:
            file.writestr(_MANIFEST_MEMBER, plan.manifest)


def _keeps(dtype: str) -> np.dtype[Any]:
    return np.dtype("float32" if dtype == "bfloat16" else dtype)
