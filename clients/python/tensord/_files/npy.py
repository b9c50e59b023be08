"""NumPy's .npy: one dense array, which may be structured."""

import math
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from tensord._errors import DTypeError, InvalidError
from tensord._files import columns
from tensord._files.options import Options
from tensord._files.progress import Progress
from tensord._files.sink import Sink
from tensord._files.source import Selection, Source, only
from tensord._files.stored import ColumnMajor, Stored

_LONGEST_HEADER = 1 << 20


def read(path: Path, sink: Sink, options: Options) -> None:
    size = path.stat().st_size
    sink.progress.start(size)
    with path.open("rb") as file:
        open_array(file, size, sink.progress).import_as(sink.base, sink)


def open_array(file: IO[bytes], size: int, progress: Progress) -> Stored:
    shape, fortran, dtype = _read_header(file)
    if dtype.hasobject:
        raise DTypeError("it holds Python objects, which are never unpickled; save plain arrays")
    if dtype.kind in "VMm" and not dtype.names:
        raise DTypeError(f"tensord has no dtype like {dtype}; convert it with astype() first")
    wanted, found = math.prod(shape) * dtype.itemsize, size - file.tell()
    if wanted != found or min(shape, default=0) < 0:
        raise InvalidError(f"expected {wanted} bytes for {dtype} of shape {shape}, found {found}")
    kind = ColumnMajor if fortran and len(shape) > 1 else Stored
    return kind(file, file.tell(), dtype, shape, progress)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    major, _ = npy_format.read_magic(file)
    if major > 3:
        raise InvalidError(f"expected version 1 to 3 of .npy, got {major}")
    reader = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
    try:
        shape, fortran, dtype = reader(file, max_header_size=_LONGEST_HEADER)
    except (TokenError, SyntaxError, TypeError) as error:
        raise InvalidError(f"its header is damaged: {error}") from None
    return shape, fortran, _with_utf8_names(dtype) if major == 3 else dtype


def _with_utf8_names(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Version 3 is version 2 in UTF-8, and NumPy has no public reader for its header."""
    for name in dtype.names or ():
        _with_utf8_names(dtype[name].base)
    if dtype.names:
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    return dtype


def write_header(file: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    # Escapes keep any member's name within the header's Latin-1.
    described = _Ascii(npy_format.dtype_to_descr(dtype))
    header = {"descr": described, "fortran_order": False, "shape": shape}
    short = len(repr(header)) < 65000
    (npy_format.write_array_header_1_0 if short else npy_format.write_array_header_2_0)(
        file, header
    )


class _Ascii:
    def __init__(self, value: object) -> None:
        self._text = ascii(value)

    def __repr__(self) -> str:
        return self._text


def write(path: Path, sources: Selection, options: Options) -> None:
    source = only(sources, ".npy holds one array")
    columns.refuse_unless(source.name, source.spec, ".npy", _holds)
    widths = iter(_text_widths(source))
    row = _row_dtype(source.spec, widths)
    step = columns.rows_per_page(row.itemsize, 1)
    with path.open("wb") as file:
        write_header(file, row.base, (source.size, *row.shape))
        for page in source.pages():
            total = columns.length(page)
            for start in range(0, total, step):
                rows = np.empty((min(step, total - start), *row.shape), row.base)
                _fill(rows, page, start)
                file.write(rows.tobytes())


def _holds(leaf: columns.Spec) -> bool:
    return leaf["dtype"] != "bfloat16" and not columns.ragged_rank(leaf["shape"])


def _text_widths(source: Source) -> list[int]:
    """The longest text of each leaf, since NumPy pads them all to that."""
    is_text = [leaf["dtype"] in columns.TEXT for _, leaf in columns.leaves(source.spec)]
    widths = [1] * len(is_text)
    for page in source.pages() if any(is_text) else ():
        for index, column in enumerate(columns.leaf_columns(page)):
            texts = column.ravel().tolist() if is_text[index] else []
            widths[index] = max(widths[index], max(map(len, texts), default=0))
    return widths


def _row_dtype(spec: columns.Spec, widths: Any) -> np.dtype[Any]:
    if "tuple" in spec:
        raise DTypeError(".npy cannot hold a tuple; .parquet, .npz and .safetensors can")
    if "record" in spec:
        return np.dtype([(name, _row_dtype(each, widths)) for name, each in spec["record"].items()])
    width = next(widths)
    element = {"string": f"U{width}", "bytes": f"S{width}"}.get(spec["dtype"], spec["dtype"])
    return np.dtype((element, tuple(spec["shape"])))


def _fill(rows: Any, page: Any, start: int) -> None:
    if isinstance(page, dict):
        for name, column in page.items():
            _fill(rows[name], column, start)
        return
    rows[...] = given = page[start : start + len(rows)]
    if rows.dtype.kind in "US" and rows.tolist() != given.tolist():
        raise DTypeError(".npy cannot hold text that ends in a zero byte; .npz can")
