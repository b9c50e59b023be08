"""Actors walk a corridor, a learner values its moves from shared replay, and a judge tests that.

Each place is stored once: a window of two rows also gives the place that came next.
"""

import multiprocessing
from contextlib import suppress

import numpy as np

import tensord

LENGTH = 6  # The reward is at the right end.
ACTORS, EPISODES = 2, 40
DISCOUNT, BATCH = 0.9, 32


def walk(values: np.ndarray, random: np.random.Generator, chance: float):
    """Yields the rows of one episode, with a random move now and then."""
    place = 0
    for _ in range(50):
        best = np.flatnonzero(values[place] == values[place].max())
        move = random.integers(2) if random.random() < chance else random.choice(best)
        after = max(place + 2 * move - 1, 0)
        yield {"place": place, "move": move, "reward": float(after == LENGTH - 1)}
        if (place := after) == LENGTH - 1:
            break
    yield {"place": place, "move": 0, "reward": 0.0}


def act(actor: int, replay: tensord.Buffer, policy: tensord.Buffer) -> None:
    random = np.random.default_rng(actor)
    for episode in range(actor, ACTORS * EPISODES, ACTORS):  # Actors keep their episodes apart.
        _, values = policy.latest()
        for row in walk(values, random, 0.3):
            # This waits while the actors are ahead of the learner.
            replay.append({"episode": episode, **row}, priority=2 if row["reward"] else None)


def learn_once(replay: tensord.Buffer, values: np.ndarray) -> None:
    batch, info = replay.sample(BATCH, window=(0, 2), prioritized=True, info=True, timeout=0.1)
    now, then = batch["place"].T
    move, reward = batch["move"][:, 0], batch["reward"][:, 0]
    errors = reward + DISCOUNT * values[then].max(1) - values[now, move]
    weights = (info["probabilities"] / info["min_probability"]) ** -0.4
    values[now, move] += 0.5 * weights * errors
    replay.set_priorities(info["positions"], abs(errors) + 0.1, id=info["id"], wait=False)


def judge(trials: tensord.Buffer, scores: tensord.Buffer) -> None:
    """If it dies, the trial that it had goes to the next judge."""
    with trials.claim(1, min_rows=1, lease=60) as rows:
        scores.append(len(list(walk(rows[0], np.random.default_rng(0), 0))) - 1)


if __name__ == "__main__":
    with tensord.serve() as td:
        replay = td.buffer(
            "replay",
            max_rows=100_000,
            episode="episode",
            new_priority="held",
            sample_after=60,
            samples_per_insert=8,
            sample_slack=4 * BATCH,
        )
        policy = td.buffer("policy", max_rows=1)
        trials, scores = td.buffer("trials", max_rows=4, on_full="wait"), td.buffer("scores")
        values = np.zeros((LENGTH, 2))
        policy.append(values)

        actors = [
            multiprocessing.Process(target=act, args=(n, replay, policy)) for n in range(ACTORS)
        ]
        judging = multiprocessing.Process(target=judge, args=(trials, scores))
        for process in (*actors, judging):
            process.start()
        while any(actor.is_alive() for actor in actors):
            with suppress(tensord.TimeoutError):  # The learner is ahead, or the actors are done.
                learn_once(replay, values)
                policy.append(values)
        trials.append(values)
        judging.join()
        print(f"after {len(replay)} steps, the way takes {scores[-1]} moves")
