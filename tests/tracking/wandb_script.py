"""An ordinary W&B script. With `import wandb` instead, it runs on that library."""

import argparse
import io
import math
import os
import pickle

import numpy as np
import pandas as pd
import PIL.Image

from tensord import wandb

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.5)
parser.add_argument("--epochs", type=int, default=3)

wandb.login()
run = wandb.init(
    project="mnist",
    name="baseline",
    config=parser.parse_args(),
    tags=["small"],
    group="sgd",
    settings=wandb.Settings(console="off"),
)
wandb.config.update({"net": {"widths": (8, 4)}})
wandb.config.momentum = 0.9
config = wandb.config
wandb.define_metric("epoch")
wandb.define_metric("val/*", step_metric="epoch", summary="max")

predictions = wandb.Table(columns=["image", "guess"])
for epoch in range(config.epochs):
    for batch in range(2):
        wandb.log({"lr": config["lr"]}, commit=False)
        wandb.log({"train": {"loss": np.float32(1 / 2 ** (2 * epoch + batch))}, "epoch": epoch})
    pixels = np.full((4 + epoch, 4, 3), 50 * epoch, np.uint8)
    predictions.add_data(wandb.Image(pixels), epoch)
    wandb.log(
        {
            "val/acc": math.sin(epoch + 1),
            "examples": [wandb.Image(pixels, caption=f"number {n}") for n in range(epoch + 1)],
            "weights": wandb.Histogram(np.arange(10.0 + epoch)),
        }
    )

film = io.BytesIO()
PIL.Image.fromarray(pixels).save(film, "GIF")
film.seek(0)
scores = wandb.Table(dataframe=pd.DataFrame({"x": [1, 2], "y": [0.5, 0.25]}))
run.log({"predictions": predictions, "film": wandb.Video(film, format="gif")})
run.log({"scores": scores, "curve": wandb.plot.line(scores, "x", "y")})
run.summary["best_acc"] = run.summary["val/acc"]["max"]
assert (run.step, run.summary["epoch"], run.summary["train"]["loss"]) == (11, 2, 1 / 32)

checkpoint = os.path.join(run.dir, "model.pkl")
with open(checkpoint, "wb") as file:
    pickle.dump({"config": dict(config), "id": run.id}, file)
wandb.save(checkpoint, base_path=run.dir)
artifact = wandb.Artifact("model", type="model")
artifact.add_file(checkpoint)
run.log_artifact(artifact)
wandb.alert(title="Done", text="It trained.", level=wandb.AlertLevel.INFO)
wandb.finish()
assert wandb.run is None
