"""Barriers, broadcasts and gathers across Python processes."""

from contextlib import contextmanager
from functools import partial

import numpy as np

import tensord

from ..data import MIB
from ..line import OURS, Figures, Line, Target
from ..team import together
from .allreduce import gloo_group


@contextmanager
def join_tensord(address, parties, rank, values):
    with tensord.connect(address) as td:
        yield {
            "barrier": partial(td.barrier, "b", parties),
            "broadcast": partial(td.broadcast, "b", None if rank else values, parties),
            "allgather": partial(td.allgather, "b", values, parties, rank=rank),
        }


@contextmanager
def join_gloo(store, parties, rank, values):
    import torch

    gathered = np.zeros(parties * len(values), np.float32)
    own, pieces = torch.from_numpy(values), list(torch.from_numpy(gathered).chunk(parties))
    with gloo_group(store, parties, rank) as group:

        def broadcast():
            group.broadcast(own, 0)
            return values

        def allgather():
            group.all_gather(pieces, own)
            return gathered

        yield {"barrier": group.barrier, "broadcast": broadcast, "allgather": allgather}


def seconds_each(join, method, parties, size, rounds):
    def party(rank, clock):
        pattern = np.arange(size // 4, dtype=np.float32) % 1000
        values = pattern + rank
        givers = range(parties if method == "allgather" else 1)
        expected = np.concatenate([pattern + giver for giver in givers])
        with join(parties, rank, values) as calls:
            call = calls[method]
            for _ in range(3):
                result = call()
                assert method == "barrier" or np.array_equal(result, expected)
            with clock:
                for step in range(rounds):
                    values[-1] = step if rank in givers else -1
                    result = call()
                    # Linux may put off mapping until a read, and then maps 64 KiB or more.
                    assert method == "barrier" or result[::-16384].max() >= result[-1] == step

    return together([partial(party, rank) for rank in range(parties)]) / rounds


def collective(site, method, parties, size, rounds, peer_rounds):
    import torch.distributed  # once, before the forks

    assert torch.distributed.is_gloo_available()
    address = site.daemon(persist=True).address

    def run(join, place, rounds):
        count = site.size(rounds // parties)
        return seconds_each(partial(join, place), method, parties, size, count)

    sides = {
        OURS: lambda: run(join_tensord, address, rounds),
        "gloo": lambda: run(join_gloo, site.folder() / "store", peer_rounds),
    }
    floor = site.round_trip_floor() if size < MIB else site.copy_floor(size)
    return Figures.of(site.alternate(sides, rounds=3), floor=floor)


def line(method, words, parties, **counts):
    return Line(
        ".".join(filter(None, ["py", method, words.replace(" ", "").lower(), f"by{parties}"])),
        f"Python: {method} {words}".strip() + f", {parties} processes",
        Target(0.4),
        "Time for each call, with a read from each 64 KiB of its result. A size is that of one "
        "party's float32. gloo fills arrays made beforehand, on loopback with one PyTorch thread.",
        partial(collective, method=method, parties=parties, **counts),
    )


SMALL = {"size": 1024, "rounds": 4000, "peer_rounds": 400}
LARGE = {"size": 4 * MIB, "rounds": 80, "peer_rounds": 40}
LINES = [
    line(method, words, parties, **counts)
    for method, words, counts in [
        ("barrier", "", SMALL),
        ("broadcast", "1 KiB", SMALL),
        ("broadcast", "4 MiB", LARGE),
        ("allgather", "1 KiB", SMALL),
        ("allgather", "4 MiB", LARGE),
    ]
    for parties in (2, 4)
]
