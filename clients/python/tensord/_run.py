"""A handle on a run of metrics."""

import functools
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tensord import (
    _dropping,
    _exit,
    _frames,
    _holding,
    _launch,
    _native,
    _older,
    _opening,
    _settings,
    _system,
)
from tensord._buffer import Buffer
from tensord._errors import ConnectionError, Error, InvalidError, NotFoundError
from tensord._reprs import ShownRun

if TYPE_CHECKING:
    from tensord._client import Client
    from tensord._methods import Methods


class Run(_native.Logger, ShownRun):
    """The metrics under one name. Each key that is logged is the buffer `NAME/KEY`."""

    _launch: str | None = None
    _held: _holding.Hold | None = None
    _has_own_status = False
    _monitor: _system.Monitor | None = None

    def __init__(
        self,
        client: "Client",
        name: str,
        options: dict[str, Any],
        on_error: str,
        beside: "Run | None" = None,
    ) -> None:
        self._client = client
        self._name = name
        self._options = options
        self._on_error = on_error
        self._media_keys: set[str] = set()
        self._drops: _dropping.Drops | None = beside._drops if beside else None
        self._writer: Methods = beside._writer if beside else client
        patient = on_error != "warn"
        if on_error != "raise" and not beside:
            self._drops = _dropping.Drops(name)
            self._writer = _dropping.Companion(client, self._drops, patient)
            if "partial" not in options:
                is_unknown = patient and not _native.takes_definitions(client)
                is_older = _older.is_first_release(self._writer if is_unknown else client)
                options["partial"] = None if is_older else True
        drop = self._drops.add if self._drops else None
        super().__init__(self._writer, name, options, drop, patient)

    def _beside(self, name: str) -> "Run":
        """Another run, on this one's connection."""
        return Run(self._client, name, self._options, self._on_error, self)

    def _define(self, definitions: dict[str, Any]) -> bool:
        """The extension calls this before it logs media, if the daemon may be outdated."""
        return _older.define_metrics(self._writer, self._name, definitions, self._options)

    def _make_way(self, definitions: dict[str, Any]) -> None:
        """The extension calls this before it logs media, once it has logged an empty list."""
        for key in definitions.keys() - self._media_keys:
            self._media_keys.add(key)
            self._attempt(functools.partial(self._delete_if_empty_lists, key))

    def _delete_if_empty_lists(self, key: str) -> None:
        with suppress(NotFoundError):
            info = self._writer.info(f"{self._name}/{key}")
            if info.get("run") and info["spec"]["record"]["value"].get("shape") == [0]:
                self._writer.delete(info["name"])

    @property
    def client(self) -> "Client":
        """The client that it came from."""
        return self._client

    @property
    def name(self) -> str:
        """Its name in the daemon."""
        return self._name

    @property
    def dropped(self) -> int:
        """How many `log` calls `on_error="warn"` has dropped in this process."""
        return self._drops.count if self._drops else 0

    @property
    def info(self) -> dict[str, Any]:
        """Its entry in `Client.runs`."""
        if not (found := self._client._run_named(self._name)):
            raise NotFoundError(f"there is no run {self._name!r}")
        return found

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy; `set_attrs` changes them."""
        return _settings.AttrsCopy(self.info["attrs"])

    def set_attrs(self, attrs: Any) -> None:
        """Merges in a dict, Namespace, dataclass or config. None removes a key."""
        attrs = _settings.to_attrs(attrs)
        self._has_own_status |= "status" in attrs
        self._attempt(lambda: self._write_attrs(attrs))

    def set_ttl(self, ttl: float | None) -> None:
        """Has it deleted `ttl` seconds after its last write or hold, or with None, never."""
        self._attempt(lambda: self._writer.set_run_ttl(self._name, ttl))

    def _write_attrs(self, attrs: Mapping[str, Any]) -> None:
        """Under "warn", one that is refused takes no other with it, and the largest go last."""
        write = functools.partial(self._writer.set_run, self._name)
        if self._is_refused(lambda: write(attrs)) and len(attrs) > 1:
            for key in sorted(
                attrs, key=lambda key: (attrs[key] is not None, len(repr(attrs[key])))
            ):
                self._is_refused(functools.partial(write, {key: attrs[key]}))

    def _is_refused(self, action: Callable[[], object]) -> bool:
        """Warns of a refusal, if this run does. A lost daemon raises, to spare the next wait."""
        try:
            action()
        except Error as error:
            if not self._drops or isinstance(error, ConnectionError | TimeoutError):
                raise
            self._drops.note(error)
            return True
        return False

    def __getitem__(self, key: str) -> Buffer:
        metric: Buffer = self._client[f"{self._name}/{key}"]
        return metric

    def __iter__(self) -> Iterator[str]:
        """Its metrics' keys."""
        return iter(list(self.info["metrics"]))

    def __contains__(self, key: object) -> bool:
        """Whether it has a metric of that key."""
        try:
            return isinstance(key, str) and key in self.info["metrics"]
        except NotFoundError:
            return False

    def flush(self, *, sync: bool = False) -> None:
        """As `Client.flush`."""
        self._attempt(lambda: self._writer.flush(sync=sync))

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Error as error:
            if not self._drops:
                raise
            self._drops.note(error)

    def to_pandas(self) -> Any:
        """A DataFrame with the columns key, step, time, worker and value."""
        pandas = _frames.import_pandas()
        keys = list(self.info["metrics"])
        metrics = [self._client.values(f"{self._name}/{key}") for key in keys]
        columns = {"key": np.repeat(np.array(keys, object), [len(m["step"]) for m in metrics])}
        for member, dtype in _frames.ROW_DTYPES.items():
            parts = [_frames.as_column(metric[member]) for metric in metrics]
            columns[member] = np.concatenate([np.empty(0, dtype), *parts])
        return pandas.DataFrame(columns)

    def _watch_system(self) -> None:
        self._monitor = _system.Monitor(self)
        self._monitor.start()

    def __enter__(self) -> Self:
        self._hold(attr=True)
        return self

    def _hold(self, *, attr: bool) -> None:
        if self._monitor:
            self._monitor.start()
        if not (self._held and self._held.is_held):
            self._held = _holding.Hold(self, attr and not self._has_own_status)
            self._attempt(self._held.take)

    def _resume(self, step: int, *, rewind: bool = True) -> None:
        self._attempt(lambda: self._write_resume(step, rewind))

    def _write_resume(self, step: int, rewind: bool) -> None:
        worker = self._options["worker"]
        if rewind:
            self._writer.rewind(self._name, step, worker=worker)
        resume = {"step": step, "worker": worker, "time": time.time()}
        with _older.unless_outdated():
            self._writer.set_run(self._name, {}, resumes=[resume])

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(error)

    def close(self, error: BaseException | str | None = None) -> None:
        """Flushes, and ends this process's part in the run: as failed, if there is an `error`."""
        if self._monitor:
            self._monitor.stop()
        hold, self._held, self._has_own_status = self._held, None, False
        try:
            self._finish(hold, error)
        except Error as failure:
            if not _holding.describe(error)[0]:
                raise
            _exit.report(failure)
        finally:
            self._rest()

    def _finish(self, hold: _holding.Hold | None, error: _holding.Ending) -> None:
        try:
            self.flush()
        except BaseException as failure:
            if hold:
                hold.end_quietly(error if _holding.describe(error)[0] else failure)
            raise
        if hold:
            self._attempt(lambda: hold.end(error))

    def _rest(self) -> None:
        """Programs keep finished runs by the hundred, so those hold nothing in the daemon."""
        self._writer._rest()
        self._client._rest()

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self._client._for_handles(), self._name, self._options, self._on_error)


def open_run(
    client: "Client",
    name: str,
    options: dict[str, Any],
    on_error: str,
    mode: str,
    attrs: Mapping[str, Any] | None,
    resume_step: int | None,
) -> Run:
    if not isinstance(name, str):
        raise InvalidError(f"a run's name is a str, got {name!r}")
    rank = None
    if isinstance(options["worker"], str) and options["worker"] == "auto":
        rank = _launch.find()
        options["worker"] = rank.worker if rank else None
    if mode == "new":
        name = _opening.make_afresh(client, name, rank, replace=False)
    run = Run(client, name, options, on_error)
    run._launch = rank.launch if rank else None
    run._has_own_status = "status" in (attrs or {})
    writer = run._writer

    def prepare() -> None:
        if mode == "replace":
            run._is_refused(lambda: _opening.make_afresh(writer, name, rank, replace=True))
        if mode == "append" and attrs and resume_step is None:
            _opening.warn_of_rerun(writer, name, attrs, stacklevel=5)
        # A run that is only opened to be read keeps its time of last change.
        if attrs:
            run._write_attrs(attrs)
        elif mode != "new":
            _older.create_run(writer, name)
        if resume_step is not None:
            run._write_resume(resume_step, True)

    run._attempt(prepare)
    return run
