"""From Arrow's arrays to pages. A first pass finds each column's spec, and a second converts."""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensord._errors import DTypeError
from tensord._files import columns

_TEXT_TYPES = {"string": pa.large_string(), "bytes": pa.large_binary()}
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LISTS = (
    pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
)
_FLOAT_DIGITS = 15
# A dimension of which no list has been seen yet.
_UNSEEN = -1


def specs_of(batches: Iterable[Any]) -> tuple[dict[str, columns.Spec], list[str]]:
    """The spec of each column, and the columns in which decimals have to be text."""
    specs: dict[str, columns.Spec] = {}
    for batch in batches:
        specs = {n: _widen(specs.get(n), _plain(batch[n]), n) for n in batch.schema.names}
    as_text = []
    for route, leaf in columns.leaves({"record": specs}):
        leaf["shape"] = [None if size == _UNSEEN else size for size in leaf["shape"]]
        if leaf.pop("decimal")[:1] == ["string"]:
            as_text.append(".".join(route))
    return specs, as_text


def outline(kind: Any) -> list[tuple[columns.Route, str, int]] | None:
    """Each array in a type, with its dtype and rank. Types that read alike have the same."""
    try:
        spec = _widen(None, _plain(pa.nulls(0, kind)), "")
    except DTypeError:
        return None
    return [(route, leaf["dtype"], len(leaf["shape"])) for route, leaf in columns.leaves(spec)]


def to_page(array: Any, spec: columns.Spec) -> Any:
    return _page(_plain(array), spec)


def _page(array: Any, spec: columns.Spec) -> Any:
    if (members := columns.members(spec)) is not None:
        found = zip(members.items(), array.flatten(), strict=True)
        return columns.join(spec, {name: _page(part, each) for (name, each), part in found})
    lengths = []
    for _ in spec["shape"]:
        lengths.append(_lengths(array))
        array = array.flatten()
    dtype = spec["dtype"]
    if pa.types.is_decimal(array.type):
        # Arrow's own cast to a float does not always give the nearest.
        array = array.cast(pa.int64() if dtype == "int64" else pa.string())
    if dtype.startswith("complex"):
        flat = array.flatten().to_numpy(zero_copy_only=False).view(dtype)
    elif dtype in columns.TEXT:
        flat = array.cast(_TEXT_TYPES[dtype]).fill_null("").to_numpy(zero_copy_only=False)
    elif array.null_count and "float" not in dtype:
        raise DTypeError(f"expected {dtype}, got an empty cell")
    else:
        # The cast refuses an integer that a float would round.
        array = array.cast(pa.float64()) if dtype == "float64" else array
        flat = array.to_numpy(zero_copy_only=False)
    return columns.from_lengths(columns.as_dtype(flat, dtype), lengths, spec["shape"])


def _widen(spec: columns.Spec | None, array: Any, name: str) -> columns.Spec:
    """The spec that holds `array` and all that `spec` held."""
    if pa.types.is_struct(array.type):
        held = spec["record"] if spec else {}
        return {"record": {key: _widen(held.get(key), part, key) for key, part in _members(array)}}
    shape: list[int | None] = []
    while isinstance(array.type, _LISTS):
        sizes = set(np.unique(_lengths(array))[:2].tolist())
        sizes |= {spec["shape"][len(shape)]} - {_UNSEEN} if spec else set()
        shape.append(None if len(sizes) > 1 else next(iter(sizes), _UNSEEN))
        array = array.flatten()
    if pa.types.is_decimal(array.type):
        exact = [each for each in _exact_dtypes(array) if not spec or each in spec["decimal"]]
        return {"dtype": exact[0], "shape": shape, "decimal": exact}
    dtype = _dtype(array, name)
    dtype = "float64" if spec and spec["dtype"] != dtype else dtype
    return {"dtype": dtype, "shape": shape, "decimal": []}


def _exact_dtypes(decimals: Any) -> Iterator[str]:
    """Those that keep every digit, the best first."""
    values = decimals.drop_null().to_pylist() if decimals.type.precision > _FLOAT_DIGITS else []
    if all(value in (float(value), Decimal(repr(float(value)))) for value in values):
        yield "float64"
    if not decimals.null_count and all(v == int(v) and -(2**63) <= v < 2**63 for v in values):
        yield "int64"
    yield "string"


def _members(structs: Any) -> Iterator[tuple[str, Any]]:
    return zip((field.name for field in structs.type), structs.flatten(), strict=True)


def _lengths(array: Any) -> Any:
    return pc.list_value_length(array).fill_null(0).to_numpy()


def _dtype(array: Any, name: str) -> str:
    kind, types = array.type, pa.types
    if kind in (pa.string(), pa.large_string()):
        return "string"
    if kind in (pa.binary(), pa.large_binary()) or types.is_fixed_size_binary(kind):
        return "bytes"
    if types.is_floating(kind):
        return f"float{kind.bit_width}"
    if types.is_integer(kind) or types.is_boolean(kind):
        return "float64" if array.null_count else str(kind)
    raise DTypeError(f"column {name!r} holds {kind}, and tensord has no dtype like that")


def _plain(array: Any) -> Any:
    """As structs of lists of elements, with times as seconds, and no encoding of Arrow's own."""
    kind, types = array.type, pa.types
    if isinstance(kind, pa.FixedShapeTensorType):
        return _tensors(array.storage, kind.shape, kind.permutation)
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(array.storage)
    if types.is_dictionary(kind):
        return _plain(array.dictionary_decode())
    if types.is_map(kind):
        entries = [kind.key_field.with_name("key"), kind.item_field.with_name("value")]
        return _plain(array.cast(pa.list_(pa.struct(entries))))
    if types.is_struct(kind):
        return _struct((name, _plain(part)) for name, part in _members(array))
    if isinstance(kind, _LISTS):
        return _lists(_lengths(array), _plain(array.flatten()))
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return array.cast(_TEXT_TYPES["string" if types.is_string_view(kind) else "bytes"])
    if types.is_date(kind):
        return _plain(array.cast(pa.timestamp("s")))
    if types.is_timestamp(kind) or types.is_duration(kind) or types.is_time(kind):
        ticks = array.cast(pa.int32() if kind.bit_width == 32 else pa.int64())
        return pc.divide(ticks.cast(pa.float64(), safe=False), _TICKS[kind.unit])
    return array.cast(pa.float64()) if types.is_null(kind) else array


def _struct(members: Iterable[tuple[str, Any]]) -> Any:
    names, arrays = zip(*members, strict=True)
    if len(set(names)) < len(names):
        raise DTypeError(f"two members of a struct have the same name: {names}")
    return pa.StructArray.from_arrays(arrays, names)


def _lists(lengths: Any, elements: Any) -> Any:
    """A list of structs becomes a struct of lists."""
    if pa.types.is_struct(elements.type):
        return _struct((name, _lists(lengths, part)) for name, part in _members(elements))
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths, dtype=np.int64)), elements)


def _tensors(storage: Any, shape: list[int], permutation: list[int] | None) -> Any:
    """A missing one is an empty list."""
    array, count = _plain(storage.flatten()), len(storage) - storage.null_count
    if permutation:
        order = np.arange(len(array)).reshape(count, *shape)
        array = array.take(order.transpose(0, *(axis + 1 for axis in permutation)).ravel())
        shape = [shape[axis] for axis in permutation]
    for axis in reversed(range(1, len(shape))):
        array = _lists(np.full(count * math.prod(shape[:axis]), shape[axis]), array)
    present = storage.is_valid().to_numpy(zero_copy_only=False)
    return _lists(present * (shape[0] if shape else 1), array)
