"""The three uses of tensord, on a private daemon that goes when this ends.

Four workers train one classifier by adding their gradients to a shared accumulator. They log their
loss, and append what the model then says of fresh points to one buffer. tensorctl shows it all.
"""

import multiprocessing
import subprocess

import numpy as np
from numpy.typing import NDArray

import tensord

WORKERS, STEPS, BATCH = 4, 300, 64
Floats = NDArray[np.float64]


def draw_batch(random: np.random.Generator) -> tuple[Floats, Floats]:
    """Features of points in the plane, and whether each point lies inside a circle."""
    points = random.uniform(-2, 2, size=(BATCH, 2))
    inside = np.hypot(*points.T) < 1.5
    return np.column_stack([points, points**2, np.ones(BATCH)]), inside.astype(float)


def predict(features: Floats, weights: Floats) -> Floats:
    return 1 / (1 + np.exp(-features @ weights))


def work(rank: int) -> None:
    td, random = tensord.connect(), np.random.default_rng(rank)
    with td.run("circle", worker=rank) as run:
        for step in range(STEPS + 1):
            weights = td.tail("weights", step, timeout=60)["rows"][0]
            features, inside = draw_batch(random)
            chances = predict(features, weights)
            if step < STEPS:
                td.accumulate("gradient", features.T @ (chances - inside) / BATCH)
                loss = -np.log(np.where(inside, chances, 1 - chances)).mean()
                run.log({"loss": loss}, step=step)
    for point, chance, truth in zip(features[:, :2], chances, inside, strict=True):
        td.append("checks", {"point": point, "chance": chance, "right": round(chance) == truth})


def train(td: tensord.Client) -> None:
    gradient = td.accumulator("gradient", op="mean")
    shared_weights = td.buffer("weights", max_rows=1)
    weights = np.zeros(5)
    shared_weights.append(weights)
    with multiprocessing.Pool(WORKERS) as pool:
        working = pool.map_async(work, range(WORKERS), chunksize=1)
        for _ in range(STEPS):
            weights -= gradient.take(count=WORKERS, timeout=60)
            shared_weights.append(weights)
        working.get()


def show(what: str, command: str) -> None:
    print(f"\n# {what}\n$ tensorctl {command}", flush=True)
    subprocess.run(["tensorctl", *command.split()], check=True)


if __name__ == "__main__":
    with tensord.serve() as td:
        print(f"{WORKERS} workers train one model for {STEPS} steps, through a shared accumulator.")
        train(td)
        show("The loss that they logged", "plot circle/loss")
        show("What the daemon holds", "ls")
        show("All of them appended their checks of the model to one buffer", "shape checks")
        show("Its first rows", "values checks :4")
        show("A query in the daemon: the share that is right", "reduce checks mean --field right")
