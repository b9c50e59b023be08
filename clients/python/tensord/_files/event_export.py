"""Writes runs as TensorBoard's event files."""

import json
import struct
from collections.abc import Callable, Container
from pathlib import Path
from time import time as now
from typing import IO, Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.audio.plugin_data_pb2 import AudioPluginData
from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData

from tensord import _displays
from tensord._dropping import warn
from tensord._errors import DTypeError, ExistsError, InvalidError
from tensord._files import columns, event_notes, manifest, projector, records, summaries
from tensord._files.options import Options
from tensord._files.output import contained
from tensord._files.source import Selection, Source
from tensord._media import Audio
from tensord._pages import split_rows
from tensord._ragged_value import Ragged, to_dense

MARK = "tfevents"
_LOG_PREFIX = f"events.out.{MARK}."
_FILE_NAME = f"{_LOG_PREFIX}0.tensord"
_VERSION = "brain.Event:2"
_PNG_SIZE = struct.Struct(">16xII")
_WAV = AudioPluginData(encoding="WAV").SerializeToString()
_CODES = {name: code for code, name in summaries.DTYPES.items()}

# The fields of the summary that shows a value, if one can, and whether it gives the value back.
_Shown = tuple[dict[str, Any] | None, bool]


def writes_folder(path: Path, is_folder: bool) -> bool:
    """Whether an export to `path` is a directory. A lone file may not join a run's log."""
    if is_folder or MARK not in path.name:
        return True
    if logs := sorted(f.name for f in path.parent.glob(f"{_LOG_PREFIX}*") if f.name != path.name):
        raise ExistsError(
            f"TensorBoard would add its rows to those of {logs[0]} beside it; "
            "export to a new directory"
        )
    return False


def write(path: Path, selection: Selection, options: Options) -> None:
    sources: list[Source] = selection
    metrics: dict[str, list[Source]] = {run: [] for run in selection.bare}
    if metrics and sources and not path.is_dir():
        warn(f"left out the runs {selection.bare[:10]}, as an event file holds one", 1)
        metrics.clear()
    tables = [each for each in sources if each.is_metric and _display(each) == "table"]
    if 0 < len(tables) < len(sources):
        names = ", ".join(source.name for source in tables)
        warn(f"left out {names}, as only .parquet, .npz and .safetensors hold tables", 1)
        sources = [source for source in sources if source not in tables]
    for source in sources:
        _shower_for(source)
        metrics.setdefault(source.run, []).append(source)
    runs = {run: Selection(own, {run: selection.runs.get(run, {})}) for run, own in metrics.items()}
    if not path.is_dir():
        if len(runs) > 1:
            raise InvalidError(f"an event file holds one run, not {len(runs)}; name a directory/")
        _write_run(path, next(iter(runs.values())), None)
        return
    folders = {path / contained(run) if len(runs) > 1 else path: run for run in runs}
    for folder, run in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        _write_run(folder / _FILE_NAME, runs[run], folders)


def _write_run(path: Path, sources: Selection, folders: Container[Path] | None) -> None:
    """`folders` are those of all the runs, and None for a lone file."""
    created = min((source.info["created"] for source in sources), default=now())
    with path.open("wb") as file:
        file.write(records.framed(Event(wall_time=created, file_version=_VERSION)))
        _note(file, manifest.dump(sources), created)
        for source in sources:
            apart = _workers_overlap(source)
            for page in source.pages(columns.TEXT_PAGE_BYTES):
                with np.errstate(over="ignore"):
                    copies = _write_page(
                        file, source, page, apart, path.parent if folders else None
                    )
                for worker, events in copies.items():
                    _write_copies(events, worker, file, path.parent, folders)
                if source.has_priorities:
                    highest, held = source.info["highest_priority"], source.priorities(page)
                    _note(file, event_notes.dump_priorities(source.key, highest, held), created)


def _workers_overlap(source: Source) -> bool:
    """TensorBoard takes a step that does not rise for a restart, and drops the points before it."""
    workers: set[int] = set()
    rises, last = True, np.empty(0, np.int64)
    for page in source.stamps():
        steps = np.append(last, page["step"])
        rises, last = rises and bool((steps[1:] > steps[:-1]).all()), steps[-1:]
        workers.update(np.unique(page["worker"])[:2].tolist())
    return len(workers) > 1 and not rises


def _write_page(
    file: IO[bytes], source: Source, page: dict[str, Any], apart: bool, folder: Path | None
) -> dict[int, list[Any]]:
    """Returns the events that are to be shown elsewhere, for each worker."""
    show = _shower_for(source)
    copies: dict[int, list[Any]] = {}
    stamps = (page[name].tolist() for name in ("step", "time", "worker"))
    for step, time, worker, value in zip(*stamps, split_rows(page["value"]), strict=True):
        (fields, is_whole), shown_by = show(value), worker if apart else 0
        if show is _embedding and folder:
            tag = f"{source.key}/worker-{worker}" if shown_by else source.key
            projector.write(folder, tag, step, value)
        if shown_by or not is_whole:
            _note(file, event_notes.dump_row(source.key, worker, value), time, step)
        if fields is None:
            continue
        exact = [float(value)] if show is _scalar else []
        if shown_by or not is_whole:
            fields["node_name"] = event_notes.COPY
        elif worker or (exact and fields["simple_value"] != exact[0]):
            fields["node_name"] = json.dumps([worker, *exact])
        event = Event(step=step, wall_time=time, summary={"value": [{"tag": source.key, **fields}]})
        if shown_by:
            copies.setdefault(worker, []).append(event)
        else:
            file.write(records.framed(event))
    return copies


def _write_copies(
    events: list[Any], worker: int, file: IO[bytes], within: Path, folders: Container[Path] | None
) -> None:
    """In a directory a worker is a run of its own, so that its curve joins the same chart."""
    name = f"worker-{worker}"
    if folders is None:
        for event in events:
            event.summary.value[0].tag += f"/{name}"
        file.writelines(map(records.framed, events))
        return
    while within / name in folders:
        name += "_"
    (within / name).mkdir(exist_ok=True)
    with (within / name / _FILE_NAME).open("ab") as own:
        if not own.tell():
            own.write(records.framed(Event(wall_time=events[0].wall_time, file_version=_VERSION)))
        own.writelines(map(records.framed, events))


def _note(file: IO[bytes], message: str, time: float, step: int = 0) -> None:
    file.write(records.framed(Event(step=step, wall_time=time, log_message={"message": message})))


def _display(source: Source) -> Any:
    return source.info["attrs"].get("display")


def _shower_for(source: Source) -> Callable[[Any], _Shown]:
    if not source.is_metric:
        raise DTypeError(f"TensorBoard holds only metrics, and {source.name!r} is not one")
    spec, display = source.spec["record"]["value"], _display(source)
    kind = spec["dtype"] if spec.get("shape") == [] else None
    if kind == "float64":
        return _scalar
    if kind == "string":
        return _text
    if kind == "bytes" and display == "image":
        return _image
    if display == "tensor" and "dtype" in spec:
        return _tensor
    for name, members, show in _RECORDS:
        if display == name and spec.get("record", {}).keys() == set(members):
            return show
    raise DTypeError(
        f"TensorBoard holds what SummaryWriter stores, and {source.name!r} is {spec}; "
        ".parquet, .npz and .safetensors can hold it"
    )


def _fields(plugin: str, array: Any, content: bytes = b"") -> dict[str, Any]:
    tensor: dict[str, Any] = {"tensor_shape": {"dim": [{"size": size} for size in array.shape]}}
    if array.dtype.kind == "O":
        tensor |= {"dtype": _CODES["bytes"], "string_val": array.ravel().tolist()}
    else:
        tensor |= {"dtype": _CODES[array.dtype.name], "tensor_content": array.tobytes()}
    described = {"plugin_name": plugin, "content": content}
    return {"tensor": tensor, "metadata": {"plugin_data": described}}


def _scalar(value: Any) -> _Shown:
    return {"simple_value": float(np.float32(value))}, True


def _text(value: str) -> _Shown:
    return _fields("text", np.array(value.encode(), object)), True


def _image(data: bytes) -> _Shown:
    is_png = data.startswith(b"\x89PNG") and len(data) >= _PNG_SIZE.size
    width, height = _PNG_SIZE.unpack_from(data) if is_png else (0, 0)
    return {"image": {"width": width, "height": height, "encoded_image_string": data}}, True


def _images(value: dict[str, Any]) -> _Shown:
    """Of videos, TensorBoard plays only GIFs."""
    files = zip(value["data"], value["type"], strict=False)
    images = [data for data, kind in files if not kind.startswith("video/")]
    # The first two are a width and a height, which TensorBoard does not need.
    return _fields("images", np.array([b"0", b"0", *images], object)) if images else None, False


def _audio(value: dict[str, Any]) -> _Shown:
    sounds = zip(value["data"], value["caption"], strict=False)
    pairs = np.array([[data, caption.encode()] for data, caption in sounds], object).reshape(-1, 2)
    types = [Audio(data)._type for data in value["data"]]
    is_whole = types == list(value["type"]) and len(types) == len(value["caption"])
    return _fields("audio", pairs, _WAV), is_whole


def _histogram(value: dict[str, Any]) -> _Shown:
    counts, edges = value["counts"], value["edges"].astype(np.float64)
    if not len(counts) or len(edges) != len(counts) + 1:
        return None, False
    return _fields("histograms", np.stack([edges[:-1], edges[1:], counts], axis=1)), True


def _pr_curve(value: dict[str, Any]) -> _Shown:
    curve = np.stack([value[name] for name in _displays.PR_CURVE]).astype(np.float64)
    content = PrCurvePluginData(num_thresholds=curve.shape[1]).SerializeToString()
    return _fields("pr_curves", curve, content), bool(curve.size)


def _tensor(value: Any) -> _Shown:
    array = to_dense(value) if isinstance(value, Ragged) else np.asarray(value)
    if array is None or array.dtype.name not in _CODES:
        return None, False
    return _fields("tensor", array), array.ndim > 0


def _embedding(value: dict[str, Any]) -> _Shown:
    return None, False


_FILES = ("data", "type", "caption")
_RECORDS = (
    ("histogram", ("counts", "edges"), _histogram),
    ("images", _FILES, _images),
    ("video", _FILES, _images),
    ("audio", _FILES, _audio),
    ("pr_curve", _displays.PR_CURVE, _pr_curve),
    ("embedding", ("vectors", "header", "metadata", "images"), _embedding),
)
