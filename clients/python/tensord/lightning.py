"""A logger for PyTorch Lightning."""

import os
import time
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from tensord import _training
from tensord._client import Client
from tensord._run import Run

try:
    from lightning.pytorch import Callback, loggers
    from lightning.pytorch.loggers.logger import rank_zero_experiment
    from lightning.pytorch.utilities import rank_zero_only
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}; in tensord's source directory, run: pip install '.[lightning]'"
    ) from error

__all__ = ["Logger"]

_STATUSES = {"success": "finished"}


class Logger(loggers.Logger):
    """Logs to the run `name`, from rank 0. With no name, it makes one from the time."""

    def __init__(self, name: str | None = None, *, client: Client | None = None) -> None:
        super().__init__()
        self._name = name or f"lightning/{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}"
        self._client = client
        self._run: Run | None = None

    @property
    def name(self) -> str:
        return self._name

    @property
    def version(self) -> str:
        """Empty, since the name alone tells runs apart."""
        return ""

    @property
    @rank_zero_experiment
    def experiment(self) -> Run:
        """The run. On other ranks, an object that ignores every call."""
        if self._run is None:
            self._run = _training.open_run(self._client, self._name)
        return self._run

    @rank_zero_only
    def log_hyperparams(self, params: dict[str, Any] | Namespace, *_: Any, **__: Any) -> None:
        settings = vars(params) if isinstance(params, Namespace) else params
        self.experiment.set_attrs(_training.to_attrs(settings))

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        self.experiment.log(dict(metrics), None if step is None else int(step))

    @rank_zero_only
    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """Lightning calls this as each stage starts. It is a logger's only way to the trainer."""
        self.experiment.__enter__()
        trainer = getattr(model, "_trainer", None)
        if trainer and not any(isinstance(each, _Rewinder) for each in trainer.callbacks):
            trainer.callbacks.append(_Rewinder())

    @rank_zero_only
    def finalize(self, status: str) -> None:
        if self._run is not None:
            _training.finish(self._run, _STATUSES.get(status, status))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_run": None}


class _Rewinder(Callback):
    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if trainer.ckpt_path is None or not trainer.is_global_zero:
            return
        # Loggers count batches, which `global_step` outruns where there are several optimizers.
        step = getattr(trainer.fit_loop.epoch_loop, "_batches_that_stepped", trainer.global_step)
        for logger in trainer.loggers:
            if isinstance(logger, Logger):
                _training.rewind(logger.experiment, step)
