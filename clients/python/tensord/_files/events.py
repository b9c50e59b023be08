"""TensorBoard's event files, and directories of them."""

import base64
import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c
from tensorboard.summary.writer.record_writer import RecordWriter

from tensord._dropping import warn
from tensord._errors import ExistsError, InvalidError
from tensord._files import columns, manifest, summaries
from tensord._files.options import Options
from tensord._files.output import DRAFT_PREFIX, contained
from tensord._files.sink import Sink
from tensord._files.source import Source

_MARK = "tfevents"
_LOG_PREFIX = f"events.out.{_MARK}."
_FILE_NAME = f"{_LOG_PREFIX}0.tensord"
_PRIORITIES = "tensord priorities "
_HEADER = struct.Struct("<QI")
_FRAMING = _HEADER.size + 4


def read(path: Path, sink: Sink, options: Options) -> None:
    files = [path]
    if path.is_dir():
        found = (f for f in path.rglob(f"*{_MARK}*") if not _is_draft(f.relative_to(path)))
        files = sorted(f for f in found if f.is_file() and f.suffix != ".profile-empty")
        if not files:
            raise InvalidError(f"expected a log directory, but no file in it is named *{_MARK}*")
    sink.progress.start(sum(file.stat().st_size for file in files))
    for file in files:
        within = file.parent.relative_to(path).parts if file != path else ()
        _read_file(file, "/".join((sink.base, *within)), not within, sink)


def _is_draft(file: Path) -> bool:
    """Of an export that is under way, or was killed."""
    return any(part.startswith(DRAFT_PREFIX) for part in file.parts)


def _read_file(file: Path, run: str, alone: bool, sink: Sink) -> None:
    reader, options, waiting = summaries.Reader(), {}, 0
    priorities: dict[tuple[str, float], list[Any]] = {}
    for event, size in _events(file):
        if manifest.is_one(event.log_message.message):
            described = manifest.Manifest(event.log_message.message)
            with manifest.trusting():
                [(recorded, attrs)] = described.runs.items()
                options = {
                    manifest.run_and_key(entry)[1]: manifest.options_of(entry)
                    for entry in described.buffers
                }
            sink.run_attrs(run := sink.run_for(recorded, alone), attrs)
            reader.is_ours = True
        elif event.log_message.message.startswith(_PRIORITIES):
            with manifest.trusting():
                key, highest, data = json.loads(event.log_message.message[len(_PRIORITIES) :])
                page = np.frombuffer(base64.b64decode(data), np.float64)
                priorities.setdefault((key, highest), []).append(page)
        reader.add(event)
        sink.progress.advance(size)
        if (waiting := waiting + size) > 2 * columns.TEXT_PAGE_BYTES:
            _send(reader, run, options, sink)
            waiting = 0
    _send(reader, run, options, sink)
    for (key, highest), pages in priorities.items():
        if f"{run}/{key}" in sink.made:
            sink.priorities(f"{run}/{key}", pages, highest)
    if reader.hparams:
        sink.run_attrs(run, reader.hparams)


def _send(reader: summaries.Reader, run: str, options: dict[str, Any], sink: Sink) -> None:
    for key, rows, attrs in reader.take():
        recorded = options.get(key, {})
        sink.metric(run, key, rows, **recorded | {"attrs": recorded.get("attrs", {}) | attrs})


def _events(file: Path) -> Iterator[tuple[Any, int]]:
    size, offset = file.stat().st_size, 0
    for record in RawEventFileLoader(os.path.abspath(file)).Load():
        try:
            event = Event.FromString(record)
        except DecodeError:
            raise InvalidError(f"the record at byte {offset} is not an event") from None
        yield event, len(record) + _FRAMING
        offset += len(record) + _FRAMING
    _check_rest(file, offset, size)


def _check_rest(file: Path, offset: int, size: int) -> None:
    """The loader stops as silently at a damaged record as at an unfinished one."""
    if size - offset < _HEADER.size:
        return
    with file.open("rb") as raw:
        raw.seek(offset)
        header = raw.read(_HEADER.size)
    length, checksum = _HEADER.unpack(header)
    # A crash may leave zeros where the next record was to go.
    if offset and not any(header):
        return
    if checksum != masked_crc32c(header[:8]) or offset + length + _FRAMING <= size:
        raise InvalidError(
            f"{file.name} is damaged, or not an event file: the record at byte {offset} "
            "fails its checksum"
        )


def writes_folder(path: Path, is_folder: bool) -> bool:
    """Whether an export to `path` is a directory. A lone file may not join a run's log."""
    if is_folder or _MARK not in path.name:
        return True
    if logs := sorted(f.name for f in path.parent.glob(f"{_LOG_PREFIX}*") if f.name != path.name):
        raise ExistsError(
            f"TensorBoard would add its rows to those of {logs[0]} beside it; "
            "export to a new directory"
        )
    return False


def write(path: Path, sources: list[Source], options: Options) -> None:
    runs: dict[str, list[Source]] = {}
    left_out = [source for source in sources if summaries.has_no_form(source)]
    if 0 < len(left_out) < len(sources):
        names = ", ".join(source.name for source in left_out)
        warn(f"{names} are left out, as only .parquet, .npz and .safetensors hold them", 1)
        sources = [source for source in sources if not summaries.has_no_form(source)]
    for source in sources:
        summaries.writer_for(source)
        runs.setdefault(source.run, []).append(source)
    if not path.is_dir():
        if len(runs) > 1:
            raise InvalidError(f"an event file holds one run, not {len(runs)}; name a directory/")
        _write_file(path, sources)
        return
    for run, metrics in runs.items():
        folder = path / contained(run) if len(runs) > 1 else path
        folder.mkdir(parents=True, exist_ok=True)
        _write_file(folder / _FILE_NAME, metrics)


def _write_file(path: Path, sources: list[Source]) -> None:
    with path.open("wb") as file:
        records, created = RecordWriter(file), min(source.info["created"] for source in sources)
        for opening in (
            {"file_version": "brain.Event:2"},
            {"log_message": {"message": manifest.dump(sources)}},
        ):
            records.write(Event(wall_time=created, **opening).SerializeToString())
        for source in sources:
            for page in source.pages(columns.TEXT_PAGE_BYTES):
                with np.errstate(over="ignore"):
                    for event in summaries.to_events(source, page):
                        records.write(event.SerializeToString())
                if source.has_priorities:
                    data = base64.b64encode(source.priorities(page).tobytes()).decode()
                    text = json.dumps([source.key, source.info["highest_priority"], data])
                    note = Event(wall_time=created, log_message={"message": _PRIORITIES + text})
                    records.write(note.SerializeToString())
