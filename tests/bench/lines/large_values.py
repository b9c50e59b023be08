"""A model's weights, and what calls of that size do to other clients."""

import multiprocessing
import time
from contextlib import contextmanager
from functools import partial

import numpy as np

import tensord

from ..data import MIB, matrix
from ..line import OURS, Figures, Line, Target
from ..site import timed

TENSORS = 256


def latest(site):
    daemon, flat = site.daemon(), matrix(site.size(128 * MIB))
    weights = {f"layer{i}.weight": part for i, part in enumerate(np.split(flat, TENSORS))}
    writer = site.connect(daemon).buffer("weights", max_rows=1, persist=False)
    reader, copy = site.connect(daemon)["weights"], flat.copy()

    def are_weights(newest):
        return all(np.array_equal(newest[1][name], part) for name, part in weights.items())

    def ours():
        writer.append(weights)
        return timed(reader.latest, are_weights)

    theirs = partial(timed, partial(np.copyto, copy, flat), lambda _: np.array_equal(copy, flat))
    return Figures.of(site.alternate({OURS: ours, "memcpy": theirs}))


def probe(address, pipe):
    """Makes small calls, and answers each question with the slowest since the last."""
    with tensord.connect(address) as td:
        worst = 0
        while True:
            start = time.perf_counter()
            td.append("small", 1.0)
            worst = max(worst, time.perf_counter() - start)
            if pipe.poll(1e-3):
                pipe.recv()
                pipe.send(worst)
                worst = 0


@contextmanager
def probing(address):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=probe, args=(address, theirs))
    process.start()
    theirs.close()

    def ask():
        ours.send(None)
        return ours.recv()

    try:
        yield ask
    finally:
        process.kill()
        process.join()


def worst_wait(site):
    daemon = site.daemon()
    prober = site.enter_context(probing(daemon.address))  # before there is much to fork
    td, values = site.connect(daemon), matrix(site.size(256 * MIB))
    positions = np.arange(site.size(5_000_000))
    priorities = 1.0 + positions % 7
    td.extend("replay", positions)

    def during(work):
        prober()
        work()
        return prober()

    def write():
        td.extend("large", values)
        td.delete("large")

    works = {
        "a write": write,
        "a fold": partial(td.accumulate, "sum", values[: len(values) // 2]),
        "priorities": partial(td.set_priorities, "replay", positions, priorities),
    }
    taken = site.alternate({name: partial(during, work) for name, work in works.items()})
    return Figures(max(taken.values()), {"5 ms": 5e-3}, context=taken)


LINES = [
    Line(
        "large.latest",
        "Latest of 128 MiB in 256 tensors",
        Target(0.1),
        "Another client's first `latest` after each write to a buffer of one row, against one copy "
        "between two arrays that are in memory.",
        latest,
    ),
    Line(
        "large.wait",
        "A small call's worst wait",
        Target(1),
        "The slowest of one process's appends, a millisecond apart, while another writes 256 MiB, "
        "folds 128 MiB or sets 5 million priorities. Each is the median of five, and the worst of "
        "the three counts.",
        worst_wait,
    ),
]
