"""Prioritized replay."""

from functools import partial

import numpy as np

from ..line import OURS, Figures, Line, Target
from ..site import timed

BATCH = 256
ALPHA, BETA = 0.6, 0.4


def transitions(count):
    random = np.random.default_rng(0)
    widths = {"obs": 17, "act": 6, "rew": 1, "next_obs": 17, "done": 1}
    return {name: random.random((count, width), np.float32) for name, width in widths.items()}


def sample_and_update(site):
    import cpprb

    count = site.size(1_000_000)
    rows, priorities = transitions(count), np.random.default_rng(1).random(count) + 0.01
    errors = priorities[:BATCH].copy()
    replay = site.client().buffer("replay", max_rows=count, persist=False)
    replay.extend(rows, priorities=priorities**ALPHA)
    members = {name: {"shape": column.shape[1]} for name, column in rows.items()}
    peer = cpprb.PrioritizedReplayBuffer(count, members, alpha=ALPHA)
    peer.add(**rows, priorities=priorities)

    def ours():
        batch, info = replay.sample(BATCH, prioritized=True, info=True)
        batch["weights"] = (info["probabilities"] / info["min_probability"]) ** -BETA
        replay.set_priorities(info["positions"], errors**ALPHA, wait=False)
        return batch

    def theirs():
        batch = peer.sample(BATCH, beta=BETA)
        peer.update_priorities(batch["indexes"], errors)
        return batch

    def check(batch):
        return batch["obs"].shape == (BATCH, 17) and 0 < batch["weights"].max() <= 1.001

    sides = {OURS: ours, "cpprb": theirs}
    repeats = site.size(1000)
    return Figures.of(
        site.alternate({name: partial(timed, work, check, repeats) for name, work in sides.items()})
    )


LINES = [
    Line(
        "replay.prioritized",
        "Sample 256 by priority, and update",
        Target(0.4),
        "From a million rows of 168 bytes, with importance weights, against cpprb in the learner's "
        "own process. Our update does not wait, and the next sample sees it.",
        sample_and_update,
    )
]
