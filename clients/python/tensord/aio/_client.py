"""The client. It has a plain one, whose code does the work."""

import os
import resource
from typing import Any, Self

import tensord
from tensord import Client as _Plain
from tensord.aio._driver import call, end
from tensord.aio._forms import awaited, giving, in_thread, iterated, known, opening
from tensord.aio._handles import Accumulator, Buffer, Run

_DESCRIPTORS = 65536


def _allow_descriptors() -> None:
    """Each wait and claim has a connection, and the soft limit is often 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_DESCRIPTORS, hard)), hard))


@opening
async def connect(
    address: str | os.PathLike[str] | None = None,
    *,
    token: str | None = None,
    retry: float = 30,
    deadline: float | None = None,
) -> "Client":
    """As `tensord.connect`. Await it, or give it to `async with`."""
    _allow_descriptors()
    settings = {"token": token, "retry": retry, "deadline": deadline}
    return Client(await call(tensord.connect, (address,), settings))


class Client:
    """As `tensord.Client`, with calls to await. Any number of tasks may share it."""

    __iter__ = None  # or `for` and `in` would index it without end

    def __init__(self, plain: _Plain) -> None:
        self._plain = plain

    async def __getitem__(self, name: str) -> Any:
        """The Buffer or Accumulator of this name."""
        found = await call(self._plain.__getitem__, (name,), {})
        return (Buffer if isinstance(found, tensord.Buffer) else Accumulator)(self, found)

    async def contains(self, name: str) -> bool:
        """Whether there is such a buffer, since `in` cannot be awaited."""
        return bool(await call(self._plain.__contains__, (name,), {}))

    async def close(self) -> None:
        """Flushes, finishes the runs that it holds, and disconnects. Its handles close with it."""
        await end(self._plain.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *ending: Any) -> None:
        await end(self._plain.__exit__, *ending)

    def __repr__(self) -> str:
        return f"<tensord.aio.Client {self.address!r}{', closed' if self._plain._closed else ''}>"

    address = known(_Plain.address)
    __aiter__ = iterated(_Plain.__iter__)
    buffer = giving(Buffer, _Plain.buffer)
    accumulator = giving(Accumulator, _Plain.accumulator)
    run = opening(giving(Run, _Plain.run))
    get_run = giving(Run, _Plain.get_run)
    history = in_thread(_Plain.history)
    sql = in_thread(_Plain.sql)
    import_file = in_thread(_Plain.import_file)
    export = in_thread(_Plain.export)
    sync = in_thread(_Plain.sync)
    backup = in_thread(_Plain.backup)
    call = awaited(_Plain.call)
    flush = awaited(_Plain.flush)
    create = awaited(_Plain.create)
    append = awaited(_Plain.append)
    extend = awaited(_Plain.extend)
    values = awaited(_Plain.values)
    shape = awaited(_Plain.shape)
    set_shape = awaited(_Plain.set_shape)
    info = awaited(_Plain.info)
    set_attrs = awaited(_Plain.set_attrs)
    set_max_rows = awaited(_Plain.set_max_rows)
    set_ttl = awaited(_Plain.set_ttl)
    list = awaited(_Plain.list)
    drain = awaited(_Plain.drain)
    claim = awaited(_Plain.claim)
    confirm = awaited(_Plain.confirm)
    unclaim = awaited(_Plain.unclaim)
    delete = awaited(_Plain.delete)
    delete_matching = awaited(_Plain.delete_matching)
    rename = awaited(_Plain.rename)
    pin = awaited(_Plain.pin)
    unpin = awaited(_Plain.unpin)
    gather = awaited(_Plain.gather)
    sample = awaited(_Plain.sample)
    set_priorities = awaited(_Plain.set_priorities)
    priorities = awaited(_Plain.priorities)
    reduce = awaited(_Plain.reduce)
    histogram = awaited(_Plain.histogram)
    tail = awaited(_Plain.tail)
    changes = awaited(_Plain.changes)
    accumulate = awaited(_Plain.accumulate)
    take = awaited(_Plain.take)
    allreduce = awaited(_Plain.allreduce)
    barrier = awaited(_Plain.barrier)
    broadcast = awaited(_Plain.broadcast)
    allgather = awaited(_Plain.allgather)
    log = awaited(_Plain.log)
    log_rows = awaited(_Plain.log_rows)
    series = awaited(_Plain.series)
    set_run = awaited(_Plain.set_run)
    runs = awaited(_Plain.runs)
    rewind = awaited(_Plain.rewind)
    delete_run = awaited(_Plain.delete_run)
    set_run_ttl = awaited(_Plain.set_run_ttl)
    rename_run = awaited(_Plain.rename_run)
    hello = awaited(_Plain.hello)
    stats = awaited(_Plain.stats)
    clients = awaited(_Plain.clients)
    slow = awaited(_Plain.slow)
    shutdown = awaited(_Plain.shutdown)
