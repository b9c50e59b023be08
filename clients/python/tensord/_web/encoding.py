"""Between the page's queries and JSON, and Python's values."""

import json
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from starlette.datastructures import QueryParams

from tensord import InvalidError

_EXACT_IN_JAVASCRIPT = 1 << 53
_Number = TypeVar("_Number", int, float)


def dumps(value: Any) -> str:
    """NaN, the infinities and integers that a double would round become strings."""
    return json.dumps(_portable(value), separators=(",", ":"))


def _portable(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, int):
        return value if abs(value) < _EXACT_IN_JAVASCRIPT else str(value)
    if isinstance(value, dict):
        return {str(key): _portable(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(element) for element in value]
    if isinstance(value, np.ndarray):
        is_plain = value.dtype.kind in "if" and _is_exact(value)
        return value.tolist() if is_plain else _portable(value.tolist())
    return repr(value)


def _is_exact(numbers: NDArray[Any]) -> bool:
    return bool(((numbers > -_EXACT_IN_JAVASCRIPT) & (numbers < _EXACT_IN_JAVASCRIPT)).all())


def number(query: QueryParams, key: str, kind: Callable[[str], _Number]) -> _Number | None:
    if (text := query.get(key)) is None:
        return None
    try:
        return kind(text)
    except ValueError:
        raise InvalidError(f"expected a number for {key}, got {text!r}") from None


def clamp(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))
