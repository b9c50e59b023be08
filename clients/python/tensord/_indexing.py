"""A buffer indexed by names, or along several axes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tensord._errors import InvalidError, RangeError
from tensord._ragged_value import Ragged
from tensord._values import as_array

if TYPE_CHECKING:
    from tensord._buffer import Buffer


def is_names(key: Any) -> bool:
    """A list, an array or a pandas Index of text."""
    kind = getattr(getattr(key, "dtype", None), "kind", None)
    is_vector = isinstance(key, list) or (kind in ("O", "U", "T") and key.ndim == 1)
    return is_vector and len(key) > 0 and all(isinstance(each, str) for each in key)


def members(buffer: "Buffer", names: Any) -> dict[str, Any]:
    found = buffer.client.values(buffer.name, fields=list(dict.fromkeys(names)))
    return {str(name): found[name] for name in names}


def elements(buffer: "Buffer", key: tuple[Any, ...]) -> Any:
    """Reads only the rows that the first index picks, and leaves the rest to NumPy."""
    if not key:
        return buffer.values
    first, *rest = key
    if first is Ellipsis or first is None:
        return _pick(buffer.values, first, rest)
    if isinstance(first, slice):
        return _pick(buffer[first], slice(None), rest)
    if isinstance(first, str) or is_names(first):
        raise InvalidError(f"the rows come before the members, as in [:, {first!r}]")
    indices = as_array(first)
    if indices.dtype == bool and indices.ndim != 1:
        return _pick(buffer.values, indices, rest)
    rows = buffer[indices.reshape(-1)]
    if indices.dtype == bool:
        return _pick(rows, np.arange(np.count_nonzero(indices)), rest)
    return _pick(rows, np.arange(indices.size).reshape(indices.shape) if indices.ndim else 0, rest)


def _pick(rows: Any, first: Any, rest: list[Any]) -> Any:
    if isinstance(rows, dict | tuple):
        if rest:
            return _pick(_choose(rows, rest[0]), first, rest[1:])
        if isinstance(rows, dict):
            return {name: _pick(part, first, []) for name, part in rows.items()}
        return tuple(_pick(part, first, []) for part in rows)
    if isinstance(rows, Ragged) and not isinstance(first, int):
        if any(not isinstance(each, slice) or each != slice(None) for each in rest):
            raise InvalidError("ragged rows are indexed one at a time, or after to_padded()")
        return rows
    try:
        return rows[(first, *rest)]
    except IndexError as error:
        raise RangeError(str(error)) from None


def _choose(rows: dict[str, Any] | tuple[Any, ...], key: Any) -> Any:
    """The second axis of a record or tuple is its members, by name or by place, as in pandas."""
    is_record = isinstance(rows, dict)
    labels = list(rows if is_record else range(len(rows)))
    try:
        is_named = isinstance(key, str) or is_names(key)
        chosen: Any = key if is_named else np.array(labels, object)[key]
        if isinstance(chosen, str | int):
            return rows[chosen]  # type: ignore[index]
        parts = [rows[each] for each in chosen]
    except (LookupError, TypeError):
        raise RangeError(f"expected members among {labels}, got {key!r}") from None
    return dict(zip(map(str, chosen), parts, strict=True)) if is_record else tuple(parts)
