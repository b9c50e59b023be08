"""From pages to Arrow's arrays. Each dimension is a level of lists."""

from typing import Any

import numpy as np
import pyarrow as pa

from tensord._files import columns
from tensord._pages import named_columns

_STAND_INS = {"bfloat16": "float32", "complex64": "float32", "complex128": "float64"}
_TEXT_TYPES = {"string": pa.string(), "bytes": pa.binary()}
_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType
_LONGEST_FIXED = 100_000  # DuckDB has no longer array.


def type_of(spec: columns.Spec, *, for_file: bool = False) -> Any:
    """One that shares a page's memory where it can, and that DuckDB and Polars both take.

    Parquet has only one kind of list, and keeps float16, which DuckDB lacks.
    """
    if (members := columns.members(spec)) is not None:
        return pa.struct(
            [(name, type_of(each, for_file=for_file)) for name, each in members.items()]
        )
    dtype = "float32" if spec["dtype"] == "float16" and not for_file else spec["dtype"]
    kind = _TEXT_TYPES.get(dtype) or pa.from_numpy_dtype(np.dtype(_STAND_INS.get(dtype, dtype)))
    for size in reversed([*spec["shape"], *[2] * dtype.startswith("complex")]):
        if for_file:
            kind = pa.list_(kind)
        elif isinstance(size, int) and 0 < size <= _LONGEST_FIXED:
            kind = pa.list_(kind, size)
        else:
            kind = pa.large_list(kind)
    return kind


def is_shared(leaf: columns.Spec) -> bool:
    """Whether a page of it becomes an array with no work."""
    is_dense = all(isinstance(size, int) for size in leaf["shape"]) and "layout" not in leaf
    return is_dense and leaf["dtype"] not in ("bool", "float16", "bfloat16", *columns.TEXT)


def to_arrow(page: Any, kind: Any) -> Any:
    """An array of a type that `type_of` gave for the page's spec."""
    if pa.types.is_struct(kind):
        parts = named_columns(page)
        arrays = [to_arrow(parts[field.name], field.type) for field in kind]
        return pa.StructArray.from_arrays(arrays, fields=list(kind))
    flat, splits = columns.unwrap(page)
    if flat.dtype.kind == "c":
        flat = np.ascontiguousarray(flat)[..., None].view(_STAND_INS[flat.dtype.name])
    return _nest(flat, splits, kind)


def to_arrays(page: dict[str, Any], fields: Any) -> list[Any]:
    """A field that the page lacks is all nulls."""
    return [
        to_arrow(page[field.name], field.type)
        if field.name in page
        else pa.nulls(columns.length(page), field.type)
        for field in fields
    ]


def to_batch(page: dict[str, Any], schema: Any) -> Any:
    return pa.RecordBatch.from_arrays(to_arrays(page, schema), schema=schema)


def _nest(flat: Any, splits: tuple[Any, ...], kind: Any) -> Any:
    if not isinstance(kind, _LISTS):
        return pa.array(flat.astype(np.float32, copy=False) if kind == pa.float32() else flat, kind)
    if splits:
        count, inner = len(splits[0]) - 1, _nest(flat, splits[1:], kind.value_type)
    else:
        count, size, *rest = flat.shape
        inner = _nest(flat.reshape(count * size, *rest), (), kind.value_type)
    if isinstance(kind, pa.FixedSizeListType):
        return pa.Array.from_buffers(kind, count, [None], children=[inner])
    offsets = splits[0] if splits else np.arange(count + 1) * size
    lists = pa.LargeListArray if isinstance(kind, pa.LargeListType) else pa.ListArray
    return lists.from_arrays(offsets, inner)
