"""A SummaryWriter's life: its run, its folder, its sub-runs, and the way in for every value."""

import itertools
import os
import socket
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

from tensord import _dropping, _older, _settings
from tensord._client import Client, for_tracker
from tensord._run import Run
from tensord._tags import SCALAR, Tags
from tensord._values import Defined

_Path = str | os.PathLike[str]


class _Folder(str):
    """A `log_dir` that was given as a path, which PyTorch's writer would have left as one."""

    __slots__ = ()

    def __truediv__(self, name: _Path) -> Path:
        return Path(str(self), name)


class WriterBase:
    def __init__(
        self,
        log_dir: _Path | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
        *,
        client: Client | None = None,
        on_error: Literal["raise", "warn"] = "warn",
        system: bool = False,
        logdir: _Path | None = None,
        write_to_disk: bool = True,
        comet_config: Any = None,
    ) -> None:
        given = log_dir or logdir
        stamp = time.strftime("%b%d_%H-%M-%S")
        name = os.fspath(given) if given else f"runs/{stamp}_{socket.gethostname()}{comment}"
        run = None
        if write_to_disk:
            client, policy = for_tracker(client, on_error)
            run = client.run(name, on_error=policy, resume_step=to_step(purge_step), system=system)
            if "://" not in name:
                with suppress(OSError, ValueError):  # nothing of ours goes there
                    os.makedirs(name, exist_ok=True)
        self._start(run, _Folder(name) if isinstance(given, os.PathLike) else name)
        self.max_queue = max_queue
        self.flush_secs = flush_secs
        self.filename_suffix = filename_suffix
        if run:
            self._hold(run)

    @classmethod
    def _on(cls, run: Run) -> Self:
        """A writer for a run that something else opens, holds and closes."""
        writer = cls(run.name, write_to_disk=False)
        writer._start(run, run.name)
        return writer

    def _start(self, run: Run | None, log_dir: str) -> None:
        self.log_dir = self.logdir = log_dir
        self.purge_step = None  # as in PyTorch, once it has been used
        self.file_writer = FileWriter(self)
        self.all_writers = {log_dir: self.file_writer}
        self._run = run
        self._tags = Tags(run) if run else None
        self._scalar_keys: dict[Any, str] = {}
        self._sub_runs: dict[str, str] = {}  # by their settings
        self._holder: int | None = None
        self._finalizer: Any = None
        self._closed = False

    def _hold(self, run: Run) -> None:
        self._holder, self._closed = os.getpid(), False
        run._hold(attr=False)
        self._finalizer = weakref.finalize(self, _flush_if_forgotten, run)
        self._finalizer.atexit = False

    @cached_property
    def default_bins(self) -> list[float]:
        """TensorFlow's edges, for those who ask for them by `bins=writer.default_bins`."""
        steps = itertools.accumulate(itertools.repeat(1.1), float.__mul__, initial=1e-12)
        edges = list(itertools.takewhile(lambda edge: edge < 1e20, steps))
        return [*(-edge for edge in reversed(edges)), 0, *edges]

    def get_logdir(self) -> str:
        """The writer's `log_dir`."""
        return self.log_dir

    def _get_file_writer(self) -> "FileWriter":
        return self.file_writer

    def _key(self, tag: Any, spec: dict[str, Any], display: str | None = None) -> str:
        if not self._run or not self._tags:
            return ""
        if self._closed and self._holder == os.getpid():
            self._hold(self._run)
        return self._tags.key(tag, spec, display)

    def _scalar_key(self, tag: Any) -> str:
        if not (key := self._scalar_keys.get(tag)):
            key = self._scalar_keys[tag] = self._key(tag, SCALAR)
        return key

    def _log(self, values: Mapping[str, Any], step: Any, walltime: float | None) -> None:
        if self._run:
            self._run.log(values, to_step(step), time=walltime)

    def _add(self, tag: Any, value: Defined, step: Any, walltime: float | None) -> None:
        definition = value.definition
        key = self._key(tag, definition["spec"], definition["attrs"]["display"])
        self._log({key: value}, step, walltime)

    def _add_trial(
        self, settings: Any, scores: dict[Any, Any], name: str | None, step: Any
    ) -> None:
        if not (run := self._run) or not self._tags:
            return
        attrs, held = _settings.to_attrs(settings), self._tags.attrs
        if not name and not any(
            _settings.differ(held.get(key, new), new) for key, new in attrs.items()
        ):
            held.update({key: value for key, value in attrs.items() if value is not None})
            run.set_attrs(attrs)
            self._log({self._scalar_key(tag): each for tag, each in scores.items()}, step, None)
            return

        def add() -> None:
            sub_run = run._beside(f"{run.name}/{name}" if name else self._sub_run(run, attrs))
            sub_run.set_attrs(attrs)
            sub_run.log(scores, to_step(step))

        run._attempt(add)

    def _sub_run(self, run: Run, attrs: dict[str, Any]) -> str:
        settings = repr(sorted(attrs.items()))
        if settings not in self._sub_runs:
            names = (f"{run.name}/hparams-{n}" for n in itertools.count(len(self._sub_runs) + 2))
            free = (name for name in names if _older.create_run(run._writer, name, racing=True))
            self._sub_runs[settings] = next(free)
        return self._sub_runs[settings]

    def flush(self) -> None:
        """Waits until the daemon has all that was logged."""
        if self._run:
            self._run.flush()

    def close(self) -> None:
        """Flushes, finishes the run and disconnects. The writer may be used again."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._closed = True
        self._scalar_keys.clear()  # so that the next scalar holds the run again
        if self._finalizer:
            self._finalizer.detach()
        if self._run:
            self._run.close(error)

    def __getstate__(self) -> dict[str, Any]:
        left_out = ("file_writer", "all_writers", "_finalizer")
        return {name: each for name, each in vars(self).items() if name not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _holder=None, _finalizer=None, file_writer=FileWriter(self))
        self.all_writers = {self.log_dir: self.file_writer}


class FileWriter:
    """For libraries that hand TensorBoard's own messages to `writer.file_writer`."""

    def __init__(self, writer: WriterBase) -> None:
        self._writer = weakref.proxy(writer)

    def get_logdir(self) -> str:
        return str(self._writer.log_dir)

    def add_summary(
        self, summary: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        event = Event()
        event.summary.ParseFromString(summary.SerializeToString())
        self.add_event(event, global_step, walltime)

    def add_event(self, event: Any, step: Any = None, walltime: float | None = None) -> None:
        from tensord._files.summaries import Reader

        reader = Reader()
        values = [(tag, value) for each in event.summary.value for tag, value in reader.read(each)]
        if reader.hparams:
            self._writer._add_trial(reader.hparams, {}, None, None)
        for tag, value in values:
            when = walltime or event.wall_time or None
            self._writer._add_any(tag, value, event.step if step is None else step, when)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


def to_step(step: Any) -> int | None:
    return None if step is None else int(step)


def _flush_if_forgotten(run: Run) -> None:
    """It stays held, since how the process ends still counts."""
    try:
        if not run._writer._closed:
            run.flush()
    except Exception as error:
        _dropping.warn(f"run {run.name!r} was not flushed: {error}", 1)
