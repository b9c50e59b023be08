"""Arrays in and out through DLPack, in either of its forms. NumPy alone cannot carry bfloat16."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensord  # The extension imports this module, so it is looked up when it is used.
from tensord._errors import DTypeError

HOST = (1, 0)
_VERSION = (1, 0)


class _Borrowed:
    """The memory of a capsule, which lasts as long as the capsule does."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule
        self.dtype_name, address, shape, strides = tensord._native.describe_dlpack(capsule)
        dtype = np.dtype("uint16" if self.dtype_name == "bfloat16" else self.dtype_name)
        self.__array_interface__ = {
            "version": 3,
            "typestr": dtype.str,
            "data": (address, True) if shape.all() else b"",
            "shape": tuple(shape.tolist()),
            "strides": None if strides is None else tuple((strides * dtype.itemsize).tolist()),
        }


def _capsule(value: Any) -> object:
    """A library that knows the versioned form copies an array from its device, if asked."""
    is_away = hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] != HOST[0]
    try:
        return value.__dlpack__(max_version=_VERSION, **{"dl_device": HOST} if is_away else {})
    except TypeError:
        return value.__dlpack__()


def borrow(value: Any) -> tuple[NDArray[Any], bool]:
    """The array with no copy, and whether it is the bits of bfloat16."""
    try:
        borrowed = _Borrowed(_capsule(value))
    except Exception as error:  # Each library has its own.
        raise refusal(value, error) from error
    return np.asarray(borrowed), borrowed.dtype_name == "bfloat16"


def refusal(value: Any, cause: Exception | str) -> DTypeError:
    return DTypeError(
        f"this {type(value).__name__} cannot be sent ({cause}); "
        "copy it to the host first, in a dtype that tensord has"
    )


def lend(array: NDArray[Any], options: dict[str, Any]) -> object:
    """`options` are those of `__dlpack__`. Only the versioned form can say that it is read-only."""
    is_bfloat16 = array.dtype.name == "bfloat16"
    view = array.view(np.uint16) if is_bfloat16 else array.view()
    view.flags.writeable = tuple(options.get("max_version") or ()) < _VERSION
    capsule = view.__dlpack__(**options)
    if is_bfloat16:
        tensord._native.mark_bfloat16(capsule)
    return capsule
