"""Replay, beside a buffer that lives in the learner's own process."""

from functools import partial

import numpy as np

from ..line import OURS, Figures, Line, Target
from ..site import timed

SMALL, IMAGE = ((8,), np.float32), ((4, 84, 84), np.uint8)
ADDED = 64


def transitions(first, count, shape, dtype):
    """Each tells its own index, as `act`."""
    index = np.arange(first, first + count)
    level = (index % 251).astype(dtype).reshape(-1, *[1] * len(shape))
    obs = np.broadcast_to(level, (count, *shape)).copy()
    scalar = index.astype(np.float32)
    return {"obs": obs, "next_obs": obs + 1, "act": index, "rew": scalar, "done": scalar % 2}


def is_whole(batch, count):
    level = batch["act"].ravel() % 251
    ends = batch["obs"].reshape(count, -1)[:, 0], batch["next_obs"].reshape(count, -1)[:, -1] - 1
    return all(np.array_equal(end, level) for end in ends)


def full_buffers(site, size, kind):
    import cpprb

    fields = {
        name: {"shape": rows.shape[1:] or 1, "dtype": rows.dtype}
        for name, rows in transitions(0, 1, *kind).items()
    }
    ours = site.client().buffer("replay", max_rows=size, persist=False)
    theirs = cpprb.ReplayBuffer(size, fields)
    step = ADDED if kind is IMAGE else 10_000
    for first in range(0, size, step):
        rows = transitions(first, step, *kind)
        ours.extend(rows)
        theirs.add(**{name: column[: size - first] for name, column in rows.items()})
    return ours, theirs


def sample(site, size, kind, count):
    ours, theirs = full_buffers(site, site.size(size), kind)
    check, repeats = partial(is_whole, count=count), site.size(1000)
    sides = {
        OURS: partial(timed, partial(ours.sample, count), check, repeats),
        "cpprb": partial(timed, partial(theirs.sample, count), check, repeats),
    }
    return Figures.of(site.alternate(sides))


def add_images(site):
    size, rows = site.size(8192), transitions(0, ADDED, *IMAGE)
    ours, theirs = full_buffers(site, size, IMAGE)
    repeats = 2 * size // ADDED

    def holds_them(batch):
        return is_whole(batch, 32) and batch["act"].max() < ADDED

    def side(add, buffer):
        return partial(timed, add, lambda _: holds_them(buffer.sample(32)), repeats)

    sides = {
        OURS: side(partial(ours.extend, rows), ours),
        "cpprb": side(partial(theirs.add, **rows), theirs),
    }
    return Figures.of(site.alternate(sides))


LINES = [
    Line(
        "replay.sample.small",
        "Replay: sample 256 small rows",
        Target(0.5),
        "A uniform batch from a million rows of two vectors of 8 float32 and three scalars, "
        "against cpprb in the sampling process.",
        partial(sample, size=1_000_000, kind=SMALL, count=256),
    ),
    Line(
        "replay.sample.images",
        "Replay: sample 32 image rows",
        Target(1.3),
        "The same from 8,192 rows of two images of 4 by 84 by 84 bytes and three scalars.",
        partial(sample, size=8192, kind=IMAGE, count=32),
    ),
    Line(
        "replay.add.images",
        "Replay: add 64 image rows",
        Target(3),
        "One `extend` of that buffer once it is full, against cpprb's `add`.",
        add_images,
    ),
]
