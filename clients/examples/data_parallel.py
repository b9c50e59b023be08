"""Four workers fit one linear model, each on its own data, by averaging their gradients."""

import multiprocessing

import numpy as np

import tensord

WORKERS = 4
TRUE_WEIGHTS = np.array([2.0, -3.0, 1.0])


def train(rank: int) -> None:
    td = tensord.connect()
    run = td.run("linear", worker=rank)
    random = np.random.default_rng(rank)
    weights = np.zeros(3)
    for step in range(100):
        inputs = random.normal(size=(32, 3))
        errors = inputs @ (weights - TRUE_WEIGHTS)
        gradient = inputs.T @ errors / len(inputs)
        weights -= 0.2 * td.allreduce(
            "gradient", gradient, parties=WORKERS, op="mean", round=step, rank=rank, timeout=60
        )
        run.log({"loss": np.mean(errors**2)}, step=step)
    td.append("weights", weights)


if __name__ == "__main__":
    with tensord.serve() as td:
        with multiprocessing.Pool(WORKERS) as pool:
            pool.map(train, range(WORKERS), chunksize=1)
        loss = td.series("linear/loss")["mean"]
        print(f"loss: from {loss[0]:.2g} to {loss[-1]:.2g}")
        print("weights:", td["weights"][0].round(3))
