"""Between TensorBoard's summaries and metrics, which are stored as SummaryWriter stores them."""

import json
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tensorboard import data_compat
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util import tensor_util

from tensord import _displays
from tensord._buffer import split_rows
from tensord._errors import DTypeError
from tensord._files import columns
from tensord._files.source import Source

_DISPLAYS = {"images": "image", "histograms": "histogram"}
_PYTORCH_TEXT_SUFFIX = "/text_summary"
_PNG_SIZE = struct.Struct(">16xII")


class Reader:
    """Gathers the rows of one file's events. `is_ours` says that an export wrote them."""

    def __init__(self) -> None:
        self.is_ours = False
        self.hparams: dict[str, Any] = {}
        # Only a tag's first value need say what it is.
        self._plugins: dict[str, str] = {}
        self._rows: dict[tuple[str, str], list[tuple[int, float, int, Any]]] = {}

    def add(self, event: Any) -> None:
        for summary in event.summary.value:
            plugin, values = self._decode(summary)
            key, worker = summary.tag, 0
            if not self.is_ours:
                key = key.removesuffix(_PYTORCH_TEXT_SUFFIX) if plugin == "text" else key
            elif summary.node_name:
                worker, *exact = json.loads(summary.node_name)
                values = exact or values
            for value in values:
                row = event.step, event.wall_time, worker, value
                self._rows.setdefault((key, plugin), []).append(row)

    def _decode(self, summary: Any) -> tuple[str, list[Any]]:
        if summary.HasField("simple_value"):
            return "scalars", [summary.simple_value]
        summary = data_compat.migrate_value(summary)
        described = summary.metadata.plugin_data
        plugin = self._plugins.setdefault(summary.tag, described.plugin_name)
        if plugin == "hparams":
            given = HParamsPluginData.FromString(described.content).session_start_info.hparams
            self.hparams.update({name: _hparam(given[name]) for name in sorted(given)})
        if plugin not in ("", "scalars", "text", *_DISPLAYS) or not summary.HasField("tensor"):
            return plugin, []
        tensor = tensor_util.make_ndarray(summary.tensor)
        if plugin == "text":
            return plugin, [text.decode(errors="replace") for text in tensor.ravel().tolist()]
        if plugin == "images":
            # The first two are the width and the height.
            return plugin, tensor.ravel().tolist()[2:]
        if plugin == "histograms":
            return plugin, [tensor.reshape(-1, 3)]
        is_scalar = tensor.size == 1 and tensor.dtype.kind in "biuf"
        return "scalars", [float(tensor.item())] if is_scalar else []

    def values(self) -> Iterator[tuple[str, Any]]:
        """Each tag and value so far, as `log` takes it."""
        for (key, plugin), rows in self._rows.items():
            for *_, value in rows:
                if plugin == "histograms":
                    yield key, _displays.histogram(np.rint(value[:, 2]), _edges(value))
                else:
                    yield key, _displays.image(value) if plugin == "images" else value

    def take(self) -> Iterator[tuple[str, dict[str, Any], dict[str, str]]]:
        """Each key's rows since the last time, and its attrs."""
        gathered, self._rows = self._rows, {}
        for (key, plugin), rows in gathered.items():
            steps, times, workers, values = zip(*rows, strict=True)
            page = {"step": np.array(steps), "time": np.array(times), "worker": np.array(workers)}
            value: Any = (
                _histograms(values)
                if plugin == "histograms"
                else np.array(values, float if plugin == "scalars" else object)
            )
            attrs = {"display": _DISPLAYS[plugin]} if plugin in _DISPLAYS else {}
            yield key, {**page, "value": value}, attrs


def _hparam(value: Any) -> Any:
    kind = value.WhichOneof("kind")
    return getattr(value, kind) if kind in ("number_value", "string_value", "bool_value") else None


def _edges(buckets: Any) -> Any:
    return np.append(buckets[:, 0], buckets[-1:, 1]).astype(np.float64)


def _histograms(buckets: tuple[Any, ...]) -> dict[str, Any]:
    """A bucket is its left edge, its right edge and its count."""
    members = {
        "counts": [np.rint(each[:, 2]).astype(np.int64) for each in buckets],
        "edges": [_edges(each) for each in buckets],
    }
    return {
        name: columns.from_lengths(np.concatenate(rows), [np.array(list(map(len, rows)))], [None])
        for name, rows in members.items()
    }


def to_events(source: Source, page: dict[str, Any]) -> Iterator[Any]:
    describe = writer_for(source)
    stamps = (page[name].tolist() for name in ("step", "time", "worker"))
    for step, time, worker, value in zip(*stamps, split_rows(page["value"]), strict=True):
        fields = describe(value)
        # What a summary cannot hold goes in a field that TensorBoard no longer reads.
        exact = [float(value)] if "simple_value" in fields else []
        if worker or (exact and float(np.float32(value)) != exact[0]):
            fields["node_name"] = json.dumps([worker, *exact])
        yield Event(step=step, wall_time=time, summary={"value": [{"tag": source.key, **fields}]})


def has_no_form(source: Source) -> bool:
    """Whether it is media of a kind that is not exported, which should not hold up its run."""
    kinds = ("audio", "video", "table", "pr_curve", "embedding", "tensor")
    return source.is_metric and source.info["attrs"].get("display") in kinds


def writer_for(source: Source) -> Callable[[Any], dict[str, Any]]:
    """What makes a summary's fields of one value."""
    if not source.is_metric:
        raise DTypeError(f"TensorBoard holds only metrics, and {source.name!r} is not one")
    spec, display = source.spec["record"]["value"], source.info["attrs"].get("display")
    if display == "histogram" and spec.get("record", {}).keys() == {"counts", "edges"}:
        return _histogram
    if display == "images" and "data" in spec.get("record", {}):
        # The first two are a width and a height, which TensorBoard does not need.
        return lambda value: _tensor("images", np.array([b"0", b"0", *value["data"]], object))
    kind = spec["dtype"] if spec.get("shape") == [] else None
    if kind == "float64":
        return lambda value: {"simple_value": float(np.float32(value))}
    if kind == "string":
        return lambda value: _tensor("text", str(value).encode())
    if kind == "bytes" and display == "image":
        return _image
    raise DTypeError(
        f"TensorBoard holds numbers, text, images and histograms, and {source.name!r} is {spec}; "
        ".parquet, .npz and .safetensors can hold it"
    )


def _tensor(plugin: str, value: Any) -> dict[str, Any]:
    tensor = tensor_util.make_tensor_proto(value)
    return {"tensor": tensor, "metadata": {"plugin_data": {"plugin_name": plugin}}}


def _histogram(value: dict[str, Any]) -> dict[str, Any]:
    edges = value["edges"].astype(np.float64)
    return _tensor("histograms", np.stack([edges[:-1], edges[1:], value["counts"]], axis=1))


def _image(data: bytes) -> dict[str, Any]:
    is_png = data.startswith(b"\x89PNG") and len(data) >= _PNG_SIZE.size
    width, height = _PNG_SIZE.unpack_from(data) if is_png else (0, 0)
    return {"image": {"width": width, "height": height, "encoded_image_string": data}}
