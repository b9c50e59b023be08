"""Buffers, accumulators and runs. Each has a plain handle, whose code does the work."""

import asyncio
from typing import TYPE_CHECKING, Any, Self

import tensord
from tensord._handle import Handle
from tensord.aio._driver import call, end
from tensord.aio._forms import awaited, entered, fetched, in_thread, iterated, known

if TYPE_CHECKING:
    from tensord.aio._client import Client


class _Named:
    __iter__ = None  # or `for` and `in` would index it without end

    def __init__(self, client: "Client", plain: Any) -> None:
        self._client = client
        self._plain = plain

    @property
    def client(self) -> "Client":
        """The client that it came from."""
        return self._client

    def __repr__(self) -> str:
        return f"<tensord.aio.{type(self).__name__} {self._plain.name!r}>"


class _Handle(_Named):
    name = known(Handle.name)
    info = fetched(Handle.info)
    attrs = fetched(Handle.attrs)
    shape = fetched(Handle.shape)
    dtype = fetched(Handle.dtype)
    set_attrs = awaited(Handle.set_attrs)
    set_ttl = awaited(Handle.set_ttl)
    delete = awaited(Handle.delete)
    flush = awaited(Handle.flush)


class Buffer(_Handle):
    """As `tensord.Buffer`. Await its calls, its properties and its indexing."""

    append = awaited(tensord.Buffer.append)
    extend = awaited(tensord.Buffer.extend)
    values = fetched(tensord.Buffer.values)
    capacity = fetched(tensord.Buffer.capacity)
    total = fetched(tensord.Buffer.total)
    __getitem__ = awaited(tensord.Buffer.__getitem__)
    __aiter__ = iterated(tensord.Buffer.__iter__)
    pages = iterated(tensord.Buffer.pages)
    follow = iterated(tensord.Buffer.follow)
    to_pandas = in_thread(tensord.Buffer.to_pandas)
    latest = awaited(tensord.Buffer.latest)
    set_shape = awaited(tensord.Buffer.set_shape)
    set_max_rows = awaited(tensord.Buffer.set_max_rows)
    drain = awaited(tensord.Buffer.drain)
    claim = entered(tensord.Buffer.claim)
    sample = awaited(tensord.Buffer.sample)
    gather = awaited(tensord.Buffer.gather)
    set_priorities = awaited(tensord.Buffer.set_priorities)
    priorities = awaited(tensord.Buffer.priorities)
    histogram = awaited(tensord.Buffer.histogram)
    series = awaited(tensord.Buffer.series)
    reduce = awaited(tensord.Buffer.reduce)
    sum = awaited(tensord.Buffer.sum)
    mean = awaited(tensord.Buffer.mean)
    min = awaited(tensord.Buffer.min)
    max = awaited(tensord.Buffer.max)
    var = awaited(tensord.Buffer.var)
    std = awaited(tensord.Buffer.std)
    argmin = awaited(tensord.Buffer.argmin)
    argmax = awaited(tensord.Buffer.argmax)
    quantile = awaited(tensord.Buffer.quantile)

    @property
    async def size(self) -> int:
        """The rows held, since `len` cannot be awaited."""
        return int((await self.info)["size"])


class Accumulator(_Handle):
    """As `tensord.Accumulator`. Await its calls and its properties."""

    add = awaited(tensord.Accumulator.add)
    take = awaited(tensord.Accumulator.take)
    quantile = awaited(tensord.Accumulator.quantile)
    histogram = awaited(tensord.Accumulator.histogram)
    value = fetched(tensord.Accumulator.value)
    count = fetched(tensord.Accumulator.count)
    op = fetched(tensord.Accumulator.op)


class Run(_Named):
    """As `tensord.Run`. Await its calls and its properties, and hold it with `async with`."""

    name = known(tensord.Run.name)
    dropped = known(tensord.Run.dropped)
    info = fetched(tensord.Run.info)
    attrs = fetched(tensord.Run.attrs)
    log = awaited(tensord.Run.log)
    set_attrs = awaited(tensord.Run.set_attrs)
    set_ttl = awaited(tensord.Run.set_ttl)
    flush = awaited(tensord.Run.flush)
    to_pandas = in_thread(tensord.Run.to_pandas)
    __aiter__ = iterated(tensord.Run.__iter__)
    contains = awaited(tensord.Run.__contains__)

    async def __getitem__(self, key: str) -> Buffer:
        return Buffer(self._client, await call(self._plain.__getitem__, (key,), {}))

    async def close(self, error: BaseException | str | None = None) -> None:
        """Flushes, and ends this process's part in the run: as failed, if there is an `error`."""
        if self._plain._monitor:  # which has a thread to wait for
            await asyncio.shield(asyncio.to_thread(self._plain.close, error))
        else:
            await end(self._plain.close, error)

    async def __aenter__(self) -> Self:
        await call(self._plain.__enter__, (), {})
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self.close(error)
