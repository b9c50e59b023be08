"""Tiny training runs for test_trainers.py. The argument is a daemon that it may stop."""

import pickle
import sys
from contextlib import suppress
from pathlib import Path

import lightning
import lightning.pytorch.cli
import pytorch_lightning.cli
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from lightning.pytorch.utilities import rank_zero_only

import tensord
from tensord.lightning import Logger

DOOMED = sys.argv.pop()


class Model(lightning.LightningModule):
    def __init__(self, lr, net):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch, index):
        loss = self.layer(batch).square().mean()
        self.log_dict({"loss": loss, "seen": float(self.global_step)})
        return loss

    def validation_step(self, batch, index):
        self.log("val", self.layer(batch).mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)


class Counter(Model):
    """Logs where it is in the training, on each kind of axis."""

    def training_step(self, batch, index):
        self.log("batch", float(self.global_step), on_step=True, on_epoch=True, reduce_fx="max")
        if self.hparams.net == "own step":
            self.log("step", 100.0 + self.global_step // 2, on_epoch=True, reduce_fx="max")
        return self.layer(batch).square().mean()

    def validation_step(self, batch, index):
        self.log("val", 10.0 * self.current_epoch + index, on_step=True, on_epoch=True)

    def on_train_batch_end(self, *_):
        self.logger.experiment.add_scalar("by hand", self.global_step, 1000 * self.global_step)


def fit(logger, epochs=2, checkpoint=None, each_batch=None, model=None, callbacks=()):
    trainer = lightning.Trainer(
        logger=logger,
        max_epochs=epochs,
        accelerator="cpu",
        log_every_n_steps=1,
        val_check_interval=2 if isinstance(model, Counter) else 1.0,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=[LambdaCallback(on_train_batch_end=each_batch)] if each_batch else [*callbacks],
    )
    data = torch.utils.data.DataLoader(torch.rand(4, 2))
    trainer.fit(model or Model(0.1, {"act": "ReLU"}), data, data, ckpt_path=checkpoint)
    return trainer


# As Lightning marks every process but the first.
rank_zero_only.rank = 1
other_rank = Logger("other rank")
other_rank.log_hyperparams({"lr": 1})
other_rank.log_metrics({"loss": 1}, 0)
other_rank.experiment.log({"loss": 1})
other_rank.finalize("success")
rank_zero_only.rank = 0

logger = Logger("fit", client=tensord.connect())
logger.log_hyperparams({"lr": 1, "optimizer": torch.optim.SGD, "decay": torch.tensor(0.5)})
fit(pickle.loads(pickle.dumps(logger)))

fit(Logger("resumed"), 1).save_checkpoint("early.ckpt")
for epochs in (2, 3):
    fit(Logger("resumed"), epochs, "early.ckpt")


MOMENTS = {
    "epoch": {"save_on_train_epoch_end": True},
    "validation": {"save_on_train_epoch_end": False},
    "batch": {"every_n_train_steps": 5},
    "batch that is validated": {"every_n_train_steps": 2},
    "last batch": {"every_n_train_steps": 4},
}
for axis in "batches", "own step":
    fit(Logger(f"whole/{axis}"), 3, model=Counter(0.1, axis))
    for moment, when in MOMENTS.items():
        name = f"parts/{axis}/{moment}"
        saver = ModelCheckpoint(name, "{step:02}", save_top_k=-1, **when)
        fit(Logger(name), 3, model=Counter(0.1, axis), callbacks=[saver])
        fit(Logger(name), 3, min(Path(name).glob("*.ckpt")), model=Counter(0.1, axis))


def from_the_command_line(package):
    class Tiny(package.LightningModule):
        def __init__(self, width: int = 1):
            super().__init__()
            self.save_hyperparameters()
            self.layer = torch.nn.Linear(2, width)

        training_step = Model.training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

        def train_dataloader(self):
            return torch.utils.data.DataLoader(torch.rand(2, 2))

    trainer = {
        "logger": {
            "class_path": "tensord.lightning.Logger",
            "init_args": {"name": package.__name__},
        },
        "profiler": {"class_path": "SimpleProfiler", "init_args": {"filename": "profile"}},
        "default_root_dir": "root",
        "accelerator": "cpu",
        "max_epochs": 1,
        "log_every_n_steps": 1,
    }
    package.cli.LightningCLI(Tiny, args={"fit": {"model": {"width": 3}, "trainer": trainer}})


from_the_command_line(lightning.pytorch)
from_the_command_line(pytorch_lightning)

with suppress(ZeroDivisionError):
    fit(Logger("broken"), each_batch=lambda *_: 1 / 0)

doomed = tensord.connect(DOOMED, retry=0.1)
lost = fit(
    Logger("lost", client=doomed),
    each_batch=lambda trainer, *_: trainer.global_step == 2 and doomed.shutdown(),
)
assert lost.global_step == 8
assert fit(Logger("never", client=tensord.Client(DOOMED, retry=0.1))).global_step == 8
