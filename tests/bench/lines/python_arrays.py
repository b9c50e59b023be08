"""Large arrays and batches from Python."""

from functools import partial

import numpy as np

from ..data import MIB, ROW, matrix, remove_rows
from ..line import OURS, Figures, Line, Target
from ..site import timed

RECORD = np.dtype([("obs", np.float32, ROW.size), ("action", np.int64), ("reward", np.float32)])
BATCH = 256


def write(site, again=False):
    td, valkey, values = site.client(), site.valkey(), matrix(site.size(256 * MIB))
    scratch = np.empty_like(values)

    def ours():
        work = partial(td.extend, "large", values)
        if again:
            work()
            td.delete("large")
        return timed(work, lambda _: np.array_equal(remove_rows(td, "large"), values))

    def theirs(depth):
        work = partial(valkey.set_pieces, "large", values, depth)
        if again:
            work()
            valkey.client.flushall()
        seconds = timed(work, lambda _: np.array_equal(valkey.get_pieces("large", scratch), values))
        valkey.client.flushall()
        return seconds

    sides = {OURS: ours, "Valkey": partial(theirs, 1), "Valkey pipelined": partial(theirs, 16)}
    return Figures.of(site.alternate(sides), floor=site.copy_floor(values.nbytes))


def read(site):
    td, valkey, values = site.client(), site.valkey(), matrix(site.size(256 * MIB))
    td.extend("large", values)
    valkey.set_pieces("large", values)
    scratch, check = np.empty_like(values), partial(np.isclose, values.sum())

    def theirs():
        scratch.fill(0)
        return timed(lambda: valkey.get_pieces("large", scratch).sum(), check)

    sides = {
        OURS: partial(timed, lambda: td.values("large").sum(), check),
        "Valkey": theirs,
        "NumPy's sum alone": partial(timed, values.sum, check),
    }
    measured = site.alternate(sides)
    context = {"NumPy's sum alone": measured.pop("NumPy's sum alone")}
    return Figures.of(measured, floor=site.pass_floor(values.nbytes), context=context)


def means(site, width):
    td, values = site.client(), matrix(site.size(256 * MIB), width)
    td.extend("large", values)
    # NumPy's float32 sums drift this far.
    check = partial(np.allclose, values.mean(0, np.float64), rtol=0.01)
    sides = {
        OURS: partial(timed, partial(td.reduce, "large", "mean"), check),
        "NumPy": partial(timed, partial(values.mean, 0), check),
    }
    return Figures.of(site.alternate(sides), floor=site.pass_floor(values.nbytes))


def records(count):
    """Each tells its own index, as `action`."""
    made = np.empty(count, RECORD)
    made["action"] = np.arange(count)
    made["reward"] = made["action"] % 1000
    made["obs"] = made["reward"][:, None] + ROW
    return made


def is_batch_of(held, batch):
    drawn = held[batch["action"]]
    whole = all(np.array_equal(batch[name], drawn[name]) for name in RECORD.names)
    return whole and len(drawn) == BATCH and len(set(batch["action"])) > BATCH / 2


def sample(site):
    td, valkey, held = site.client(), site.valkey(), records(site.size(1_000_000))
    td.extend("replay", held)
    packed = held.view(f"V{RECORD.itemsize}")
    for start in range(0, len(held), 10_000):
        valkey.client.mset(dict(enumerate(packed[start : start + 10_000].tolist(), start)))
    random = np.random.default_rng(0)

    def theirs():
        keys = random.integers(len(held), size=BATCH).tolist()
        return np.frombuffer(b"".join(valkey.client.mget(keys)), RECORD)

    check, repeats = partial(is_batch_of, held), site.size(500)
    sides = {
        OURS: partial(timed, partial(td["replay"].sample, BATCH), check, repeats),
        "Valkey MGET": partial(timed, theirs, check, repeats),
    }
    return Figures.of(site.alternate(sides), floor=site.round_trip_floor())


LINES = [
    Line(
        "py.write",
        "Python: write 256 MiB",
        Target(0.6),
        "One `extend` of a new buffer, against `SET`s of 1 MiB straight from the array, singly or "
        "16 to a pipeline; neither server persists.",
        write,
    ),
    Line(
        "py.write.again",
        "Python: write 256 MiB again",
        Target(0.6),
        "The same, just after each side has written and deleted as much. A virtual machine that "
        "hands free pages back to its host then has them at hand.",
        partial(write, again=True),
    ),
    Line(
        "py.read",
        "Python: read and sum 256 MiB",
        Target(0.45),
        "NumPy sums the result of `values`, which is mapped anew and unmapped each time, or an "
        "array that is kept between rounds and filled by `GET`s of 1 MiB.",
        read,
    ),
    *(
        Line(
            f"py.means.width{width}",
            f"Python: means of {width:,} columns",
            Target(1),
            "The daemon averages 256 MiB of float32 in float64, and NumPy its own copy in float32.",
            partial(means, width=width),
        )
        for width in (64, 4096)
    ),
    Line(
        "py.sample",
        "Python: sample 256 of 1 million",
        Target(0.2),
        "A uniform batch of 76-byte records as NumPy arrays, against one `MGET` of packed records.",
        sample,
    ),
]
