"""W&B's run, on one of ours."""

import dataclasses
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Self

import tensord
from tensord import _pictures, _system
from tensord._dropping import warn_once
from tensord._errors import Error, NotFoundError
from tensord._extras import is_instance
from tensord._media import Image, Table
from tensord._settings import to_text
from tensord._values import Media
from tensord.wandb import _ignored
from tensord.wandb._config import Config, Summary
from tensord.wandb._metrics import Metric, Tally

# The attrs beside the config.
ID = "wandb/id"
LABELS = ("tags", "notes", "group", "job_type")
_SUMMARY = "summary/"


class Run:
    """What `init` returns. With mode="disabled" it has no `run`, and stores nothing."""

    _current: ClassVar["Run | None"] = None

    entity = sweep_id = url = project_url = sweep_url = None
    offline = False
    name: str
    config: Config
    settings: Any
    group: str | None = None
    job_type: str | None = None
    notes: str | None = None
    tags: tuple[str, ...] = ()

    def __init__(
        self, run: tensord.Run | None, project: str, name: str, id: str, folder: str
    ) -> None:
        self._run = run
        self._folder = folder
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._step = 0
        self._metrics: dict[str, Metric] = {}  # as they were defined
        self._applied: dict[str, Metric | None] = {}  # to each key that has been logged
        self._tallies: dict[str, Tally] = {}
        self._latest: dict[str, tuple[int, Any]] = {}  # a step, and the number logged at it
        self._earlier: dict[str, int] = {}  # each key's last step before the resume
        self.project, self.id = project, id
        self.start_time = time.time()
        self.disabled = run is None
        self.resumed = False
        self.starting_step = 0
        self.summary = Summary(store=self._store_summary)
        vars(self).update(name=name, config=Config(store=self._store))

    def _resume(self, info: dict[str, Any], last_step: int | None) -> None:
        """Goes on from an entry of `runs`: from its end, or without the rows past `last_step`."""
        assert self._run
        if last_step is not None:
            self._run._resume(last_step + 1)
            with suppress(Error):
                info = self._run.info
        for key, value in info["attrs"].items():
            if key in LABELS:
                vars(self)[key] = tuple(value) if isinstance(value, list) else value
            elif key not in (ID, "status") and not key.startswith(_SUMMARY):
                self.config._items[key] = value
        for key, metric in info["metrics"].items():
            if metric["step"] is not None and not key.startswith(_system.PREFIX):
                self._earlier[key] = metric["step"]
                self._latest[key] = metric["step"], metric["last"]
                self.summary._items[key] = metric["last"]
        for key, value in info["attrs"].items():
            if key.startswith(_SUMMARY):
                self.summary._items[key.removeprefix(_SUMMARY)] = value
        if last_step is None:
            last_step = max(self._earlier.values(), default=-1)
            self._run._resume(last_step + 1, rewind=False)
        self._step = self.starting_step = last_step + 1
        self.resumed = True

    @property
    def step(self) -> int:
        """Where the next `log` goes."""
        return self._step

    @property
    def path(self) -> str:
        """`PROJECT/ID`."""
        return f"{self.project}/{self.id}"

    @property
    def dir(self) -> str:
        """A directory for the script's own files."""
        os.makedirs(self._folder, exist_ok=True)
        return self._folder

    def get_url(self) -> None:
        """None, since the run is on no website."""
        return None

    def project_name(self) -> str:
        """The run's `project`."""
        return self.project

    def log(
        self, data: Any, step: int | None = None, commit: bool | None = None, sync: Any = None
    ) -> None:
        """The counter moves on after a call with no `step`, or with `commit=True`."""
        if not isinstance(data, Mapping):
            raise TypeError(f"wandb.log takes a dict, got an object of type {type(data).__name__}")
        values = dict(_flatten(data, ""))
        with self._lock:
            at = self._step if step is None else int(step)
            self._step = max(self._step, at + bool(step is None if commit is None else commit))
            if at < self.starting_step:
                values = self._not_yet_logged(values, at)
            self._write(values, at)

    def _not_yet_logged(self, values: dict[str, Any], step: int) -> dict[str, Any]:
        fresh = {key: each for key, each in values.items() if self._earlier.get(key, -1) < step}
        if len(fresh) < len(values):
            warn_once(
                "the steps that this run logged before it was resumed are not logged again; "
                'to replace them, use wandb.init(resume_from="ID?_step=N")'
            )
        return fresh

    def _write(self, values: dict[str, Any], step: int) -> None:
        for key, value in values.items():
            self._note(key, value, step)
        for key in list(values) if self._metrics else ():
            self._add_axis(key, values, step)
        if self._run and values:
            self._run.log(values, step)
        for key in values.keys() - self._applied.keys():
            self._apply(key)

    def _note(self, key: str, value: Any, step: int) -> None:
        if isinstance(value, int | float):
            self._latest[key] = step, value
            if (metric := self._metric(key)) and metric.summary:
                tally = self._tallies.get(key) or self._start_tally(key)
                with suppress(OverflowError):
                    tally.add(value)
                value = tally.pick(metric.summaries) or value
        if isinstance(value, int | float | str | dict):
            self.summary._items[key] = value

    def _start_tally(self, key: str) -> Tally:
        tally = self._tallies[key] = Tally()
        if self._run and (key in self._earlier or key in self._applied):
            with suppress(Error, TypeError):
                for value in self._run._writer.values(f"{self._run.name}/{key}")["value"].tolist():
                    tally.add(value)
        return tally

    def _add_axis(self, key: str, values: dict[str, Any], step: int) -> None:
        """A point needs its x at the same step, so the newest is logged again."""
        metric = self._metric(key)
        if metric and metric.step_metric in self._latest and metric.step_sync is not False:
            logged_at, x = self._latest[metric.step_metric]
            if logged_at != step:
                values[metric.step_metric] = x
                self._latest[metric.step_metric] = step, x

    def define_metric(
        self,
        name: str,
        step_metric: str | Metric | None = None,
        step_sync: bool | None = None,
        hidden: bool | None = None,
        summary: str | None = None,
        goal: str | None = None,
        overwrite: bool | None = None,
    ) -> Metric:
        """Sets the attrs `x`, `hidden` and `summary` of the metrics that `name` covers."""
        x = step_metric.name if isinstance(step_metric, Metric) else step_metric
        metric = Metric(name, x, step_sync, hidden, summary)
        with self._lock:
            if not overwrite and name in self._metrics:
                given = {key: each for key, each in vars(metric).items() if each is not None}
                metric = dataclasses.replace(self._metrics[name], **given)
            self._metrics[name] = metric
            for key in filter(metric.covers, [*self._applied]):
                self._apply(key)
        return metric

    def _metric(self, key: str) -> Metric | None:
        if key in self._applied:
            return self._applied[key]
        return self._closest(key)

    def _closest(self, key: str) -> Metric | None:
        covering = (metric for metric in self._metrics.values() if metric.covers(key))
        return self._metrics.get(key) or max(covering, key=lambda m: len(m.name), default=None)

    def _apply(self, key: str) -> None:
        metric = self._applied[key] = self._closest(key)
        if metric and (run := self._run):

            def store() -> None:
                with suppress(NotFoundError):  # its first row was refused, and that was told
                    run._writer.set_attrs(f"{run.name}/{key}", metric.attrs(key))

            run._attempt(store)

    def _store(self, attrs: dict[str, Any]) -> None:
        if self._run and attrs:
            self._run.set_attrs(attrs)

    def _store_summary(self, changes: dict[str, Any]) -> None:
        """In attrs, since a row would be a point on the key's curve. Media need rows."""
        values = dict(_flatten(changes, ""))
        media = {key: each for key, each in values.items() if _is_media(each)}
        removed = {key: None for key, each in changes.items() if each is None}
        plain = {key: each for key, each in values.items() if key not in media} | removed
        self._store({f"{_SUMMARY}{key}": each for key, each in plain.items()})
        self.log(media, commit=False)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "config":
            self.config.update(value)
            return
        if name == "name":
            warn_once("a run keeps the name that wandb.init gave it")
        elif name in LABELS:
            if name == "tags":
                value = tuple(value.split(",") if isinstance(value, str) else value or ())
            self._store({} if name in self.config else {name: value or None})
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> Any:
        return _ignored.lookup("wandb.Run", name, _ignored.OF_A_RUN)

    def finish(self, exit_code: int | None = None, quiet: bool | None = None) -> None:
        """Ends the run: as failed, with an `exit_code` other than 0."""
        self._close(f"exit code {exit_code}" if exit_code else None)

    def _close(self, error: BaseException | str | None) -> None:
        if Run._current is self:
            Run._current = None
        if self._run:
            self._run.close(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(error)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
        vars(self.config)["_store"] = self._store
        vars(self.summary)["_store"] = self._store_summary

    def __repr__(self) -> str:
        return f"<tensord.wandb.Run {self.project}/{self.name}>"


def _is_media(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list | tuple) and value else value, Media)


def _flatten(data: Mapping[Any, Any], prefix: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    for name, value in data.items():
        key = prefix + (name if type(name) is str else to_text(name))
        if type(value) is float:
            yield key, value
        elif isinstance(value, Mapping) and depth < 32:
            yield from _flatten(value, f"{key}/", depth + 1)
        elif not _is_nothing(value):
            yield key, _loggable(value)


def _is_nothing(value: Any) -> bool:
    """An empty list, of images say, would make its key a metric of numbers."""
    if isinstance(value, list | tuple):
        return all(isinstance(item, _ignored.Ignored) for item in value)
    return value is None or isinstance(value, _ignored.Ignored)


def _loggable(value: Any) -> Any:
    """W&B reads an array of one number as that number, and takes bare figures and frames."""
    shape = getattr(value, "shape", None)
    if is_instance(value, "pandas", "DataFrame"):
        return Table(dataframe=value)
    if isinstance(shape, tuple) and all(size == 1 for size in shape):
        with suppress(AttributeError, RuntimeError):
            return value.item()
    return Image(value) if _pictures.figure_of(value) is not None else value
