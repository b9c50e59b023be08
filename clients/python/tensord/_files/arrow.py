"""From pages to Arrow's arrays. Each dimension is a level of lists."""

from typing import Any

import numpy as np
import pyarrow as pa

from tensord._files import columns

_STAND_INS = {"bfloat16": "float32", "complex64": "float32", "complex128": "float64"}
_TEXT_TYPES = {"string": pa.string(), "bytes": pa.binary()}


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
