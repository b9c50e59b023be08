"""Coming back from disk."""

import time

import numpy as np

import tensord
from support.daemon import wait_until

from ..data import GIB, MIB, matrix
from ..line import OURS, Figures, Line, Target


def restart(site):
    daemon, valkey = site.daemon(persist=True), site.valkey(persist=True)
    values = matrix(site.size(GIB))
    with tensord.connect(daemon.address) as td:
        for piece in np.split(values, values.nbytes // MIB):
            td.extend("large", piece)
        td.flush(sync=True)
    valkey.set_pieces("large", values)
    # Valkey loads a rewritten file faster than it replays commands.
    valkey.client.bgrewriteaof()
    wait_until(lambda: not valkey.client.info()["aof_rewrite_in_progress"], "Valkey's rewrite")
    scratch = np.empty_like(values)

    def read_ours():
        with tensord.connect(daemon.address) as td:
            return td.values("large")

    def side(server, read):
        server.stop()
        start = time.perf_counter()
        server.start()
        seconds = time.perf_counter() - start
        assert np.array_equal(read(), values)
        return seconds

    sides = {
        OURS: lambda: side(daemon, read_ours),
        "Valkey": lambda: side(valkey, lambda: valkey.get_pieces("large", scratch)),
    }
    return Figures.of(site.alternate(sides, rounds=3), floor=site.copy_floor(values.nbytes))


LINES = [
    Line(
        "restart",
        "Restart with 1 GiB",
        Target(0.5),
        "From starting the server to its first answer, with its files in the page cache, after "
        "1 MiB writes and, for Valkey, a rewrite of its append-only file.",
        restart,
    )
]
