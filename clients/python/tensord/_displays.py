"""How each kind of value that is not a plain number is stored. docs/tracking.md has the table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord._errors import DTypeError, ShapeError
from tensord._values import Defined, as_array, to_typed

PR_CURVE = ("tp", "fp", "tn", "fn", "precision", "recall")
_LARGEST = float(np.finfo(np.float64).max)


def _ragged(dtype: str, rank: int = 1) -> dict[str, Any]:
    return {"dtype": dtype, "shape": [None] * rank}


def _record(display: str, **members: tuple[Any, dict[str, Any]]) -> Defined:
    """Each member is its value and its spec."""
    spec = {"record": {name: spec for name, (_, spec) in members.items()}}
    value = {name: value for name, (value, _) in members.items()}
    return Defined(value, {"spec": spec, "attrs": {"display": display}})


def image(data: bytes) -> Defined:
    return Defined(data, {"spec": _ragged("bytes", 0), "attrs": {"display": "image"}})


def files(display: str, data: list[bytes], types: list[str], captions: list[str]) -> Defined:
    return _record(
        display,
        data=(data, _ragged("bytes")),
        type=(types, _ragged("string")),
        caption=(captions, _ragged("string")),
    )


def histogram(counts: Any, edges: Any) -> Defined:
    counts, edges = (as_array(each).astype(np.float64) for each in (counts, edges))
    if counts.ndim != 1 or edges.shape != (len(counts) + 1,):
        raise ShapeError(
            f"expected one edge more than counts, got the shapes {edges.shape} and {counts.shape}"
        )
    if ((counts == np.rint(counts)) & (abs(counts) < 2**63)).all():
        counts = counts.astype(np.int64)
    return _record(
        "histogram", counts=(counts, _ragged(counts.dtype.name)), edges=(edges, _ragged("float64"))
    )


def count_in_bins(values: Any, bins: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """As `numpy.histogram`, of the finite values, however close together or far apart they lie."""
    elements = as_array(values).astype(np.float64)
    elements = elements[np.isfinite(elements)]
    try:
        with np.errstate(over="raise", invalid="raise"):
            return np.histogram(elements, bins)
    except (ValueError, FloatingPointError):
        if not elements.size or not isinstance(bins, str | int | np.integer):
            raise
        # On a range that floats can divide, NumPy refuses only `bins` itself.
        count = len(np.histogram_bin_edges([0.0, 1.0], bins)) - 1
    low, high = float(elements.min()), float(elements.max())
    margin = max(abs(low), abs(high), 1e-290) * count * 1e-14
    low, high = max(low - margin, -_LARGEST), min(high + margin, _LARGEST)
    return np.histogram(elements, np.linspace(low / 4, high / 4, count + 1) * 4)


def table(columns: list[str], rows: list[str], data: list[bytes]) -> Defined:
    return _record(
        "table",
        columns=(columns, _ragged("string")),
        rows=(rows, _ragged("string")),
        files=(data, _ragged("bytes")),
    )


def tensor(array: NDArray[Any]) -> Defined:
    if array.dtype.kind == "O":
        raise DTypeError("expected a tensor of numbers or text, got one of objects")
    spec = _ragged(to_typed(array).dtype, array.ndim)
    return Defined(array, {"spec": spec, "attrs": {"display": "tensor"}})


def pr_curve(columns: Sequence[Any]) -> Defined:
    arrays = [as_array(column).astype(np.float64).ravel() for column in columns]
    if len(lengths := {len(array) for array in arrays}) > 1:
        raise ShapeError(f"expected a PR curve's columns to be of one length, got {lengths}")
    members = zip(PR_CURVE, arrays, strict=True)
    return _record("pr_curve", **{name: (array, _ragged("float64")) for name, array in members})


def count_by_threshold(
    labels: Any, predictions: Any, weights: Any, count: int
) -> tuple[Any, Any, Any, Any, Any, Any]:
    """The columns of `PR_CURVE`, for `count` thresholds that are evenly spaced from 0 to 1."""
    truth = as_array(labels).astype(np.float64)
    weight = as_array(1 if weights is None else weights)
    passed = np.floor(as_array(predictions) * (count - 1)).astype(np.float64)

    def at_or_above(share: NDArray[Any]) -> NDArray[Any]:
        counts, _ = np.histogram(passed, np.arange(count + 1), weights=share * weight)
        return counts[::-1].cumsum()[::-1]

    tp, fp = at_or_above(truth), at_or_above(1 - truth)
    tn, fn = fp[0] - fp, tp[0] - tp
    precision, recall = (tp / np.maximum(tp + other, 1e-7) for other in (fp, fn))
    return tp, fp, tn, fn, precision, recall


def embedding(
    vectors: NDArray[Any], header: list[str], metadata: list[list[str]], images: list[bytes]
) -> Defined:
    return _record(
        "embedding",
        vectors=(vectors.astype(np.float32), _ragged("float32", 2)),
        header=(header, _ragged("string")),
        metadata=(metadata, _ragged("string", 2)),
        images=(images, _ragged("bytes")),
    )
