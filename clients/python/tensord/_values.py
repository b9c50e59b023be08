"""Brings what the extension cannot pack by itself into a form that it can.

The extension knows None, numbers, text, lists, tuples and dicts, contiguous NumPy arrays of a
numeric dtype in native byte order, and `Typed`.
"""

import os
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tensord import _dlpack, _dtypes
from tensord._errors import DTypeError, Error, ShapeError
from tensord._extras import is_instance

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


@dataclass
class Typed:
    """A tensor in the protocol's own form. `data` is a contiguous array, or a flat list of text."""

    dtype: str
    shape: list[int | None]
    data: Any
    splits: list[NDArray[np.int64]] | None = None


class Defined(NamedTuple):
    """A metric's value, with the `spec` and `attrs` that the metric gets if this creates it."""

    value: Any
    definition: dict[str, Any]


class Media:
    """A value for `log` that says how it is stored."""

    def _alone(self) -> Defined:
        raise NotImplementedError

    @classmethod
    def _together(cls, items: Sequence[Self]) -> Defined | dict[str, Self]:
        """Unless one row can hold them all, each has a key of its own."""
        return {str(index): item for index, item in enumerate(items)}


def to_value(value: Any) -> Any:
    """For a row, a contribution or a metric."""
    if type(value) is not np.ndarray:
        if is_torch(value) and value.dtype is sys.modules["torch"].bfloat16:
            bits = _from_torch(value.detach().view(sys.modules["torch"].int16))
            return Typed("bfloat16", list(bits.shape), _contiguous(bits))
        if hasattr(type(value), "_as_typed"):
            return value._as_typed()
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, range | deque):
            return list(value)
        value = _from_foreign(value)
        if isinstance(value, Typed):
            return value
    return _from_array(value)


def to_metric(value: Any) -> Any:
    """As `to_value`, but quicker for the usual case of one number."""
    if is_torch(value) and value.ndim == 0 and not value.is_meta:
        return value.item()
    if isinstance(value, Media):
        return value._alone()
    if isinstance(value, list | tuple):  # the extension passes only those that start with media
        kind = type(value[0])
        if others := [item for item in value if not isinstance(item, kind)]:
            raise DTypeError(f"a list of {kind.__name__} cannot hold {_kind(others[0])}")
        return kind._together(value)
    packable = to_value(value)
    if isinstance(packable, Typed) and packable.dtype == "bfloat16" and not packable.shape:
        return float(value)
    return packable


def to_plain(value: Any) -> Any:
    """For an argument, an option or an attr, which are bare MessagePack."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    is_array = isinstance(value, range) or _is_array_like(value) or hasattr(value, "__dlpack__")
    array = as_array(value) if is_array else None
    if array is None or array.dtype.kind == "c":
        raise DTypeError(
            f"expected None, a real number, text, or a list or dict of those, got {_kind(value)}"
        )
    return array.astype(np.float64).tolist() if array.dtype.char == "g" else array.tolist()


def as_array(value: Any) -> NDArray[Any]:
    """For work that is done in this process. PyTorch's bfloat16 becomes float32."""
    if isinstance(value, list | tuple | range | str | bytes | int | float):
        try:
            return np.asarray(value)
        except ValueError as error:
            raise ShapeError(f"expected a dense array: {error}") from None
    if is_torch(value) and value.dtype is sys.modules["torch"].bfloat16:
        value = value.float()
    array = _from_foreign(value)
    return _dtypes.from_bfloat16_bits(array.data) if isinstance(array, Typed) else array


def to_typed(array: NDArray[Any]) -> Typed:
    packable = _from_array(array)
    if isinstance(packable, np.ndarray):
        return Typed(packable.dtype.name, list(packable.shape), packable)
    if not isinstance(packable, Typed):
        raise DTypeError(f"expected numbers or text, got an array of {array.dtype}")
    return packable


def _kind(value: Any) -> str:
    return f"an object of type {type(value).__name__}"


def is_torch(value: Any) -> bool:
    # Whoever holds a tensor has imported PyTorch already.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _is_mixed_frame(value: Any) -> bool:
    is_frame = is_instance(value, "pandas", "DataFrame")
    first_row = value.head(1).to_numpy().ravel() if is_frame else ()
    return len({isinstance(cell, str) for cell in first_row}) > 1


def _is_array_like(value: Any) -> bool:
    if isinstance(value, complex) or any(hasattr(value, name) for name in _ARRAY_PROTOCOLS):
        return True
    try:
        memoryview(value).release()
    except TypeError:
        return False
    return True


def _from_torch(tensor: Any) -> NDArray[Any]:
    try:
        array: NDArray[Any] = tensor.numpy(force=True)
    except (TypeError, RuntimeError) as error:
        raise DTypeError(f"this PyTorch tensor cannot be sent: {error}") from None
    return array


def _from_dlpack(value: Any) -> NDArray[Any] | Typed:
    array, is_bfloat16 = _dlpack.borrow(value)
    return Typed("bfloat16", list(array.shape), _contiguous(array)) if is_bfloat16 else array


def _from_array_like(value: Any) -> NDArray[Any] | Typed:
    """DLPack has the last word on a GPU's array or bfloat16, which NumPy may not be given."""
    try:
        array = np.asarray(value)
    except Error:
        raise
    except Exception as error:
        if hasattr(value, "__dlpack__"):
            return _from_dlpack(value)
        if isinstance(error, TypeError) or hasattr(value, "__cuda_array_interface__"):
            raise _dlpack.refusal(value, error) from error
        raise
    is_opaque = array.dtype == "V2" and not isinstance(value, np.ndarray)
    return _from_dlpack(value) if is_opaque and hasattr(value, "__dlpack__") else array


def _from_foreign(value: Any) -> NDArray[Any] | Typed:
    """bfloat16 may come as `Typed`."""
    if is_torch(value):
        return _from_torch(value)
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise DTypeError("a tensor has no mask; use the masked array's filled()")
    if _is_mixed_frame(value):
        raise DTypeError("this DataFrame has text and numbers; pass dict(frame) to make records")
    if _is_array_like(value):
        return _from_array_like(value)
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value)
    if hasattr(value, "__cuda_array_interface__"):
        raise _dlpack.refusal(value, "it is on a GPU")
    raise DTypeError(
        f"{_kind(value)} cannot be a tensor; pass an array, a number, text, "
        "or a list, tuple or dict of those"
    )


def _contiguous(array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _from_array(array: NDArray[Any]) -> Any:
    dtype = array.dtype
    if dtype.name == "bfloat16":
        return Typed("bfloat16", list(array.shape), _contiguous(array).view(np.uint16))
    if dtype.kind in "biufc" and dtype.isbuiltin != 2 and dtype.char not in "gG":
        return _contiguous(array)
    if dtype.names:
        return {name: array[name] for name in dtype.names}
    if dtype.kind not in "OUST":
        raise DTypeError(f"tensord has no dtype like {dtype}; convert the array with astype()")
    elements = array.ravel().tolist()
    if dtype.kind != "S" and all(isinstance(element, str) for element in elements):
        return Typed("string", list(array.shape), elements)
    if all(isinstance(element, bytes) for element in elements):
        return Typed("bytes", list(array.shape), elements)
    return array.tolist()
