"""Small rows from asyncio."""

import asyncio
import time
from functools import partial

import tensord.aio

from ..data import ROW, as_rows, remove_rows
from ..line import OURS, Figures, Target, small_write_lines
from ..valkey import APPENDS
from .python_rows import check


def append(site, persist):
    td, valkey, count = site.client(persist), site.valkey(persist), site.size(5000)

    async def ours():
        async with tensord.aio.connect(td.address) as own:
            write = (await own.buffer("rows")).append
            start = time.perf_counter()
            for _ in range(count):
                await write(ROW)
            seconds = time.perf_counter() - start
        check(remove_rows(td, "rows"), count)
        return seconds / count

    async def theirs(command):
        from valkey.asyncio import Valkey

        async with Valkey(unix_socket_path=valkey.address, single_connection_client=True) as own:
            write = partial(own.execute_command, command, "rows")
            start = time.perf_counter()
            for _ in range(count):
                await write(ROW.tobytes())
            seconds = time.perf_counter() - start
        check(as_rows(valkey.remove_rows("rows", command)), count)
        return seconds / count

    sides = {OURS: lambda: asyncio.run(ours())}
    for command in APPENDS:
        sides[f"valkey.asyncio {command}"] = lambda command=command: asyncio.run(theirs(command))
    return Figures.of(site.alternate(sides), floor=site.round_trip_floor())


LINES = small_write_lines(
    "py.asyncio",
    "Python: acknowledged append from asyncio",
    Target(0.5),
    "One task appends a NumPy row of 16 float32 and awaits each reply, where `valkey.asyncio` gets "
    "the row's bytes, on one connection with its C parser",
    append,
)
