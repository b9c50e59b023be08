"""Between the protocol's dtype names and NumPy's dtypes."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord._errors import DTypeError

_NOT_NUMPYS = ("string", "bytes", "bfloat16")
_TEXT_KINDS = {"U": "string", "T": "string", "S": "bytes"}


def name_of(dtype: Any) -> str:
    """The protocol's name for a dtype of NumPy or PyTorch. The daemon judges an unknown name."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if isinstance(dtype, str) and dtype in _NOT_NUMPYS:
        return dtype
    try:
        known = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        if isinstance(dtype, str):
            return dtype
        raise DTypeError(
            f"expected a dtype, got {dtype!r}; a shape goes in shape=, "
            'or beside a dtype as in ("float32", [3])'
        ) from None
    return _TEXT_KINDS.get(known.kind, known.name)


@functools.cache
def _bfloat16() -> np.dtype[Any] | None:
    try:
        import ml_dtypes
    except ImportError:
        return None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def describe(name: str) -> np.dtype[Any] | str:
    """NumPy's dtype where it has one, and else the name."""
    if name == "bfloat16" and (known := _bfloat16()) is not None:
        return known
    return name if name in _NOT_NUMPYS else np.dtype(name)


def from_bfloat16_bits(bits: NDArray[np.uint16]) -> NDArray[Any]:
    if (known := _bfloat16()) is not None:
        return bits.view(known)
    wide = bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)
