"""C clients on both sides."""

from functools import partial

import msgpack
import numpy as np

from support.wire import tensor

from ..data import MIB, ROW, as_rows, matrix, numbered_rows, remove_rows
from ..line import OURS, RATE, Figures, Line, Target, rates, small_write_lines
from ..site import native
from ..valkey import APPENDS

DEPTH = 64


def write_rows(site, persist, job, count, rounds):
    """Seconds for each row, on each side."""
    td, valkey = site.client(persist), site.valkey(persist)
    expected = numbered_rows(count)

    def ours():
        [seconds] = native("tensord", job, td.address, "rows", count)
        assert np.array_equal(remove_rows(td, "rows"), expected)
        return seconds

    def theirs(command):
        [seconds] = native("valkey", job, valkey.address, "rows", command, count)
        assert np.array_equal(as_rows(valkey.remove_rows("rows", command)), expected)
        return seconds

    peers = {f"Valkey {command}": partial(theirs, command) for command in APPENDS}
    return site.alternate({OURS: ours, **peers}, rounds)


def append(site, persist):
    measured = write_rows(site, persist, "append", site.size(8000), rounds=5)
    return Figures.of(measured, floor=site.round_trip_floor())


def stream(site, persist):
    return Figures.of(rates(write_rows(site, persist, "stream", site.size(300_000), rounds=3)))


def load_tensord(td, clients, batches):
    """Seconds for each append, when every client sends that many batches."""
    batch = b"".join(msgpack.packb([0, i, "append", ["rows", tensor(ROW)]]) for i in range(DEPTH))
    [seconds] = native("pipeline", "tensord", td.address, clients, DEPTH, batches, stdin=batch)
    rows = remove_rows(td, "rows")
    assert len(rows) == clients * batches * DEPTH and (rows == ROW).all()
    return seconds


def load_valkey(valkey, command, clients, batches):
    batch = b"".join(valkey.client.connection.pack_command(command, "rows", ROW.tobytes())) * DEPTH
    [seconds] = native("pipeline", "valkey", valkey.address, clients, DEPTH, batches, stdin=batch)
    rows = as_rows(valkey.remove_rows("rows", command))
    assert len(rows) == clients * batches * DEPTH and (rows == ROW).all()
    return seconds


def pipelined(site, persist):
    td, valkey = site.client(persist), site.valkey(persist)
    load = (50, site.size(100))
    sides = {OURS: partial(load_tensord, td, *load)}
    for command in APPENDS:
        sides[f"Valkey {command}"] = partial(load_valkey, valkey, command, *load)
    return Figures.of(rates(site.alternate(sides, rounds=3)))


def read(site):
    td, valkey = site.client(), site.valkey()
    values = matrix(site.size(256 * MIB))
    expected = values.sum(dtype=np.float64)
    td.extend("large", values)
    pieces = valkey.set_pieces("large", values)

    def side(program, address, *arguments):
        seconds, total = native(program, "read", address, "large", *arguments)
        assert total == expected
        return seconds

    sides = {
        OURS: partial(side, "tensord", td.address),
        "Valkey": partial(side, "valkey", valkey.address, pieces),
    }
    return Figures.of(site.alternate(sides), floor=site.pass_floor(values.nbytes))


LINES = [
    *small_write_lines(
        "c.append",
        "C: acknowledged append",
        Target(0.35, first=0.7),
        "One client appends 16 float32 and waits for each reply, through a `td_appender` or a "
        "preformatted hiredis command",
        append,
    ),
    *small_write_lines(
        "c.pipelined",
        "C: 50 clients, 64 in flight",
        Target(3, unit=RATE),
        "One epoll loop, the same for both servers, drives 50 connections that each send 64 "
        "appends of 16 float32 and wait for their replies",
        pipelined,
    ),
    *small_write_lines(
        "c.nowait",
        "C: no-wait appends",
        Target(4, unit=RATE),
        "One writer appends 300,000 rows of 16 float32 and waits until all are applied, with "
        "hiredis keeping two pipelines of 1,000 in flight",
        stream,
    ),
    Line(
        "c.read",
        "C: read and sum 256 MiB",
        Target(0.45),
        "The same loop sums the result of `values`, which is mapped anew and unmapped each time, "
        "or Valkey's pipelined 1 MiB pieces as they arrive.",
        read,
    ),
]
