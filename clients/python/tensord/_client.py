"""The client, and the handles that it gives out."""

import importlib
import os
from collections.abc import Iterable, Iterator
from types import TracebackType
from typing import Any, Literal, Never, Unpack

from tensord import _frames, _holding, _keywords, _native, _reprs, _spec, _sync
from tensord._accumulator import Accumulator
from tensord._buffer import Buffer
from tensord._definition import Definition
from tensord._errors import DeniedError, ExistsError, InvalidError, NotFoundError
from tensord._extras import need
from tensord._methods import Methods
from tensord._run import Run, open_run
from tensord._settings import to_attrs

_Path = str | os.PathLike[str]


def connect(
    address: _Path | None = None,
    *,
    token: str | None = None,
    retry: float = 30,
    deadline: float | None = None,
) -> "Client":
    """Connects to a socket's path, `tcp://HOST:PORT` or `tls://HOST:PORT`.

    With no address it takes TENSORD_ADDRESS, else the default socket, where it starts a daemon if
    none listens. A daemon that is lost later is retried for `retry` seconds. With `deadline`, a
    call raises ConnectionError once the daemon has been silent for that many seconds.
    """
    client = Client(address, token=token, retry=retry, deadline=deadline)
    client._reach()
    return client


def for_tracker(
    client: "Client | None", on_error: str
) -> "tuple[Client, Literal['raise', 'wait']]":
    """A stand-in's client and its runs' `on_error`, since its "warn" loses nothing to a restart."""
    if on_error not in ("raise", "warn"):
        raise InvalidError(f'on_error is "raise" or "warn", got {on_error!r}')
    if on_error == "raise":
        return client or connect(), "raise"
    return client or Client(), "wait"


@_keywords.spell_out
class Client(Methods):
    """One daemon. It may be shared by threads, inherited by a fork, and pickled."""

    def buffer(
        self, name: str, spec: Any = None, **options: Unpack[_keywords.OpenBuffer]
    ) -> Buffer:
        """Gets or creates a buffer. The keywords are those of `create`.

        If the buffer goes, the handle's next write makes it again with the same ones.
        """
        wire = _take_spec(spec, options)
        info = self._create(name, wire, {"exist_ok": True, **options})
        given = Definition.of(wire, options)
        if given and (settings := info.get("settings")):
            # These depend on each other, so a handle that names some remembers them all.
            given = Definition.of(wire, {**options, "max_rows": info["max_rows"], **settings})
        # A name alone asks for an ordinary buffer, which the next row can define as the first did.
        ordinary = info["persist"] and not info["max_rows"] and not info.get("settings")
        definition = given or (None if ordinary else Definition.found(info))
        return Buffer(self, name, info["max_rows"], info["id"], definition, not given)

    def accumulator(
        self, name: str, op: str | None = None, **options: Unpack[_keywords.OpenAccumulator]
    ) -> Accumulator:
        """Gets or creates an accumulator. With no `op`, a new one sums."""
        wire = _take_spec(options.pop("spec", None), options)
        try:
            info = self._create(name, wire, {"exist_ok": True, **options, "op": op or "sum"})
        except ExistsError:
            if op or not (held := self.info(name)["op"]):
                raise
            info = self._create(name, wire, {"exist_ok": True, **options, "op": held})
        if op or Definition.of(wire, options):
            given = Definition.of(wire, {**options, "op": info["op"]})
            return Accumulator(self, name, info["op"], given)
        return Accumulator(self, name, info["op"], Definition.found(info), True)

    def run(
        self,
        name: str,
        *,
        worker: int | Literal["auto"] | None = None,
        attrs: Any = None,
        mode: Literal["append", "replace", "new"] = "append",
        resume_step: int | None = None,
        on_error: Literal["raise", "warn", "wait"] = "raise",
        max_rows: int | None = None,
        persist: bool | None = None,
        system: bool = False,
        ttl: float | None = None,
    ) -> Run:
        """Gets or creates a run.

        `worker="auto"` takes this process's rank, and the ranks of a launch then share one run.
        `mode` "replace" deletes what it held, and "new" takes the next free name. `resume_step`
        removes the rows at or past that step: only this worker's, if `worker` is given. With
        `on_error="warn"`, what cannot be logged is dropped, counted and warned of, and
        "wait" first waits out a daemon's restart. `max_rows` and `persist` are for the
        metrics that it creates. `system` logs the use of CPU, memory and GPUs until it is closed.
        With `ttl` it is deleted so many seconds after its last write, unless it is held.
        """
        if mode not in ("append", "replace", "new"):
            raise InvalidError(f'mode is "append", "replace" or "new", got {mode!r}')
        if on_error not in ("raise", "warn", "wait"):
            raise InvalidError(f'on_error is "raise", "warn" or "wait", got {on_error!r}')
        attrs = None if attrs is None else to_attrs(attrs)
        options = {"worker": worker, "max_rows": max_rows, "persist": persist}
        run = open_run(self, name, options, on_error, mode, attrs, resume_step)
        if ttl is not None:
            run.set_ttl(ttl)
        if system:
            run._watch_system()
        return run

    def history(
        self,
        pattern: str | None = None,
        keys: str | Iterable[str] | None = None,
        attrs: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
    ) -> Any:
        """A DataFrame of what the runs that match have logged: numbers, and text.

        Its columns are run, key, step, time, worker and value; text, if any is; and these `attrs`.
        """
        filters: dict[str, Any] = {} if where is None else {"where": where}
        return _frames.history(self, self.runs(pattern, **filters), keys, attrs)

    def sql(self, query: str, params: Any = None) -> Any:
        """DuckDB's relation for a query, in which each buffer is a table, as are runs and metrics.

        `params` fills each `?` or `$name`.
        """
        return need("tensord._query.sql", "sql").run(self, query, params)

    def get_run(self, name: str) -> Run:
        """The run, which must exist. To get it changes nothing."""
        if not isinstance(name, str):
            raise InvalidError(f"a run's name is a str, got {name!r}")
        run = Run(self, name, {"worker": None, "max_rows": None, "persist": None}, "raise")
        _ = run.info
        return run

    def close(self) -> None:
        """Flushes, finishes the runs that it holds, and disconnects. Its handles close with it."""
        self._end_holds(None)
        super().close()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._end_holds(error)
        super().__exit__(kind, error, traceback)

    def _end_holds(self, error: BaseException | None) -> None:
        _holding.end_where(lambda hold: hold.client is self, error)

    def __getitem__(self, name: str) -> Any:
        """The Buffer or Accumulator of this name."""
        info = self.info(name)
        if info["kind"] == "accumulator":
            return Accumulator(self, name, info["op"], Definition.found(info), True)
        return Buffer(self, name, info["max_rows"], info["id"], Definition.found(info), True)

    def __contains__(self, name: object) -> bool:
        try:
            self._call("info", (name,), {})
        except (NotFoundError, InvalidError):
            return False
        except DeniedError as error:
            if "right" not in error.data:  # a wrong token, say
                raise
            return False  # as iterating leaves it out
        return True

    def __setitem__(self, name: str, value: Never) -> Never:
        raise TypeError(
            f"a buffer cannot be assigned; use append({name!r}, row) or extend({name!r}, rows)"
        )

    def __delitem__(self, name: str) -> None:
        if self.delete(name):
            return
        is_run = self._run_named(name)
        advice = f", but a run of that name; use delete_run({name!r})" if is_run else ""
        raise NotFoundError(f"there is no buffer {name!r}{advice}")

    def __iter__(self) -> Iterator[str]:
        return (info["name"] for info in self.list())

    def _ipython_key_completions_(self) -> list[str]:
        return _reprs.names_to_complete(self)

    def delete_matching(self, pattern: str) -> int:
        """Deletes the buffers that match, and says how many there were."""
        if not isinstance(pattern, str):
            raise InvalidError(f"expected a pattern, got {pattern!r}")
        return sum(self.delete(info["name"]) for info in self.list(pattern))

    def import_file(
        self,
        path: _Path,
        name: str | None = None,
        *,
        run: str | None = None,
        **options: Unpack[_keywords.Import],
    ) -> Any:
        """Reads a file into the buffer `name`, or into the metrics of `run`."""
        files = importlib.import_module("tensord._files")
        return files.import_file(self, path, name, run=run, **options)

    def export(self, pattern: str, path: _Path, **options: Unpack[_keywords.Export]) -> Any:
        """Writes the buffers that match to a file, in the format that its suffix names."""
        return importlib.import_module("tensord._files").export(self, pattern, path, **options)

    def sync(
        self, *sources: _Path, run: str | None = None, **options: Unpack[_keywords.Import]
    ) -> dict[str, int]:
        """Copies what is new in data directories, daemons and logs. Returns each one's new rows.

        With no source, it reads the data directories of this user's other hosts and jobs.
        `run` and the options are for logs, as in `import_file`.
        """
        self.flush()
        return _sync.sync(self.address, self._token, sources, {"run": run, **options})

    def backup(self, path: _Path) -> dict[str, int]:
        """Copies all data, as of one instant, to a directory that a daemon can start from.

        Writers carry on, and a repeat copies only what is new. Returns the backup's `files` and
        `bytes`, and how many bytes were `copied`.
        """
        return _native.backup(self, os.fsencode(path))

    def _settings(self) -> "_Settings":
        return self.address, self._token, self._retry, self._deadline

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, self._settings()

    def _for_handles(self) -> "_Shared":
        return _Shared(self._settings())

    def __repr__(self) -> str:
        return f"<tensord.Client {self.address!r}{', closed' if self._closed else ''}>"


def _take_spec(spec: Any, options: Any) -> dict[str, Any]:
    """Removes the keywords that make a spec."""
    shape, dtype, layout = (options.pop(key, None) for key in ("shape", "dtype", "layout"))
    return _spec.from_keywords(spec, shape, dtype, layout)


_Settings = tuple[str, str | None, float, float | None]


def _reopen(address: str, token: str | None, retry: float, deadline: float | None = None) -> Client:
    return Client(address, token=token, retry=retry, deadline=deadline)


class _Shared:
    """Unpickles as the one client that a process's unpickled handles share.

    A pool gets a handle again with every task, and should not connect again for each.
    """

    def __init__(self, settings: _Settings) -> None:
        self._settings = settings

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_client, (self._settings,)


_shared_clients: dict[_Settings, Client] = {}


def _shared_client(settings: _Settings) -> Client:
    client = _shared_clients.get(settings)
    if client is None or client._closed:
        client = _shared_clients[settings] = _reopen(*settings)
    return client
