"""The protocol's methods. Options are keywords, and docs/protocol.md lists them."""

import builtins
from collections.abc import Mapping
from typing import Any, Unpack

from tensord import _keywords, _native, _spec
from tensord._errors import InvalidError, LimitError
from tensord._frames import Runs
from tensord._patterns import escape
from tensord._reprs import Infos
from tensord._tuples import TupleRows
from tensord._values import as_array

_Map = dict[str, Any]
_Options = Mapping[str, Any]
_PAGE = 1000
_ORDERED_PAGE = 64_000  # Each page is sorted anew, and a live run may move between two.
_LONG_LIST = 4096


@_keywords.spell_out
class Methods(TupleRows):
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

    def _ask(self, method: str, arguments: tuple[Any, ...], options: _Options) -> _Map:
        result: _Map = self._call(method, arguments, options)
        return result

    def _write(
        self, method: str, arguments: tuple[Any, ...], options: _Options, wait: bool
    ) -> int | None:
        count: int | None = self._call(method, arguments, options, wait)
        return count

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
        **options: Unpack[_keywords.Create],
    ) -> _Map:
        """Makes a buffer, or with `op` an accumulator, and returns its info.

        It takes a `spec`, or an array's `shape`, `dtype` and `layout`. Past `max_rows` the oldest
        rows go, unless `on_full` says otherwise. A `temporary` one goes when this client closes.
        """
        return self._create(name, _spec.from_keywords(spec, shape, dtype, layout), options)

    def _create(self, name: str, spec: _Map, options: _Options) -> _Map:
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

    def extend(
        self, name: str, rows: Any, *, wait: bool = True, **options: Unpack[_keywords.Extend]
    ) -> int | None:
        """Takes rows with the row axis first, or a list of rows. Returns the new size."""
        return self._write("extend", (name, self._as_columns(name, rows)), options, wait)

    def values(self, name: str, **options: Unpack[_keywords.Values]) -> Any:
        """The rows held, or a slice of them. `fields` picks members of a record."""
        return self._call("values", (name,), options)

    def shape(self, name: str, **options: Unpack[_keywords.Shape]) -> Any:
        """The size and a row's shape. With `expect`, a shape that conflicts is a ShapeError."""
        return self._call("shape", (name,), options)

    def set_shape(self, name: str, shape: Any, **options: Unpack[_keywords.Member]) -> Any:
        """Merges a row's shape into the spec, and returns what `shape` would."""
        return self._call("set_shape", (name, shape), options)

    def info(self, name: str, **options: Unpack[_keywords.Nothing]) -> _Map:
        """What a buffer is and holds: its `kind`, `spec`, `size`, `total`, `attrs` and more."""
        return self._ask("info", (name,), options)

    def set_attrs(
        self, name: str, attrs: Mapping[str, Any], **options: Unpack[_keywords.Id]
    ) -> _Map:
        """Merges `attrs` in, and returns them all. None removes a key."""
        return self._ask("set_attrs", (name, attrs), options)

    def set_max_rows(self, name: str, max_rows: int | None, **options: Unpack[_keywords.Id]) -> int:
        """Changes the cap, or with None lifts it. Returns how many rows gave way."""
        return int(self._call("set_max_rows", (name, max_rows), options))

    def set_ttl(self, name: str, ttl: float | None, **options: Unpack[_keywords.Id]) -> None:
        """Has it deleted `ttl` seconds after its last write, or with None, never."""
        self._call("set_ttl", (name, ttl), options)

    def list(
        self,
        pattern: str | None = None,
        *,
        limit: int | None = None,
        **options: Unpack[_keywords.List],
    ) -> builtins.list[_Map]:
        """The infos of all the buffers that match, or of the first `limit`."""
        return Infos(self._pages("list", limit, {"pattern": pattern, **options}))

    def drain(self, name: str, **options: Unpack[_keywords.Drain]) -> Any:
        """Removes and returns the oldest `limit` rows, or all. With `min_rows` it waits."""
        return self._call("drain", (name,), options)

    def claim(self, name: str, **options: Unpack[_keywords.Claim]) -> _Map:
        """Borrows rows, until their `claim` is passed to `confirm` or `unclaim`."""
        return self._ask("claim", (name,), options)

    def confirm(self, name: str, claim: int, **options: Unpack[_keywords.Nothing]) -> int:
        """Ends a claim, whose rows are never offered again. Returns how many it had."""
        return int(self._call("confirm", (name, claim), options))

    def unclaim(self, name: str, claim: int, **options: Unpack[_keywords.Nothing]) -> bool:
        """Offers a claim's rows to the next, and says whether it was open."""
        return bool(self._call("unclaim", (name, claim), options))

    def delete(self, name: str, **options: Unpack[_keywords.Delete]) -> bool:
        """Deletes a buffer, accumulator or metric, and says whether it existed."""
        self._settled.clear()
        self._deletes += 1
        return bool(self._call("delete", (name,), options))

    def rename(self, name: str, new: str, **options: Unpack[_keywords.Nothing]) -> None:
        """Atomic, and copies no rows. Handles keep the old name."""
        self._settled.clear()
        self._call("rename", (name, new), options)

    def pin(self, name: str, **options: Unpack[_keywords.Pin]) -> _Map:
        """Keeps the rows held now, for `values` and `gather` with the option `view`."""
        return self._ask("pin", (name,), options)

    def unpin(self, view: int, **options: Unpack[_keywords.Nothing]) -> bool:
        """Ends a view, and says whether it existed."""
        return bool(self._call("unpin", (view,), options))

    def gather(self, name: str, indices: Any, **options: Unpack[_keywords.Gather]) -> Any:
        """The rows at `indices`, which count the rows held, or with `absolute` are positions."""
        return self._call("gather", (name, indices), options)

    def sample(self, name: str, n: int, **options: Unpack[_keywords.Sample]) -> _Map:
        """`n` random `rows`, with their `positions` and `probabilities`."""
        return self._ask("sample", (name, n), options)

    def set_priorities(
        self,
        name: str,
        positions: Any,
        priorities: Any,
        *,
        wait: bool = True,
        **options: Unpack[_keywords.Id],
    ) -> None:
        """Sets how likely `sample(prioritized=True)` is to draw the rows at these positions."""
        arguments = name, _packed(positions), _packed(priorities)
        self._call("set_priorities", arguments, options, wait)

    def priorities(self, name: str, positions: Any, **options: Unpack[_keywords.Priorities]) -> Any:
        """Those of the rows at these positions. One that has gone gives NaN."""
        return self._call("priorities", (name, _packed(positions)), options)

    def reduce(self, name: str, op: str, **options: Unpack[_keywords.Reduce]) -> Any:
        """Works out sum, mean, min, max, var, std, argmin, argmax or quantile in the daemon."""
        return self._call("reduce", (name, op), options)

    def histogram(self, name: str, **options: Unpack[_keywords.Histogram]) -> _Map:
        """`counts` and `edges` of the finite elements, as `numpy.histogram` gives them."""
        return self._ask("histogram", (name,), options)

    def tail(self, name: str, position: int, **options: Unpack[_keywords.Tail]) -> _Map:
        """Waits for rows from `position` on. Returns the `rows`, `first`, `next` and `id`."""
        return self._ask("tail", (name, position), options)

    def changes(self, cursor: Any = None, **options: Unpack[_keywords.Changes]) -> _Map:
        """Waits for names to be `changed` or `deleted` since `cursor`. None gives them all."""
        return self._ask("changes", (cursor,), options)

    def accumulate(
        self, name: str, value: Any, *, wait: bool = True, **options: Unpack[_keywords.Accumulate]
    ) -> int | None:
        """Folds a value into an accumulator, and returns the contributions so far."""
        return self._write("accumulate", (name, value), options, wait)

    def take(self, name: str, **options: Unpack[_keywords.Take]) -> _Map:
        """Waits for `count` contributions, returns their `value` and `count`, and starts again."""
        return self._ask("take", (name,), options)

    def allreduce(
        self, name: str, value: Any, parties: int, **options: Unpack[_keywords.Allreduce]
    ) -> Any:
        """Waits until `parties` callers have come, and gives each the fold of their values.

        `op` is sum by default. `round` keeps steps apart, and `rank` fixes the order of the fold.
        A party whose `weight` is 0 adds nothing, whatever its value.
        """
        return self._call("allreduce", (name, value, parties), options)

    def barrier(self, name: str, parties: int, **options: Unpack[_keywords.Collective]) -> None:
        """Returns when `parties` callers have come."""
        self._call("barrier", (name, parties), options)

    def broadcast(
        self, name: str, value: Any, parties: int, **options: Unpack[_keywords.Exchange]
    ) -> Any:
        """One of `parties` callers gives a value and the others None, and all get it.

        A large value is one copy in shared memory.
        """
        return self._call("broadcast", (name, value, parties), options)

    def allgather(
        self, name: str, rows: Any, parties: int, **options: Unpack[_keywords.Exchange]
    ) -> Any:
        """Gives each of `parties` callers the rows of all, in order of `rank`, or else of arrival.

        Each may have any number of rows, or none.
        """
        return self._call("allgather", (name, rows, parties), options)

    def log(
        self,
        run: str,
        values: Mapping[str, Any],
        *,
        wait: bool = True,
        **options: Unpack[_keywords.Log],
    ) -> None:
        """Appends a row to each key's metric. It waits for the answer, unlike `Run.log`."""
        self._call("log", (run, values), options, wait)

    def log_rows(
        self,
        run: str,
        key: str,
        rows: Any,
        *,
        wait: bool = True,
        **options: Unpack[_keywords.LogRows],
    ) -> int | None:
        """`extend` for a metric: `rows` has step, time, worker and value. Returns the new size."""
        return self._write("log_rows", (run, key, rows), options, wait)

    def series(self, name: str, **options: Unpack[_keywords.Series]) -> _Map:
        """A metric's curve in at most `points` groups, each with its `x`, `mean`, `min`, `max`."""
        return self._ask("series", (name,), options)

    def set_run(
        self, run: str, attrs: Mapping[str, Any], **options: Unpack[_keywords.SetRun]
    ) -> _Map:
        """Merges `attrs` into a run, which it makes if need be, and returns them all."""
        return self._ask("set_run", (run, attrs), options)

    def runs(
        self,
        pattern: str | None = None,
        *,
        limit: int | None = None,
        **options: Unpack[_keywords.Runs],
    ) -> Runs:
        """All the runs that match, or the first `limit`.

        `where="lr<0.01 -tags=junk"` filters them, and `order="-max(acc)"` ranks them.
        """
        return Runs(self._pages("runs", limit, {"pattern": pattern, **options}))

    def _run_named(self, name: str) -> _Map | None:
        return next(iter(self.runs(escape(name), limit=1)), None)

    def rewind(self, run: str, step: int, **options: Unpack[_keywords.Rewind]) -> int:
        """Removes a run's rows at or past `step`, and returns how many there were."""
        return int(self._call("rewind", (run, step), options))

    def delete_run(self, run: str, **options: Unpack[_keywords.Delete]) -> bool:
        """Deletes a run and its metrics, and says whether it existed."""
        return bool(self._call("delete_run", (run,), options))

    def set_run_ttl(
        self, run: str, ttl: float | None, **options: Unpack[_keywords.Nothing]
    ) -> None:
        """As `set_ttl`, but a run stays for as long as it is held."""
        self._call("set_run_ttl", (run, ttl), options)

    def rename_run(self, run: str, new: str, **options: Unpack[_keywords.Nothing]) -> None:
        """With its metrics, as `rename`. A run that a process holds is refused."""
        self._settled.clear()
        self._call("rename_run", (run, new), options)

    def hello(self, **options: Unpack[_keywords.Nothing]) -> _Map:
        """The daemon's `version`, `features` and `limits`."""
        return self._ask("hello", (), options)

    def stats(self, **options: Unpack[_keywords.Stats]) -> _Map:
        """The daemon's use of memory and disk, and its counts of buffers and requests."""
        return self._ask("stats", (), options)

    def clients(self, **options: Unpack[_keywords.Nothing]) -> builtins.list[_Map]:
        """Each connection: who it is, what it waits for and holds, and what it has sent."""
        return builtins.list(self._call("clients", (), options))

    def slow(self, **options: Unpack[_keywords.Nothing]) -> _Map:
        """The latest slow `calls` and long `turns` of the daemon's loop, newest first."""
        return self._ask("slow", (), options)

    def shutdown(self, **options: Unpack[_keywords.Nothing]) -> None:
        """Stops the daemon."""
        self._call("shutdown", (), options)


def _packed(vector: Any) -> Any:
    """A long list holds the daemon up, and an array does not."""
    is_long = isinstance(vector, list | range) and len(vector) > _LONG_LIST
    return as_array(vector) if is_long else vector
