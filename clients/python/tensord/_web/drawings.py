"""Figures of numbers: bars, heatmaps, pictures and points."""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Figure = dict[str, Any]

_MOST_BARS = 1000
_EVEN_BARS = 40
_HEATMAP_SIDE = 200
_IMAGE_SIDE = 512
_MOST_FRAMES = 64
_MOST_POINTS = 5000
_PROJECTION_ROUNDS = 12


def gallery(items: list[Figure], total: int | None = None) -> Figure:
    if len(items) == 1 and not items[0]["caption"]:
        return items[0]
    return {"kind": "gallery", "items": items, "total": total or len(items)}


def bars(counts: NDArray[Any], edges: NDArray[Any], **facts: Any) -> Figure:
    """Of bins that are as even as floats allow. Where floats are too few, each gets a bar."""
    lows, bins = np.unique(edges[:-1], return_inverse=True)
    top = max(float(edges[-1]), math.nextafter(lows[-1], math.inf))
    heights = np.bincount(bins, counts.astype(np.float64))
    return {"kind": "bars", "heights": heights.tolist(), "edges": [*lows.tolist(), top], **facts}


def histogram(counts: NDArray[Any], edges: NDArray[Any]) -> Figure:
    """Bins that are uneven would mislead as bars, so they are evened out."""
    counts, edges = counts.astype(np.float64), edges.astype(np.float64)
    with np.errstate(all="ignore"):
        widths = np.diff(edges)
        rebinned = len(counts) > _MOST_BARS or not np.allclose(widths, widths[0], 0.01, 0)
        return bars(*(_evened(counts, edges) if rebinned else (counts, edges)), rebinned=rebinned)


def _evened(counts: NDArray[Any], edges: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Over the span that holds anything. A bin with no end counts at its other edge."""
    finite = edges[np.isfinite(edges)]
    edges = edges.clip(finite.min(), finite.max()) if len(finite) else edges
    held = np.flatnonzero(counts) if counts.any() else np.arange(len(counts))
    even = np.linspace(edges[held[0]], edges[held[-1] + 1], _EVEN_BARS + 1)
    below = np.interp(even, edges, np.append(0, counts.cumsum()))
    below[0], below[-1] = 0, counts.sum()
    return np.diff(below), even


def array(value: NDArray[Any]) -> Figure | None:
    if value.dtype.kind not in "iuf":
        value = value.astype(np.float32)
    if value.ndim > 2:
        value = value.squeeze()
    if value.ndim == 1:
        heights, (stride,) = _pooled(value, _MOST_BARS)
        edges = np.arange(len(heights) + 1) * stride - 0.5
        return bars(heights, edges, stride=stride, size=len(value), nonfinite=_nonfinite(value))
    if value.ndim == 2:
        return _heatmap(value, _HEATMAP_SIDE, _range(value))
    if (pixels := _as_pixels(value)) is not None:
        return _picture(pixels, _IMAGE_SIDE)
    return _frames(value)


def _as_pixels(value: NDArray[Any]) -> NDArray[Any] | None:
    """A fourth channel that is not all opaque may be a frame, so it is never taken for alpha."""
    for channels in (value, np.moveaxis(value, 0, -1)) if value.ndim == 3 else ():
        count, last = channels.shape[2], channels[..., -1]
        if count == 3 or (count == 4 and ((last == 255).all() or (last == 1).all())):
            return channels[..., :3]
    return None


def _frames(value: NDArray[Any]) -> Figure | None:
    """A stack of matrices, which share one scale, or of pictures."""
    place = "[{}]"
    if value.ndim == 3 and value.shape[2] <= 4 < min(value.shape[:2]):
        value, place = np.moveaxis(value, 2, 0), "[:, :, {}]"
    shown = value[:_MOST_FRAMES]
    shrink = math.isqrt(len(shown) - 1) // 2 + 1
    if value.ndim == 3:
        ends = _range(value)
        items = [_heatmap(frame, _HEATMAP_SIDE // shrink, ends) for frame in shown]
    elif len(found := [each for each in map(_as_pixels, shown) if each is not None]) == len(shown):
        items = [_picture(pixels, _IMAGE_SIDE // shrink) for pixels in found]
    else:
        return None
    captioned = [item | {"caption": place.format(index)} for index, item in enumerate(items)]
    return gallery(captioned, len(value))


def _heatmap(value: NDArray[Any], side: int, ends: list[float] | None) -> Figure:
    cells, strides = _pooled(value, side)
    facts = {"range": ends, "nonfinite": _nonfinite(value)}
    return _grid("heatmap", cells.astype("<f8"), value.shape, strides) | facts


def _pooled(value: NDArray[Any], side: int) -> tuple[NDArray[Any], list[int]]:
    """Each block gives its element that lies farthest from the median, so no outlier is lost."""
    strides = [_stride(size, side) for size in value.shape]
    lows = highs = value
    with np.errstate(all="ignore"):
        for axis, stride in enumerate(strides):
            starts = np.arange(0, value.shape[axis], stride)
            lows = np.minimum.reduceat(lows, starts, axis)
            highs = np.maximum.reduceat(highs, starts, axis)
        lows, highs = lows.astype(np.float64), highs.astype(np.float64)
        sample = value[tuple(slice(None, None, stride) for stride in strides)]
        middle = np.median(np.nan_to_num(sample.astype(np.float64)))
        return np.where(highs - middle >= middle - lows, highs, lows), strides


def _range(value: NDArray[Any]) -> list[float] | None:
    finite = value[np.isfinite(value)]
    return [float(finite.min()), float(finite.max())] if finite.size else None


def _nonfinite(value: NDArray[Any]) -> int:
    return int(value.size - np.count_nonzero(np.isfinite(value)))


def _picture(value: NDArray[Any], side: int) -> Figure:
    stride = _stride(max(value.shape[:2]), side)
    pixels = value[::stride, ::stride]
    if pixels.dtype != np.uint8:
        halves = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0) / 2
        least, most = min(halves.min(), 0), max(halves.max(), 0.5)
        pixels = ((halves - least) / (most - least) * 255).round().astype(np.uint8)
    opaque = np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=255)
    return _grid("picture", opaque, value.shape[:2], [stride, stride])


def _grid(kind: str, cells: NDArray[Any], shape: tuple[int, ...], strides: list[int]) -> Figure:
    size = {"height": cells.shape[0], "width": cells.shape[1], "shape": shape, "strides": strides}
    return {"kind": kind, **size, "data": base64.b64encode(cells.tobytes()).decode()}


def pr_curve(curve: dict[str, NDArray[Any]]) -> Figure:
    """Without the thresholds that nothing passes, where precision means nothing."""
    curve = {name: column.astype(np.float64) for name, column in curve.items()}
    thresholds = np.linspace(0, 1, len(curve["tp"]))
    kept = (curve["tp"] > 0) | (curve["fp"] > 0)
    kept &= np.isfinite(curve["recall"]) & np.isfinite(curve["precision"])
    columns = {name: column[kept] for name, column in {**curve, "threshold": thresholds}.items()}
    return {"kind": "pr", **columns}


def embedding(vectors: NDArray[Any], metadata: Any) -> Figure:
    """The points on their first two principal components, found by subspace iteration."""
    indices = np.arange(len(vectors))
    if len(indices) > _MOST_POINTS:
        indices = np.sort(np.random.default_rng(0).choice(indices, _MOST_POINTS, replace=False))
    points = vectors[indices].astype(np.float64)
    drawable = (abs(points) <= np.finfo(np.float32).max).all(axis=1)
    indices, points = indices[drawable], points[drawable]
    points -= points.sum(axis=0) / max(1, len(points))
    basis = np.random.default_rng(0).normal(size=(points.shape[1], 8))
    for _ in range(_PROJECTION_ROUNDS):
        basis = np.linalg.qr(points.T @ (points @ basis))[0]
    reduced = points @ basis
    axes = np.linalg.eigh(reduced.T @ reduced)[1][:, ::-1]
    x, y = np.pad(reduced @ axes, ((0, 0), (0, 1))).T[:2]
    labels = [[] if metadata is None else list(map(str, np.ravel(metadata[i]))) for i in indices]
    shown = {"x": x, "y": y, "indices": indices, "labels": labels}
    return {"kind": "embedding", **shown, "shape": vectors.shape}


def _stride(size: int, most: int) -> int:
    return max(1, -(-size // most))
