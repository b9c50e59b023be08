"""Tiny training runs for test_trainers.py. The argument is a daemon that it may stop."""

import pickle
import sys
from contextlib import suppress

import lightning
import torch
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.utilities import rank_zero_only

import tensord
from tensord.lightning import Logger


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


def fit(logger, epochs=2, checkpoint=None, each_batch=None):
    trainer = lightning.Trainer(
        logger=logger,
        max_epochs=epochs,
        accelerator="cpu",
        log_every_n_steps=1,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=[LambdaCallback(on_train_batch_end=each_batch)] if each_batch else [],
    )
    data = torch.utils.data.DataLoader(torch.rand(4, 2))
    trainer.fit(Model(0.1, {"act": "ReLU"}), data, data, ckpt_path=checkpoint)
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

with suppress(ZeroDivisionError):
    fit(Logger("broken"), each_batch=lambda *_: 1 / 0)

doomed = tensord.connect(sys.argv[1], retry=0.1)
lost = fit(
    Logger("lost", client=doomed),
    each_batch=lambda trainer, *_: trainer.global_step == 2 and doomed.shutdown(),
)
assert lost.global_step == 8
assert fit(Logger("never", client=tensord.Client(sys.argv[1], retry=0.1))).global_step == 8
