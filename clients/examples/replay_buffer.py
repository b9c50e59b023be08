"""Actors pull the arms of a bandit, and a learner values the arms from a shared replay buffer."""

import multiprocessing

import numpy as np

import tensord

PAYOUTS = np.array([0.1, 0.4, 0.2, 0.9])
ACTORS = 2


def act(seed: int, replay: tensord.Buffer, policy: tensord.Buffer) -> None:
    random = np.random.default_rng(seed)
    seen, values = None, np.zeros(len(PAYOUTS))
    for _ in range(500):
        if news := policy.latest(after=seen):
            seen, values = news
        arm = random.integers(len(values)) if random.random() < 0.3 else values.argmax()
        replay.append({"arm": arm, "reward": random.normal(PAYOUTS[arm], 0.1)}, wait=False)


def learn(replay: tensord.Buffer, policy: tensord.Buffer) -> None:
    values = np.zeros(len(PAYOUTS))
    for step in range(100):
        replay.client.tail(replay.name, 10 * step, limit=1, timeout=60)  # keep behind the actors
        batch, info = replay.sample(32, prioritized=True, info=True)
        errors = batch["reward"] - values[batch["arm"]]
        np.add.at(values, batch["arm"], 0.02 * errors)
        replay.set_priorities(info["positions"], abs(errors) + 0.01)
        policy.append(values)


if __name__ == "__main__":
    with tensord.serve() as td:
        replay = td.buffer("replay", max_rows=100_000)
        policy = td.buffer("policy", max_rows=1)
        actors = [
            multiprocessing.Process(target=act, args=(seed, replay, policy))
            for seed in range(ACTORS)
        ]
        for actor in actors:
            actor.start()
        learn(replay, policy)
        for actor in actors:
            actor.join()
        print(f"after {len(replay)} pulls, the best arm is {policy[-1].argmax()}")
