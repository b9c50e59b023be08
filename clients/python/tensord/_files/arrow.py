"""Between pages and Arrow's arrays. Each dimension is a level of lists."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensord._errors import DTypeError
from tensord._files import columns

_STAND_INS = {"bfloat16": "float32", "complex64": "float32", "complex128": "float64"}
_TEXT_TYPES = {"string": pa.string(), "bytes": pa.binary()}
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType
# A dimension of which no list has been seen yet.
_UNSEEN = -1


def type_of(spec: columns.Spec) -> Any:
    if (members := columns.members(spec)) is not None:
        return pa.struct([(name, type_of(member)) for name, member in members.items()])
    dtype = spec["dtype"]
    kind = _TEXT_TYPES.get(dtype) or pa.from_numpy_dtype(np.dtype(_STAND_INS.get(dtype, dtype)))
    for _ in range(len(spec["shape"]) + dtype.startswith("complex")):
        kind = pa.list_(kind)
    return kind


def to_arrow(page: Any, spec: columns.Spec) -> Any:
    if (members := columns.members(spec)) is not None:
        arrays = [to_arrow(part, members[name]) for name, part in columns.parts(page).items()]
        return pa.StructArray.from_arrays(arrays, list(members))
    flat, lengths = columns.to_lengths(page)
    if flat.dtype.kind == "c":
        lengths.append(np.full(len(flat), 2))
        flat = flat.view(_STAND_INS[spec["dtype"]])
    elif spec["dtype"] == "bfloat16":
        flat = flat.astype(np.float32)
    array = pa.array(flat, _TEXT_TYPES.get(spec["dtype"]))
    for each in reversed(lengths):
        offsets = pa.array(np.concatenate([[0], np.cumsum(each)]), pa.int32())
        array = pa.ListArray.from_arrays(offsets, array)
    return array


def from_arrow(array: Any, spec: columns.Spec) -> Any:
    array = _plain(array)
    if (members := columns.members(spec)) is not None:
        found = zip(members.items(), array.flatten(), strict=True)
        return columns.join(spec, {name: from_arrow(part, each) for (name, each), part in found})
    lengths = []
    for _ in spec["shape"]:
        lengths.append(_lengths(array))
        array = _plain(array.flatten())
    dtype = spec["dtype"]
    if dtype.startswith("complex"):
        flat = array.flatten().to_numpy(zero_copy_only=False).view(dtype)
    elif dtype in columns.TEXT:
        flat = array.cast(_TEXT_TYPES[dtype]).fill_null("").to_numpy(zero_copy_only=False)
    else:
        # The cast refuses an integer that a float would round.
        array = array.cast(pa.float64()) if dtype == "float64" else array
        flat = array.to_numpy(zero_copy_only=False)
    return columns.from_lengths(columns.as_dtype(flat, dtype), lengths, spec["shape"])


def widen(spec: columns.Spec | None, array: Any, name: str) -> columns.Spec:
    """The spec that holds `array` and all that `spec` held. `settle` finishes it."""
    array = _plain(array)
    if pa.types.is_struct(array.type):
        held = spec["record"] if spec else {}
        found = zip((field.name for field in array.type), array.flatten(), strict=True)
        return {"record": {key: widen(held.get(key), part, key) for key, part in found}}
    shape: list[int | None] = []
    while isinstance(array.type, _LISTS):
        sizes = set(np.unique(_lengths(array))[:2].tolist())
        sizes |= {spec["shape"][len(shape)]} - {_UNSEEN} if spec else set()
        shape.append(None if len(sizes) > 1 else next(iter(sizes), _UNSEEN))
        array = _plain(array.flatten())
    dtype = _dtype(array, name)
    return {"dtype": "float64" if spec and spec["dtype"] != dtype else dtype, "shape": shape}


def settle(spec: columns.Spec) -> columns.Spec:
    for _, leaf in columns.leaves(spec):
        leaf["shape"] = [None if size == _UNSEEN else size for size in leaf["shape"]]
    return spec


def _lengths(array: Any) -> Any:
    return pc.list_value_length(array).fill_null(0).to_numpy()


def _dtype(array: Any, name: str) -> str:
    kind, types = array.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return "string"
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return "bytes"
    if types.is_floating(kind):
        return f"float{kind.bit_width}"
    if types.is_integer(kind) or types.is_boolean(kind):
        return "float64" if array.null_count else str(kind)
    raise DTypeError(f"column {name!r} holds {kind}, and tensord has no dtype like that")


def _plain(array: Any) -> Any:
    """With times as Unix seconds, and without the encodings that only Arrow has."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(array.storage)
    if pa.types.is_dictionary(kind):
        return _plain(array.dictionary_decode())
    if pa.types.is_date(kind):
        return _plain(array.cast(pa.timestamp("s")))
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), _TICKS[kind.unit])
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return array.cast(pa.float64())
    return array
