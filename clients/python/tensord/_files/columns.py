"""Specs in the protocol's form, and pages: arrays and Raggeds, within dicts and tuples."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord import _dtypes, _pages
from tensord._errors import DTypeError, ShapeError
from tensord._ragged_value import Ragged

Spec = dict[str, Any]
Route = tuple[str, ...]

PAGE_BYTES = _pages.PAGE_BYTES
# Where each element becomes a Python object, a page takes many times its size.
TEXT_PAGE_BYTES = 1 << 20
TEXT = ("string", "bytes")
EXACT_IN_FLOAT = 1 << 53


rows_per_page = _pages.rows_per_page


def members(spec: Spec) -> dict[str, Spec] | None:
    """Those of a record, or of a tuple by their indices. None for an array."""
    if "tuple" in spec:
        return {str(index): member for index, member in enumerate(spec["tuple"])}
    return spec.get("record")


def named_specs(spec: Spec) -> dict[str, Spec]:
    """Those of a table's columns, under the names that `named_columns` gives a page's."""
    return members(spec) or {"value": spec}


def settled(spec: Spec) -> Spec:
    """As a buffer that has had no row reads."""
    if "tuple" in spec:
        return {"tuple": [settled(member) for member in spec["tuple"]]}
    if "record" in spec:
        return {"record": {name: settled(member) for name, member in spec["record"].items()}}
    return {"dtype": "float64", "shape": [], **spec}


def join(spec: Spec, columns: dict[str, Any]) -> Any:
    return tuple(columns.values()) if "tuple" in spec else columns


def leaves(spec: Spec, route: Route = ()) -> Iterator[tuple[Route, Spec]]:
    if (inner := members(spec)) is None:
        yield route, spec
        return
    for name, member in inner.items():
        yield from leaves(member, (*route, name))


def has_text(spec: Spec) -> bool:
    return any(leaf["dtype"] in TEXT for _, leaf in leaves(spec))


def leaf_columns(page: Any) -> Iterator[Any]:
    """In the order of `leaves`."""
    if isinstance(page, dict | tuple):
        for part in _pages.named_columns(page).values():
            yield from leaf_columns(part)
    else:
        yield page


def grow(spec: Spec, leaf: Callable[[Spec], Any]) -> Any:
    """A page whose arrays `leaf` makes, in the order of `leaves`."""
    if (inner := members(spec)) is None:
        return leaf(spec)
    return join(spec, {name: grow(member, leaf) for name, member in inner.items()})


def length(page: Any) -> int:
    return len(next(leaf_columns(page)))


def pick(page: Any, rows: NDArray[np.int64]) -> Any:
    if isinstance(page, dict):
        return {name: pick(part, rows) for name, part in page.items()}
    if isinstance(page, tuple):
        return tuple(pick(part, rows) for part in page)
    return page._take(rows) if isinstance(page, Ragged) else page[rows]


def ragged_rank(shape: Sequence[Any]) -> int:
    """How many dimensions there are up to the last ragged one."""
    return max((i + 1 for i, size in enumerate(shape) if not isinstance(size, int)), default=0)


def from_lengths(flat: NDArray[Any], lengths: list[NDArray[Any]], shape: Sequence[Any]) -> Any:
    """Rows of `shape`, from their elements and the lengths of the lists in each dimension."""
    if not shape:
        return flat
    for size, found in zip(shape, lengths, strict=True):
        if isinstance(size, int) and (found != size).any():
            raise ShapeError(f"inconsistent shape: expected lists of {size} elements")
    rank = ragged_rank(shape)
    if rank < len(shape):
        flat = flat.reshape(len(lengths[rank]), *shape[rank:])
    splits = [np.concatenate([[0], np.cumsum(each, dtype=np.int64)]) for each in lengths[:rank]]
    return Ragged(flat, splits) if rank else flat


def stack(rows: Sequence[Any], spec: Spec) -> Any:
    """The page of some rows, which are arrays or lists, within dicts."""
    if (inner := members(spec)) is not None:
        return {name: stack([row[name] for row in rows], each) for name, each in inner.items()}
    dtype, lengths = numpy_dtype(spec["dtype"]), []
    for axis in range(len(spec["shape"])):
        rows = [part for row in rows for part in row] if axis else rows
        lengths.append(np.array([len(row) for row in rows], np.int64))
    pieces = [np.asarray(row, dtype) for row in (rows if lengths and rows else [rows])]
    return from_lengths(as_dtype(np.concatenate(pieces), spec["dtype"]), lengths, spec["shape"])


def unwrap(column: Any) -> tuple[NDArray[Any], tuple[NDArray[np.int64], ...]]:
    if isinstance(column, Ragged):
        return column.flat_values, column.nested_row_splits
    return column, ()


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype
    return np.dtype(object if name in TEXT else name)


def integer_dtype(low: int, high: int) -> str | None:
    """One that holds both, if any does."""
    limits = {name: np.iinfo(name) for name in ("int64", "uint64")}
    return next((name for name, it in limits.items() if it.min <= low and high <= it.max), None)


def as_dtype(flat: NDArray[Any], name: str) -> NDArray[Any]:
    # An array of no objects would be taken for strings.
    return flat.astype("S1" if name == "bytes" and not flat.size else numpy_dtype(name), copy=False)


def spec_of(page: Any) -> Spec:
    """For dense columns, with the row axis first."""
    if isinstance(page, tuple):
        return {"tuple": [spec_of(part) for part in page]}
    if isinstance(page, dict) or page.dtype.names:
        names = page if isinstance(page, dict) else page.dtype.names
        return {"record": {name: spec_of(page[name]) for name in names}}
    return {"dtype": _dtypes.name_of(page.dtype), "shape": list(page.shape[1:])}


def refuse_unless(name: str, spec: Spec, format: str, holds: Callable[[Spec], bool]) -> None:
    for route, leaf in leaves(spec):
        if not holds(leaf):
            where = f"member {'.'.join(route)!r} of " if route else ""
            raise DTypeError(
                f"{format} cannot hold {where}{name!r}, which is {leaf['dtype']} of shape "
                f"{leaf['shape']}; .parquet, .npz and .safetensors can"
            )
