"""Adding to a few places of a large accumulator."""

import time

import numpy as np

from ..line import Figures, Line, Target

LARGE, SMALL = 10_000_000, 100_000


def sparse_adds(site):
    td, calls, random = site.client(), site.size(1000), np.random.default_rng(0)

    def side(places, each):
        sums = td.accumulator(f"{places}/{each}", shape=(places,), dtype="float32")
        values = np.ones(each, np.float32)

        def run():
            batches = list(random.integers(places, size=(calls, each)))
            start = time.perf_counter()
            for indices in batches:
                sums.add(values, indices=indices)
            seconds = time.perf_counter() - start
            assert sums.value.sum(dtype=float) == sums.count * each
            return seconds

        return run

    def both(each):
        taken = site.alternate({n: side(site.size(n), each) for n in (LARGE, SMALL)})
        return taken[LARGE], taken[SMALL]

    large, small = both(1000)
    context = dict(zip(["one index", "one index into 100,000"], both(1), strict=True))
    return Figures(large, {"100,000 places": small}, context=context)


LINES = [
    Line(
        "sparse.add",
        "1,000 sparse adds into 10 million places",
        Target(1.5),
        "Acknowledged adds of `float32`, each at 1,000 fresh random indices, against the same into "
        "100,000 places. The whole value is read between rounds.",
        sparse_adds,
    )
]
