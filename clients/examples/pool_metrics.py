"""A pool of processes tries several learning rates, and one call compares their runs."""

from concurrent.futures import ProcessPoolExecutor

import tensord


def descend(rate: float) -> None:
    with tensord.connect() as td, td.run(f"sweep/lr={rate}", attrs={"lr": rate}) as run:
        x = 5.0
        for step in range(100):
            x -= rate * 2 * x
            run.log({"loss": x * x}, step=step)


if __name__ == "__main__":
    with tensord.serve() as td:
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(descend, [0.001, 0.01, 0.1, 1.0]))
        losses = {run["name"]: run["metrics"]["loss"]["last"] for run in td.runs("sweep/*")}
        for name, loss in losses.items():
            print(f"{name:16} {loss:.3g}")
        print("best:", min(losses, key=losses.__getitem__))
