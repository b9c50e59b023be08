"""A handle on a run of metrics."""

import functools
import itertools
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tensord import _dropping, _exit, _frames, _native, _older, _settings
from tensord._buffer import Buffer, split_rows
from tensord._errors import ConnectionError, Error, InvalidError, NotFoundError
from tensord._methods import Methods
from tensord._patterns import escape

if TYPE_CHECKING:
    from tensord._client import Client


class Run(_native.Logger):
    """The metrics under one name. Each key that is logged is the buffer `NAME/KEY`."""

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
        self._keeps_attr = False
        self._on_error = on_error
        self._drops: _dropping.Drops | None = beside._drops if beside else None
        self._writer: Methods = beside._writer if beside else client
        patient = on_error != "warn"
        if on_error != "raise" and not beside:
            self._drops = _dropping.Drops(name)
            self._writer = _dropping.Companion(client, self._drops, patient)
            if "partial" not in options:
                options["partial"] = None if _older.is_first_release(client) else True
        drop = self._drops.add if self._drops else None
        super().__init__(self._writer, name, options, drop, patient)

    def _beside(self, name: str) -> "Run":
        """Another run, on this one's connection."""
        return Run(self._client, name, self._options, self._on_error, self)

    def _define(self, definitions: dict[str, Any]) -> bool:
        """The extension calls this before it logs media, if the daemon may be outdated."""
        return _older.define_metrics(self._writer, self._name, definitions, self._options)

    @property
    def client(self) -> "Client":
        return self._client

    @property
    def name(self) -> str:
        return self._name

    @property
    def dropped(self) -> int:
        """How many `log` calls `on_error="warn"` has dropped in this process."""
        return self._drops.count if self._drops else 0

    @property
    def info(self) -> dict[str, Any]:
        """Its entry in `Client.runs`."""
        if not (found := self._client.runs(escape(self._name), limit=1)):
            raise NotFoundError(f"there is no run {self._name!r}")
        return found[0]

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy; `set_attrs` changes them."""
        return _settings.AttrsCopy(self.info["attrs"])

    def set_attrs(self, attrs: Any) -> None:
        """Merges in a dict, Namespace, dataclass or config. None removes a key."""
        attrs = _settings.to_attrs(attrs)
        self._attempt(lambda: self._write_attrs(attrs))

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

    __iter__ = None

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
            parts = [_as_column(metric[member]) for metric in metrics]
            columns[member] = np.concatenate([np.empty(0, dtype), *parts])
        return pandas.DataFrame(columns)

    def __enter__(self) -> Self:
        self._hold(attr=True)
        return self

    def _hold(self, *, attr: bool) -> None:
        if attr:
            self.set_attrs({"status": "running"})
        self._keeps_attr = attr

    def _resume(self, step: int, *, rewind: bool = True) -> None:
        if rewind:
            worker = self._options["worker"]
            self._attempt(lambda: self._writer.rewind(self._name, step, worker=worker))

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(error)

    def close(self, error: BaseException | str | None = None) -> None:
        """Flushes, and ends this process's part in the run: as failed, if there is an `error`."""
        if not self._keeps_attr:
            self.flush()
            self._rest()
            return
        self._keeps_attr = False
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self._finish("finished")
            return
        try:
            self._finish("failed")
        except Error as failure:
            _exit.report(failure)

    def _finish(self, status: str) -> None:
        try:
            self.flush()
        except Error as error:
            if not isinstance(error, ConnectionError):
                self.set_attrs({"status": "failed"})
            raise
        else:
            self.set_attrs({"status": status})
        finally:
            self._rest()

    def _rest(self) -> None:
        """Programs keep finished runs by the hundred, so those hold nothing in the daemon."""
        self._writer._rest()
        self._client._rest()

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self._client._for_handles(), self._name, self._options, self._on_error)

    def __repr__(self) -> str:
        return f"<tensord.Run {self._name!r}>"


def _as_column(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return values
    return np.fromiter(split_rows(values), object)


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
    if mode == "new":
        name = _claim_free_name(client, name)
    run = Run(client, name, options, on_error)
    writer = run._writer

    def prepare() -> None:
        if mode == "replace":
            run._is_refused(lambda: writer.delete_run(name))
        # A run that is only opened to be read keeps its time of last change.
        if attrs:
            run._write_attrs(attrs)
        elif mode != "new":
            _older.create_run(writer, name)
        if resume_step is not None:
            writer.rewind(name, resume_step, worker=options["worker"])

    run._attempt(prepare)
    return run


def _claim_free_name(client: Methods, name: str) -> str:
    """Creates the first of NAME, NAME-2, NAME-3... that is free, even among racing processes."""
    taken = {run["name"] for run in client.runs(escape(name) + "*")}
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    free = (each for each in names if each not in taken)
    return next(each for each in free if _older.create_run(client, each, racing=True))
