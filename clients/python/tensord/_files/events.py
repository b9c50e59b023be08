"""TensorBoard's event files, and directories of them."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import SessionLog

from tensord import _tags
from tensord._errors import InvalidError
from tensord._files import columns, event_notes, manifest, projector, records, summaries
from tensord._files.event_export import MARK, write, writes_folder
from tensord._files.options import Options
from tensord._files.output import DRAFT_PREFIX
from tensord._files.sink import Sink

__all__ = ["read", "write", "writes_folder"]

_START = SessionLog(status=SessionLog.START).SerializeToString()
_PLAIN = {float: {"spec": _tags.SCALAR, "attrs": {}}, str: {"spec": _tags.TEXT, "attrs": {}}}
_ABANDONED = "rows that a later purge_step abandoned"
_GRAPHS = ("graph_def", "meta_graph_def", "tagged_run_metadata")


def read(path: Path, sink: Sink, options: Options) -> None:
    folders = dict(_find(path, sink))
    if not folders:
        raise InvalidError(f"expected a log directory, but no file in it is named *{MARK}*")
    sizes = {each: each.stat().st_size for paths in folders.values() for each in paths}
    sink.progress.start(sum(sizes.values()))
    skipped: Counter[str] = Counter()
    # By buffer name, since the run a with the tag b/c has that of the run a/b with the tag c.
    owners: dict[str, Any] = {}
    every_file: list[_File] = []
    for within, paths in folders.items():
        name = os.fsencode("/".join(within)).decode(errors="replace")
        run = f"{sink.base}/{_tags.without_controls(name)}" if within else sink.base
        files = [_File(each, sizes[each], run, not within, owners) for each in paths]
        every_file += files
        first = math.inf
        for file in reversed(files):
            first = file.find_purges(first)
        for file in files:
            with manifest.trusting():
                file.read(sink, skipped)
        if path.is_dir() and not any(file.recorded for file in files):
            _read_embeddings(files[-1], sink, skipped)
    for what, count in skipped.items():
        sink.note(f"skipped {what}: {count:,}")
    if not sink.made:
        for file in every_file:
            if file.offset:
                sink.run_attrs(file.run, {})


def _read_embeddings(file: "_File", sink: Sink, skipped: Counter[str]) -> None:
    folder, seen = file.path.parent, set()
    for info in projector.listed(folder, skipped):
        if info.tensor_name not in seen and (row := projector.read(folder, info, skipped)):
            seen.add(info.tensor_name)
            file.add(*row)
            file.send(sink)


def _find(path: Path, sink: Sink) -> Iterator[tuple[tuple[str, ...], list[Path]]]:
    """Each directory that has event files, once. Links come last, so that it keeps its own name."""
    if not path.is_dir():
        yield (), [path]
        return

    def unreadable(error: OSError) -> None:
        sink.note(f"skipped {error.filename!r}: {error.strerror}")

    tops, root = [path], path.resolve()
    seen = set(root.parents)
    for top in tops:
        for name, inner, names in os.walk(top, onerror=unreadable):
            folder = Path(name)
            if (real := folder.resolve()) in seen:
                sink.note(f"skipped {name!r}, which is a link to {str(real)!r} again")
                inner.clear()
                continue
            seen.add(real)
            # A draft is of an export that is under way, or was killed.
            inner[:] = sorted(each for each in inner if not each.startswith(DRAFT_PREFIX))
            tops += [folder / each for each in inner if (folder / each).is_symlink()]
            files = []
            for file in (folder / each for each in sorted(names)):
                if not os.path.exists(file):
                    sink.note(f"skipped {str(file)!r}, which is a link to nothing")
                elif _is_log(file):
                    files.append(file)
            if files:
                yield folder.relative_to(path).parts, files


def _is_log(file: Path) -> bool:
    is_beside_one = file.suffix == ".profile-empty" or file.name.startswith("._")
    return MARK in file.name and not is_beside_one and file.is_file()


class _File:
    """`recorded` has the manifest's entry for each key, if an export wrote the file."""

    def __init__(
        self, path: Path, size: int, run: str, alone: bool, owners: dict[str, Any]
    ) -> None:
        self.path, self.run, self.offset = path, run, 0
        self.recorded: dict[str, manifest.Entry] = {}
        self._size, self._alone, self._owners = size, alone, owners
        self._reader = summaries.Reader()
        # Up to each offset, the step from which rows are abandoned later on. The nearest is last.
        self._purges: list[tuple[float, float]] = []
        self._keys: dict[tuple[str, Any], str] = {}
        self._definitions: dict[str, dict[str, Any]] = {}
        self._rows: dict[str, list[tuple[int, float, int, Any]]] = {}
        self._priorities: dict[tuple[str, float], list[Any]] = {}

    def find_purges(self, first: float) -> float:
        """Takes the first step that the later files abandon, and gives it with this one's too."""
        starts = [
            (end, event.step)
            for event, end in records.read(self.path, self._size, holding=_START)
            if event.session_log.status == SessionLog.START
        ]
        self._purges = [(math.inf, first)]
        for end, step in reversed(starts):
            self._purges.append((end, first := min(first, step)))
        return first

    def read(self, sink: Sink, skipped: Counter[str]) -> None:
        self._reader.skipped = skipped
        sent, (until, abandoned) = 0, self._purges.pop()
        for event, end in records.read(self.path, self._size):
            if end > until:
                until, abandoned = self._purges.pop()
            if (what := event.WhichOneof("what")) == "summary":
                self._read_summaries(event, abandoned)
            elif what == "log_message":
                self._read_note(event, abandoned, sink)
            elif what in _GRAPHS:
                skipped["graphs"] += 1
            self.offset = end
            if end - sent > 2 * columns.TEXT_PAGE_BYTES:
                self.send(sink)
                sink.progress.advance(end - sent)
                sent = end
        self.send(sink)
        sink.progress.advance(self.offset - sent)
        while self._priorities:
            (key, highest), pages = self._priorities.popitem()
            if rows := sink.made.get(f"{self.run}/{key}"):
                sink.priorities(f"{self.run}/{key}", [np.concatenate(pages)[:rows]], highest)
        if self._reader.hparams:
            sink.run_attrs(self.run, self._reader.hparams)

    def _read_summaries(self, event: Any, abandoned: float) -> None:
        step, time = event.step, event.wall_time
        for summary in event.summary.value:
            note = summary.node_name
            # A worker's directory has only copies, which count if it is imported alone.
            if note == event_notes.COPY and (self.recorded or not self._alone):
                continue
            values = self._reader.read(summary)
            if step >= abandoned:
                self._reader.skipped.update([_ABANDONED] * len(values))
            elif not self.recorded:
                for tag, value in values:
                    self.add(tag, step, time, value)
            else:
                worker, *exact = json.loads(note) if note else [0]
                for value in exact or [value for _, value in values]:
                    self.add(summary.tag, step, time, value, worker)

    def _read_note(self, event: Any, abandoned: float, sink: Sink) -> None:
        message = event.log_message.message
        if manifest.is_one(message):
            described = manifest.Manifest(message)
            [(run, attrs)] = described.runs.items()
            self.recorded = {manifest.run_and_key(each)[1]: each for each in described.buffers}
            self.run = sink.run_for(run, self._alone)
            sink.run_attrs(self.run, attrs)
        elif message.startswith(event_notes.PRIORITIES):
            key, highest, page = event_notes.load_priorities(message)
            self._priorities.setdefault((key, highest), []).append(page)
        elif message.startswith(event_notes.ROW):
            key, worker, value = event_notes.load_row(message)
            if key not in self._definitions:
                self._define(key, {"spec": self._recorded_spec(key), "attrs": {}})
            if event.step >= abandoned:
                self._reader.skipped[_ABANDONED] += 1
            else:
                self._rows.setdefault(key, []).append((event.step, event.wall_time, worker, value))

    def add(self, tag: str, step: int, time: float, value: Any, worker: int = 0) -> None:
        kind: Any = type(value)
        if (definition := _PLAIN.get(kind)) is None:
            value, definition = value
            kind = repr(definition)
        if (key := self._keys.get((tag, kind))) is None:
            key = self._keys[tag, kind] = self._key(tag, definition)
            self._define(key, definition)
        self._rows.setdefault(key, []).append((step, time, worker, value))

    def _key(self, tag: str, definition: dict[str, Any]) -> str:
        if tag in self.recorded:
            return tag
        owner = self.run, tag, definition
        keys = _tags.keys_for(self.run, tag, definition["spec"], definition["attrs"].get("display"))
        return next(k for k in keys if self._owners.setdefault(f"{self.run}/{k}", owner) == owner)

    def _recorded_spec(self, key: str) -> Any:
        return self.recorded[key]["spec"]["record"]["value"]

    def _define(self, key: str, definition: dict[str, Any]) -> None:
        if entry := self.recorded.get(key):
            options, spec = manifest.options_of(entry), self._recorded_spec(key)
            # An earlier export has a row of several images only as single ones.
            if definition["attrs"].get("display") == "image":
                spec, options["attrs"]["display"] = definition["spec"], "image"
            definition = {"spec": spec, **options}
        self._definitions[key] = definition

    def send(self, sink: Sink) -> None:
        gathered, self._rows = self._rows, {}
        for key, rows in gathered.items():
            options = dict(self._definitions[key])
            steps, times, workers, values = zip(*rows, strict=True)
            page = {"step": np.array(steps), "time": np.array(times), "worker": np.array(workers)}
            page["value"] = columns.stack(values, options.pop("spec"))
            sink.metric(self.run, key, page, **options)
