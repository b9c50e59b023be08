"""Windows, against replay libraries that run in the learner's own process."""

import logging
from functools import partial

import numpy as np

from ..line import OURS, Figures, Line, Target
from ..site import timed

BATCH, ACTORS, EPISODE = 32, 32, 200
STACK, SEQUENCE = 4, 40


def are_consecutive(steps, length):
    steps = np.asarray(steps)
    return steps.shape == (BATCH, length) and (np.diff(steps) == 1).all()


def stacks(site):
    import cpprb

    td, count = site.client(), site.size(25_600)
    replay = td.buffer("replay", max_rows=count, episode="episode")
    members = {"obs": {"shape": (84, 84, STACK), "dtype": np.uint8}}
    members |= {"action": {"dtype": np.int64}, "reward": {}, "done": {}}
    theirs = cpprb.ReplayBuffer(count, members, next_of="obs", stack_compress="obs")
    steps = np.arange(EPISODE)
    frames = np.arange(EPISODE + STACK, dtype=np.uint8)[:, None, None] + np.zeros((84, 84), "uint8")
    stacked = np.lib.stride_tricks.sliding_window_view(frames, STACK, axis=0)
    scalars = {"action": steps, "reward": steps.astype(np.float32), "done": steps == EPISODE - 1}
    for episode in range(count // EPISODE):
        replay.extend({"frame": frames[:EPISODE], "episode": steps * 0 + episode, **scalars})
        theirs.add(obs=stacked[:-1], next_obs=stacked[1:], **scalars)
        theirs.on_episode_end()

    def ours():
        batch = replay.sample(BATCH, window=(1 - STACK, 2))
        return batch["frame"][:, :STACK], batch["frame"][:, 1:]

    def check_ours(states):
        return all(are_consecutive(each[:, :, 83, 83], STACK) for each in states)

    def check_theirs(batch):
        return all(are_consecutive(batch[key][:, 83, 83], STACK) for key in ("obs", "next_obs"))

    repeats = site.size(200)
    sides = {
        OURS: partial(timed, ours, check_ours, repeats),
        "cpprb": partial(timed, partial(theirs.sample, BATCH), check_theirs, repeats),
    }
    return Figures.of(site.alternate(sides), floor=site.copy_floor(BATCH * (STACK + 1) * 84 * 84))


def sequences(site):
    import torch
    from tensordict import TensorDict
    from torchrl.data import LazyTensorStorage, SliceSampler, TensorDictReplayBuffer

    logging.getLogger("torchrl").setLevel(logging.WARNING)
    td, length = site.client(), max(site.size(6400), EPISODE)
    step, actor = np.meshgrid(np.arange(length), np.arange(ACTORS))  # an actor to a row
    columns = {
        "obs": step[..., None].repeat(16, -1).astype(np.float32),
        "action": step,
        "reward": step.astype(np.float32),
        "episode": step // EPISODE * ACTORS + actor,
    }
    replay = td.buffer("replay", max_rows=step.size, episode="episode")
    replay.extend({name: np.concatenate(each.swapaxes(0, 1)) for name, each in columns.items()})

    def theirs(cache):
        sampler = SliceSampler(slice_len=SEQUENCE, traj_key="episode", cache_values=cache)
        storage = LazyTensorStorage(step.size)
        buffer = TensorDictReplayBuffer(
            storage=storage, sampler=sampler, batch_size=BATCH * SEQUENCE
        )
        rows = {name: torch.from_numpy(np.concatenate(each)) for name, each in columns.items()}
        buffer.extend(TensorDict(rows, [step.size]))
        return buffer.sample

    def check(batch):
        return are_consecutive(batch["obs"].reshape(BATCH, SEQUENCE, -1)[..., -1], SEQUENCE)

    ours, repeats = partial(replay.sample, BATCH, window=(0, SEQUENCE)), site.size(200)
    sides = {
        OURS: partial(timed, ours, check, repeats),
        "TorchRL": partial(timed, theirs(False), check, repeats),
        "TorchRL cached": partial(timed, theirs(True), check, repeats),
    }
    return Figures.of(site.alternate(sides), floor=site.round_trip_floor())


LINES = [
    Line(
        "replay.stacks",
        "Replay: sample 32 stacks of 4 frames",
        Target(1.3),
        "A state and the next, each of four `uint8[84, 84]`, from 25,600 frames that are stored "
        "once: a window of five, against cpprb's `stack_compress` and `next_of`.",
        stacks,
    ),
    Line(
        "replay.sequences",
        "Replay: sample 32 sequences of 40, from 32 actors",
        Target(0.2),
        "From 204,800 rows of 84 bytes, in episodes of 200. Ours arrive interleaved. TorchRL's "
        "`SliceSampler` gets each actor's in one piece, and may cache where episodes end.",
        sequences,
    ),
]
