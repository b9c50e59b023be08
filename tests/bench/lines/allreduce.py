"""Summing an array across Python processes."""

import os
import threading
from contextlib import contextmanager
from functools import partial
from multiprocessing.managers import BaseManager

import numpy as np

import tensord

from ..data import MIB
from ..line import OURS, Figures, Line, Target
from ..team import start_manager, together


class Meeting:
    """Lives in the manager, where each caller has a thread, so a round is one call."""

    def __init__(self, parties):
        self.values, self.total = [None] * parties, None
        self.barrier = threading.Barrier(parties, self._add)

    def _add(self):
        self.total = sum(self.values[1:], self.values[0]).tobytes()

    def allreduce(self, rank, data):
        self.values[rank] = np.frombuffer(data, np.float32)
        self.barrier.wait()
        return self.total


class MeetingManager(BaseManager):
    pass


MeetingManager.register("Meeting", Meeting)


@contextmanager
def join_tensord(address, parties, rank, values):
    with tensord.connect(address) as td:
        yield partial(td.allreduce, "sum", values, parties)


@contextmanager
def gloo_group(store, parties, rank):
    import torch
    from torch import distributed

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=parties)
    yield distributed
    distributed.destroy_process_group()


@contextmanager
def join_gloo(store, parties, rank, values):
    import torch

    tensor = torch.from_numpy(values)
    with gloo_group(store, parties, rank) as group:

        def allreduce():
            group.all_reduce(tensor)
            return values

        yield allreduce


@contextmanager
def join_meeting(meeting, parties, rank, values):
    yield lambda: np.frombuffer(meeting.allreduce(rank, values.tobytes()), np.float32)


def seconds_each(join, parties, size, rounds):
    def party(rank, clock):
        pattern = np.arange(size // 4, dtype=np.float32) % 1000
        values = np.empty_like(pattern)
        with join(parties, rank, values) as allreduce:
            for _ in range(3):
                values[:] = pattern * (rank + 1)
                assert np.array_equal(allreduce(), pattern * sum(range(parties + 1)))
            # gloo sums in place, and only zeros spare it a refill.
            values.fill(0)
            with clock:
                for step in range(rounds):
                    values[-1] = step
                    assert allreduce()[-1] == step * parties

    return together([partial(party, rank) for rank in range(parties)]) / rounds


def allreduce(site, parties, size, rounds, peer_rounds):
    import torch.distributed  # once, before the forks

    assert torch.distributed.is_gloo_available()
    address = site.daemon(persist=True).address
    meeting = start_manager(site, MeetingManager).Meeting(parties)
    run = partial(
        seconds_each, parties=parties, size=size, rounds=site.size(peer_rounds // parties)
    )
    sides = {
        OURS: lambda: run(partial(join_tensord, address), rounds=site.size(rounds // parties)),
        "gloo": lambda: run(partial(join_gloo, site.folder() / "store")),
        "Manager": lambda: run(partial(join_meeting, meeting)),
    }
    floor = site.round_trip_floor() if size < MIB else site.copy_floor(size)
    return Figures.of(site.alternate(sides, rounds=3), floor=floor)


LINES = [
    Line(
        f"py.allreduce.{words.replace(' ', '').lower()}.by{parties}",
        f"Python: allreduce {words}, {parties} processes",
        target,
        "Time for each sum of float32, against gloo in place on loopback with one PyTorch thread, "
        "and an object in a `multiprocessing` manager that takes one call a round.",
        partial(allreduce, parties=parties, size=size, rounds=rounds, peer_rounds=peer_rounds),
    )
    for words, size, parties, rounds, peer_rounds, target in [
        ("1 KiB", 1024, 2, 4000, 400, Target(0.4)),
        ("1 KiB", 1024, 4, 4000, 400, Target(0.4)),
        ("4 MiB", 4 * MIB, 2, 80, 40, Target(0.5, first=0.8)),
        ("4 MiB", 4 * MIB, 4, 80, 40, Target(0.3)),
    ]
]
