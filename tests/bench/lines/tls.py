"""Both servers over TLS 1.3 on loopback, with the same certificate."""

import os
from functools import partial
from unittest import mock

import numpy as np

import tensord
from support.certificates import Authority
from support.ports import reserved_port

from ..data import MIB, ROW, as_rows, matrix, remove_rows
from ..line import OURS, Figures, Line, Target, small_write_lines
from ..site import timed
from ..valkey import APPENDS


def start_both(site, persist=False):
    authority = Authority(site.folder())
    pair = authority.issue()
    settings = {"TENSORD_TOKEN": "benchmark", "TENSORD_TLS_CA": str(authority.cert)}
    site.enter_context(mock.patch.dict(os.environ, settings))
    address = f"tls://127.0.0.1:{site.enter_context(reserved_port())}"
    site.daemon("--listen", address, *pair.flags, persist=persist)
    td = site.enter_context(tensord.connect(address, retry=0))
    return td, site.valkey(persist, tls=(site.enter_context(reserved_port()), authority, pair))


def append(site, persist):
    (td, valkey), count = start_both(site, persist), site.size(3000)

    def holds_all(rows):
        return len(rows) == count and (rows == ROW).all()

    def ours():
        write = td.buffer("rows").append
        return timed(lambda: write(ROW), lambda _: holds_all(remove_rows(td, "rows")), count)

    def theirs(command):
        return timed(
            lambda: valkey.client.execute_command(command, "rows", ROW.tobytes()),
            lambda _: holds_all(as_rows(valkey.remove_rows("rows", command))),
            count,
        )

    peers = {f"Valkey {command}": partial(theirs, command) for command in APPENDS}
    return Figures.of(site.alternate({OURS: ours, **peers}))


def read(site):
    (td, valkey), values = start_both(site), matrix(site.size(256 * MIB))
    td.extend("large", values)
    valkey.set_pieces("large", values)
    kept, check = np.empty_like(values), partial(np.isclose, values.sum())

    def theirs(depth):
        return timed(lambda: valkey.get_pieces("large", np.empty_like(values), depth).sum(), check)

    def theirs_in_place():
        kept.fill(0)
        return timed(lambda: valkey.get_pieces("large", kept, 4).sum(), check)

    sides = {
        OURS: partial(timed, lambda: td.values("large").sum(), check),
        "Valkey": partial(theirs, 1),
        "Valkey pipelined": partial(theirs, 4),
    }
    measured = site.alternate(sides)
    # A virtual machine that hands free pages back to its host is slow to give a new array.
    context = site.alternate({"Valkey into an array that is kept": theirs_in_place}, rounds=3)
    return Figures.of(measured, context=context)


LINES = [
    *small_write_lines(
        "tls.append",
        "TLS: acknowledged append",
        Target(0.8),
        "One Python process appends 16 float32 over TLS on loopback, and waits for each reply",
        append,
    ),
    Line(
        "tls.read",
        "TLS: read and sum 256 MiB",
        Target(0.8),
        "Over TLS on loopback, NumPy sums a new array: the one that `values` gives, or one that "
        "is filled by `GET`s of 1 MiB, singly or with 4 in flight.",
        read,
    ),
]
