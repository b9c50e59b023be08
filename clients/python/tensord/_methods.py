"""The protocol's methods. Options are keywords, and docs/protocol.md lists them."""

import builtins
import functools
import time
from collections.abc import Mapping
from typing import Any

from tensord import _native, _spec
from tensord._connection import Connection
from tensord._definition import DefinedName
from tensord._errors import InvalidError, LimitError, NotFoundError, ShapeError
from tensord._frames import Runs
from tensord._values import as_array

_Map = dict[str, Any]
_PAGE = 1000
_ORDERED_PAGE = 64_000  # Each page is sorted anew, and a live run may move between two.
_LONG_LIST = 4096

# Another process may delete a buffer, so what is known of one is soon asked again.
_REMEMBER_SECONDS = 1.0
_REMEMBER_NAMES = 1024


class Methods(Connection):
    _deletes = 0
    _has_temporaries = False

    def call(self, method: str, /, *arguments: Any, wait: bool = True, **options: Any) -> Any:
        """Any method of the protocol. With `wait=False` a write returns None at once."""
        if not wait and (
            options.get("temporary") or isinstance(options.get("create"), Mapping | bytes)
        ):
            self._has_temporaries = True
        return self._call(method, arguments, options, wait)

    def _rest(self) -> None:
        """Gives the daemon back its ring and idle connections, until the next call."""
        # A temporary buffer that a write made goes with the connection that carried the write.
        if not self._has_temporaries:
            _native.rest(self)

    @functools.cached_property
    def _settled(self) -> dict[str, tuple[float, _Map]]:
        return {}

    def _ask(self, method: str, arguments: tuple[Any, ...], options: _Map) -> _Map:
        result: _Map = self._call(method, arguments, options)
        return result

    def _write(
        self, method: str, arguments: tuple[Any, ...], options: _Map, wait: bool
    ) -> int | None:
        count: int | None = self._call(method, arguments, options, wait)
        return count

    def _settled_spec(self, name: str) -> _Map | None:
        """The buffer's spec, once its nesting is settled.

        The extension asks on meeting a tuple, which is a tuple unless the spec says array.
        """
        if (known := self._settled.get(name)) and time.monotonic() < known[0]:
            return known[1]
        try:
            spec: _Map = self.info(name)["spec"]
        except NotFoundError:
            return (name.spec or None) if isinstance(name, DefinedName) else None
        if not spec:
            return None
        if len(self._settled) >= _REMEMBER_NAMES:
            self._settled.clear()
        self._settled[name] = time.monotonic() + _REMEMBER_SECONDS, spec
        return spec

    def _pages(self, method: str, limit: int | None, options: _Map) -> builtins.list[_Map]:
        found: builtins.list[_Map] = []
        size = _ORDERED_PAGE if options.get("order") else _PAGE
        while True:
            wanted = size if limit is None else min(size, limit - len(found))
            try:
                page = self._call(method, (), {**options, "limit": wanted})
            except LimitError:  # The page is too large for a message, or for the memory left.
                if wanted <= 1:
                    raise
                size = wanted // 2
                continue
            found += page
            if len(page) < wanted or len(found) == limit:
                return found
            options["after"] = page[-1]["name"]

    def create(
        self,
        name: str,
        spec: Any = None,
        *,
        shape: Any = None,
        dtype: Any = None,
        layout: Any = None,
        **options: Any,
    ) -> _Map:
        """Takes a `spec`, or an array's `shape`, `dtype` and `layout`. Returns the info."""
        return self._create(name, _spec.from_keywords(spec, shape, dtype, layout), options)

    def _create(self, name: str, spec: _Map, options: _Map) -> _Map:
        try:
            return self._ask("create", (name, spec), options)
        except InvalidError as error:
            # The daemon lists its own options, and knows nothing of those that make the spec.
            if not all(_native.takes_option("create", option) for option in options):
                error.args = (f"{error}, shape, dtype, layout",)
            raise

    def _append(self, name: str, row: Any, *, wait: bool = True, **options: Any) -> int | None:
        """`append`, with the options that the extension leaves to Python."""
        return self._write("append", (name, row), options, wait)

    def extend(self, name: str, rows: Any, *, wait: bool = True, **options: Any) -> int | None:
        """Takes rows with the row axis first, or a list of rows. Returns the new size."""
        return self._write("extend", (name, self._as_columns(name, rows)), options, wait)

    def _as_columns(self, name: str, rows: Any) -> Any:
        if type(rows) is builtins.list and rows and isinstance(rows[0], tuple):
            spec = self._settled_spec(name)
            if spec is None or "tuple" in spec:
                return _columns(rows, spec)
        return rows

    def values(self, name: str, **options: Any) -> Any:
        return self._call("values", (name,), options)

    def shape(self, name: str, **options: Any) -> Any:
        return self._call("shape", (name,), options)

    def set_shape(self, name: str, shape: Any, **options: Any) -> Any:
        return self._call("set_shape", (name, shape), options)

    def info(self, name: str, **options: Any) -> _Map:
        return self._ask("info", (name,), options)

    def set_attrs(self, name: str, attrs: Mapping[str, Any], **options: Any) -> _Map:
        return self._ask("set_attrs", (name, attrs), options)

    def set_max_rows(self, name: str, max_rows: int | None, **options: Any) -> int:
        """Changes the cap, or with None lifts it. Returns how many rows gave way."""
        return int(self._call("set_max_rows", (name, max_rows), options))

    def list(
        self, pattern: str | None = None, *, limit: int | None = None, **options: Any
    ) -> builtins.list[_Map]:
        """The infos of all the buffers that match, or of the first `limit`."""
        return self._pages("list", limit, {"pattern": pattern, **options})

    def drain(self, name: str, **options: Any) -> Any:
        return self._call("drain", (name,), options)

    def claim(self, name: str, **options: Any) -> _Map:
        """Borrows rows, until their `claim` is passed to `confirm` or `unclaim`."""
        return self._ask("claim", (name,), options)

    def confirm(self, name: str, claim: int, **options: Any) -> int:
        return int(self._call("confirm", (name, claim), options))

    def unclaim(self, name: str, claim: int, **options: Any) -> bool:
        return bool(self._call("unclaim", (name, claim), options))

    def delete(self, name: str, **options: Any) -> bool:
        self._settled.clear()
        self._deletes += 1
        return bool(self._call("delete", (name,), options))

    def rename(self, name: str, new: str, **options: Any) -> None:
        """Atomic, and copies no rows. Handles keep the old name."""
        self._settled.clear()
        self._call("rename", (name, new), options)

    def pin(self, name: str, **options: Any) -> _Map:
        """Keeps the rows held now, for `values` and `gather` with the option `view`."""
        return self._ask("pin", (name,), options)

    def unpin(self, view: int, **options: Any) -> bool:
        return bool(self._call("unpin", (view,), options))

    def gather(self, name: str, indices: Any, **options: Any) -> Any:
        return self._call("gather", (name, indices), options)

    def sample(self, name: str, n: int, **options: Any) -> _Map:
        return self._ask("sample", (name, n), options)

    def set_priorities(
        self, name: str, positions: Any, priorities: Any, *, wait: bool = True, **options: Any
    ) -> None:
        arguments = name, _packed(positions), _packed(priorities)
        self._call("set_priorities", arguments, options, wait)

    def priorities(self, name: str, positions: Any, **options: Any) -> Any:
        return self._call("priorities", (name, _packed(positions)), options)

    def reduce(self, name: str, op: str, **options: Any) -> Any:
        return self._call("reduce", (name, op), options)

    def histogram(self, name: str, **options: Any) -> _Map:
        return self._ask("histogram", (name,), options)

    def tail(self, name: str, position: int, **options: Any) -> _Map:
        return self._ask("tail", (name, position), options)

    def changes(self, cursor: Any = None, **options: Any) -> _Map:
        return self._ask("changes", (cursor,), options)

    def accumulate(self, name: str, value: Any, *, wait: bool = True, **options: Any) -> int | None:
        return self._write("accumulate", (name, value), options, wait)

    def take(self, name: str, **options: Any) -> _Map:
        return self._ask("take", (name,), options)

    def allreduce(self, name: str, value: Any, parties: int, **options: Any) -> Any:
        return self._call("allreduce", (name, value, parties), options)

    def log(
        self, run: str, values: Mapping[str, Any], *, wait: bool = True, **options: Any
    ) -> None:
        """Waits for the daemon's answer, unlike `Run.log`."""
        self._call("log", (run, values), options, wait)

    def log_rows(
        self, run: str, key: str, rows: Any, *, wait: bool = True, **options: Any
    ) -> int | None:
        return self._write("log_rows", (run, key, rows), options, wait)

    def series(self, name: str, **options: Any) -> _Map:
        return self._ask("series", (name,), options)

    def set_run(self, run: str, attrs: Mapping[str, Any], **options: Any) -> _Map:
        return self._ask("set_run", (run, attrs), options)

    def runs(self, pattern: str | None = None, *, limit: int | None = None, **options: Any) -> Runs:
        """All the runs that match, or the first `limit`.

        `where="lr<0.01 -tags=junk"` filters them, and `order="-max(acc)"` ranks them.
        """
        return Runs(self._pages("runs", limit, {"pattern": pattern, **options}))

    def rewind(self, run: str, step: int, **options: Any) -> int:
        return int(self._call("rewind", (run, step), options))

    def delete_run(self, run: str, **options: Any) -> bool:
        return bool(self._call("delete_run", (run,), options))

    def rename_run(self, run: str, new: str, **options: Any) -> None:
        """With its metrics, as `rename`. A run that a process holds is refused."""
        self._settled.clear()
        self._call("rename_run", (run, new), options)

    def hello(self, **options: Any) -> _Map:
        return self._ask("hello", (), options)

    def stats(self, **options: Any) -> _Map:
        return self._ask("stats", (), options)

    def shutdown(self, **options: Any) -> None:
        self._call("shutdown", (), options)


def _packed(vector: Any) -> Any:
    """A long list holds the daemon up, and an array does not."""
    is_long = isinstance(vector, list | range) and len(vector) > _LONG_LIST
    return as_array(vector) if is_long else vector


def _columns(rows: list[Any], spec: _Map | None) -> tuple[Any, ...]:
    """Rows that are tuples, as the tuple of columns that the protocol takes."""
    width = len(spec["tuple"] if spec else rows[0])
    if any(not isinstance(row, tuple | list) or len(row) != width for row in rows):
        raise ShapeError(f"inconsistent shape: expected every row to be a tuple of {width}")
    columns: list[Any] = [list(column) for column in zip(*rows, strict=True)]
    for index, column in enumerate(columns):
        member = spec["tuple"][index] if spec else None
        if "tuple" in member if member else isinstance(column[0], tuple):
            columns[index] = _columns(column, member)
    return tuple(columns)
