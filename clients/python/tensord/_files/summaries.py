"""From TensorBoard's summaries to values, in the forms that SummaryWriter stores."""

import math
from collections import Counter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from tensorboard import data_compat
from tensorboard.compat.proto.types_pb2 import DataType
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from tensord import _displays
from tensord._files import columns
from tensord._media import Audio
from tensord._values import Defined

DTYPES = {
    "DT_BOOL": "bool",
    "DT_HALF": "float16",
    "DT_BFLOAT16": "bfloat16",
    "DT_FLOAT": "float32",
    "DT_DOUBLE": "float64",
    "DT_COMPLEX64": "complex64",
    "DT_COMPLEX128": "complex128",
    "DT_STRING": "bytes",
    **{f"DT_INT{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"DT_UINT{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_BY_NUMBER = {DataType.Value(code): name for code, name in DTYPES.items()}
_PYTORCH_TEXT_SUFFIX = "/text_summary"
# A tensor's last element stands for all the rest, so a few bytes can claim any size.
_MOST_REPEATS = 1 << 24


class Reader:
    """Of one file. `skipped` counts the summaries that have no form here, by what they are."""

    def __init__(self) -> None:
        self.hparams: dict[str, Any] = {}
        self.skipped: Counter[str] = Counter()
        # Only a tag's first value need say what it is.
        self._plugins: dict[str, str] = {}
        self._weighted: set[str] = set()

    def read(self, summary: Any) -> list[tuple[str, float | str | Defined]]:
        """Each of a summary's values, with its tag."""
        tag, field = summary.tag, summary.WhichOneof("value")
        if field == "simple_value":
            return [(tag, summary.simple_value)]
        if field == "histo":
            return [(tag, self._histogram(tag, *_filled_buckets(summary.histo)))]
        if field != "tensor":
            summary = data_compat.migrate_value(summary)
        described = summary.metadata.plugin_data
        plugin = self._plugins[tag] = described.plugin_name or self._plugins.get(tag, "")
        try:
            if plugin == "hparams":
                given = HParamsPluginData.FromString(described.content).session_start_info.hparams
                self.hparams.update({name: _hparam(given[name]) for name in sorted(given)})
                return []
            values = self._values(tag, plugin, summary.tensor)
        except (ValueError, TypeError, LookupError, AttributeError, DecodeError):
            self.skipped[f"malformed summaries under {tag!r}"] += 1
            return []
        tag = tag.removesuffix(_PYTORCH_TEXT_SUFFIX) if plugin == "text" else tag
        return [(tag, value) for value in values]

    def _values(self, tag: str, plugin: str, proto: Any) -> list[Any]:
        match plugin:
            case "" | "scalars" | "tensor":
                tensor = _array(proto)
                is_one = tensor.ndim == 0 if plugin == "tensor" else tensor.size == 1
                if is_one and tensor.dtype.kind not in "Oc":
                    return [float(tensor.item())]
                return [_tensor(tensor)]
            case "text":
                return [_text(each) for each in _array(proto).ravel().tolist()]
            case "images":
                # The first two are the width and the height.
                return [_displays.image(data) for data in _array(proto).ravel().tolist()[2:]]
            case "histograms":
                lefts, rights, counts = _array(proto).reshape(-1, 3).T
                return [self._histogram(tag, counts, [*lefts, rights[-1]] if len(lefts) else [0])]
            case "audio":
                pairs = _array(proto).reshape(-1, 2).tolist()
                return [Audio._together([Audio(data, None, _text(label)) for data, label in pairs])]
            case "pr_curves":
                return [_displays.pr_curve(list(_array(proto).reshape(6, -1)))]
        self.skipped[f"summaries of the plugin {plugin!r}"] += 1
        return []

    def _histogram(self, tag: str, counts: Any, edges: Any) -> Defined:
        histogram = _displays.histogram(counts, edges)
        spec = histogram.definition["spec"]["record"]["counts"]
        if spec["dtype"] == "float64":
            self._weighted.add(tag)
        elif tag in self._weighted:
            spec["dtype"] = "float64"
        return histogram


def _filled_buckets(histogram: Any) -> tuple[list[float], list[float]]:
    """The counts and edges that TensorBoard shows. Its own conversion rounds them to float32."""
    limits = histogram.bucket_limit[:]
    counts = histogram.bucket[: len(limits) + 1]
    if not (filled := [index for index, count in enumerate(counts) if count]):
        return [], [0]
    first, last = filled[0], filled[-1]
    return counts[first : last + 1], [histogram.min, *limits[first:last], histogram.max]


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _hparam(value: Any) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "list_value":
        return [_hparam(each) for each in value.list_value.values]
    return getattr(value, kind) if kind in ("number_value", "string_value", "bool_value") else None


def _tensor(array: NDArray[Any]) -> Defined:
    if array.dtype.kind != "O":
        return _displays.tensor(array)
    spec = {"dtype": "bytes", "shape": [None] * array.ndim}
    return Defined(array, {"spec": spec, "attrs": {"display": "tensor"}})


def _array(proto: Any) -> NDArray[Any]:
    """TensorBoard's own decoder knows neither bfloat16 nor the fields that PyTorch fills."""
    dtype = columns.numpy_dtype(_BY_NUMBER[proto.dtype])
    shape = [dimension.size for dimension in proto.tensor_shape.dim]
    if proto.tensor_content:
        return np.frombuffer(proto.tensor_content, dtype).reshape(shape)
    filled = (list(each) for field, each in proto.ListFields() if field.name.endswith("_val"))
    listed = next(filled, [])
    if proto.half_val:
        # TensorFlow lists a half's own bits, and PyTorch those of a float32.
        bits = np.array(listed, np.int32)
        is_wide = (bits >> 16).any()
        flat = bits.view(np.float32).astype(dtype) if is_wide else bits.astype("u2").view(dtype)
    elif dtype.kind == "c":
        flat = np.array(listed, np.float64).view(np.complex128).astype(dtype)
    else:
        flat = np.array(listed, dtype)
    if 0 < (missing := math.prod(shape) - len(flat)) <= _MOST_REPEATS:
        blank = np.full(1, b"" if dtype.kind == "O" else 0, dtype)
        flat = np.append(flat, (flat[-1:] if listed else blank).repeat(missing))
    return flat.reshape(shape)
