"""Cuts a value of any size down to what the page shows of it."""

import base64
import math
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord import Ragged

_PREVIEW_ELEMENTS = 8
_PREVIEW_CHARACTERS = 200
_TEXT_ELEMENTS = 200
_TEXT_CHARACTERS = 50_000
_MOST_BARS = 1000
_EVEN_BARS = 40
_HEATMAP_SIDE = 200
_IMAGE_SIDE = 512
_IMAGE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


def preview(value: Any, elements: int = _PREVIEW_ELEMENTS) -> str:
    """One line, with about this many elements."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, str):
        return _shortened(value, _PREVIEW_CHARACTERS)
    if isinstance(value, bytes):
        if len(value) <= _PREVIEW_ELEMENTS * 4:
            return repr(bytes(value))
        return f"{_image_type(value) or 'binary'}, {len(value):,} bytes"
    if isinstance(value, dict):
        members = (f"{name}: {preview(member)}" for name, member in value.items())
        return _shortened(f"{{{', '.join(members)}}}", _TEXT_CHARACTERS)
    if not isinstance(value, np.ndarray | Ragged | tuple):
        return str(value)
    first = value[0] if len(value) else None
    is_nested = isinstance(first, np.ndarray | Ragged | tuple | dict)
    # Nested rows share the elements between them.
    shown = max(1, min(len(value), math.isqrt(elements) if is_nested else elements))
    parts = [
        f"{element:.5g}"
        if isinstance(element, np.floating)
        else preview(element, elements // shown)
        for element in islice(value, shown)
    ]
    rest = [f"… {len(value):,} in all"] if len(parts) < len(value) else []
    return f"[{', '.join(parts + rest)}]"


def figure(value: Any) -> dict[str, Any]:
    if isinstance(value, dict) and value.keys() == {"data", "type", "caption"}:
        value = next((data for data in np.ravel(value["data"]) if _is_image(data)), value)
    if isinstance(value, Ragged):
        value = _dense_if_even(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, str):
        return {"kind": "text", "text": _shortened(value, _TEXT_CHARACTERS)}
    if isinstance(value, bytes) and (media_type := _image_type(value)):
        return {"kind": "image", "url": f"data:{media_type};base64,{_base64(value)}"}
    if is_histogram(value):
        return bars(value["counts"], value["edges"])
    if _is_real(value) and value.size > 1 and (drawn := _drawing(value)):
        return drawn
    return {"kind": "text", "text": preview(value, _TEXT_ELEMENTS)}


def _is_image(value: Any) -> bool:
    return isinstance(value, bytes) and _image_type(value) is not None


def _dense_if_even(value: Ragged) -> Any:
    lengths = [np.unique(np.diff(splits)) for splits in value.nested_row_splits]
    if any(len(each) != 1 for each in lengths):
        return value
    flat = value.flat_values
    return flat.reshape(len(value), *(each[0] for each in lengths), *flat.shape[1:])


def bars(counts: NDArray[Any], edges: NDArray[Any]) -> dict[str, Any]:
    """A histogram. Bins that are uneven would mislead as bars, so they are evened out."""
    counts, edges = counts.astype(np.float64), edges.astype(np.float64)
    with np.errstate(all="ignore"):
        widths = np.diff(edges)
        rebinned = len(counts) > _MOST_BARS or not np.allclose(widths, widths[0], 0.01, 0)
        if rebinned:
            counts, edges = _evened(counts, edges)
    heights = counts.tolist()
    return {"kind": "bars", "heights": heights, "edges": edges.tolist(), "rebinned": rebinned}


def _evened(counts: NDArray[Any], edges: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Over the span that holds anything. A bin with no end counts at its other edge."""
    finite = edges[np.isfinite(edges)]
    edges = edges.clip(finite.min(), finite.max()) if len(finite) else edges
    held = np.flatnonzero(counts) if counts.any() else np.arange(len(counts))
    even = np.linspace(edges[held[0]], edges[held[-1] + 1], _EVEN_BARS + 1)
    below = np.interp(even, edges, np.append(0, counts.cumsum()))
    below[0], below[-1] = 0, counts.sum()
    return np.diff(below), even


def _drawing(value: NDArray[Any]) -> dict[str, Any] | None:
    if value.ndim > 2:
        value = value.squeeze()
    if value.ndim == 1:
        stride = _stride(len(value), _MOST_BARS)
        heights = value[::stride].astype(np.float64).tolist()
        edges = (np.arange(len(heights) + 1) - 0.5) * stride
        return {"kind": "bars", "heights": heights, "edges": edges.tolist(), "stride": stride}
    if value.ndim == 2:
        strides = [_stride(size, _HEATMAP_SIDE) for size in value.shape]
        cells = value[:: strides[0], :: strides[1]].astype("<f8")
        return _grid("heatmap", cells, value.shape, strides)
    if value.ndim == 3 and value.shape[2] in (3, 4):
        return _picture(value)
    if value.ndim == 3 and value.shape[0] in (3, 4):
        return _picture(value.transpose(1, 2, 0))
    return None


def _picture(value: NDArray[Any]) -> dict[str, Any]:
    stride = _stride(max(value.shape[:2]), _IMAGE_SIDE)
    pixels = value[::stride, ::stride, :3]
    if pixels.dtype != np.uint8:
        halves = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0) / 2
        least, most = min(halves.min(), 0), max(halves.max(), 0.5)
        pixels = ((halves - least) / (most - least) * 255).round().astype(np.uint8)
    opaque = np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=255)
    return _grid("picture", opaque, value.shape[:2], [stride, stride])


def _grid(
    kind: str, cells: NDArray[Any], shape: tuple[int, ...], strides: list[int]
) -> dict[str, Any]:
    size = {"height": cells.shape[0], "width": cells.shape[1], "shape": shape, "strides": strides}
    return {"kind": kind, **size, "data": _base64(cells.tobytes())}


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and (
        value.dtype.kind in "biuf" or value.dtype.name == "bfloat16"
    )


def is_histogram(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == {"counts", "edges"}
        and all(_is_real(member) and member.ndim == 1 for member in value.values())
        and len(value["edges"]) == len(value["counts"]) + 1 > 1
    )


def _image_type(data: bytes) -> str | None:
    return next((kind for magic, kind in _IMAGE_TYPES.items() if data.startswith(magic)), None)


def _stride(size: int, most: int) -> int:
    return max(1, -(-size // most))


def _shortened(text: str, most: int) -> str:
    return str(text) if len(text) <= most else f"{text[:most]}… {len(text):,} characters in all"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
