"""safetensors. Its library maps or builds a whole file, so it checks, and the bytes go by pages."""

import json
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from tensord._errors import DTypeError, InvalidError
from tensord._files import archive, columns, manifest
from tensord._files.options import Options
from tensord._files.sink import Sink
from tensord._files.source import Selection
from tensord._files.stored import Stored, Widened

_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
_FLOAT8 = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}
_CODES = {name: code for code, name in _DTYPES.items()}
_METADATA = "__metadata__"
_LENGTH = struct.Struct("<Q")


def read(path: Path, sink: Sink, options: Options) -> None:
    _check(path)
    sink.progress.start(path.stat().st_size)
    with path.open("rb") as file:
        header = json.loads(file.read(_LENGTH.unpack(file.read(_LENGTH.size))[0]))
        metadata, start = header.pop(_METADATA, None) or {}, file.tell()

        def open_array(key: str) -> Stored:
            found = header[key]
            code, shape = found["dtype"], tuple(found["shape"])
            offset = start + found["data_offsets"][0]
            if code in _FLOAT8:
                return Widened(file, offset, _float8(code), shape, sink.progress)
            if code not in _DTYPES:
                raise DTypeError(f"{key!r} is {code}, and tensord has no such dtype")
            return Stored(file, offset, columns.numpy_dtype(_DTYPES[code]), shape, sink.progress)

        archive.read(metadata.get(manifest.KEY), header, open_array, _keeps, sink)


def _float8(code: str) -> np.dtype[Any]:
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _FLOAT8[code]))
    return dtype


def write(path: Path, sources: Selection, options: Options) -> None:
    with tempfile.TemporaryFile(dir=path.parent) as spool, path.open("wb") as file:
        plan = archive.Plan(sources, spool, _keeps, _key)
        # With the widest first, every tensor is aligned.
        parts = sorted(plan.parts.values(), key=lambda part: -part.dtype.itemsize)
        header: dict[str, Any] = {_METADATA: {manifest.KEY: plan.manifest}}
        end = 0
        for part in parts:
            offsets = [end, end := end + part.nbytes]
            code = _CODES[part.dtype.name]
            header[part.key] = {"dtype": code, "shape": part.shape, "data_offsets": offsets}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        file.write(_LENGTH.pack(len(text)) + text)
        for part in parts:
            part.copy_to(file)
    _check(path)


def _check(path: Path) -> None:
    try:
        with safetensors.safe_open(path, "numpy"):
            pass
    except safetensors.SafetensorError as error:
        raise InvalidError(f"this is not valid as safetensors: {error}") from None


def _keeps(dtype: str) -> np.dtype[Any]:
    pairs = {"complex64": "float32", "complex128": "float64"}
    return columns.numpy_dtype(pairs.get(dtype, dtype))


def _key(name: str) -> str:
    return name + "_" if name == _METADATA else name
