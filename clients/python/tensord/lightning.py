"""A logger for PyTorch Lightning, as the package `lightning` or `pytorch_lightning`."""

import importlib
import importlib.util
import math
import os
import sys
import time
from collections.abc import Mapping
from typing import Any

from tensord import _training
from tensord._client import Client
from tensord._errors import InvalidError
from tensord._extras import how_to_install
from tensord._run import Run
from tensord._summary import SummaryWriter

__all__ = ["Logger"]


def _packages() -> list[Any]:
    """Each has classes of its own, and takes only their subclasses."""
    names = ["lightning.pytorch", "pytorch_lightning"]
    found = [name for name in names if name in sys.modules]
    found = found or [name for name in names if importlib.util.find_spec(name.split(".")[0])]
    if not found:
        raise ModuleNotFoundError(f"No module named 'lightning'; {how_to_install('lightning')}")
    return [importlib.import_module(name) for name in found]


_PACKAGES = _packages()
_Logger: Any = type("_Logger", tuple(each.loggers.Logger for each in _PACKAGES), {})
_Callback: Any = type("_Callback", tuple(each.Callback for each in _PACKAGES), {})
rank_zero_only = _PACKAGES[0].utilities.rank_zero_only
rank_zero_experiment = _PACKAGES[0].loggers.logger.rank_zero_experiment

_IN_CHECKPOINT = "tensord"


class Logger(_Logger):
    """Logs to the run `name`, from rank 0. With no name, it makes one from the time."""

    def __init__(
        self,
        name: str | None = None,
        *,
        save_dir: str | None = None,
        system: bool = False,
        client: Client | None = None,
    ) -> None:
        super().__init__()
        launch = _training.launch_stamp()
        self._name = name or f"lightning/{launch}"
        self._save_dir = save_dir and os.fspath(save_dir)
        self._log_dir = os.path.join(save_dir or "", self._name, launch if name else "")
        self._system = system
        self._client = client
        self._run: Run | None = None
        self._has_begun = False
        self._log_time: float | None = None

    @property
    def name(self) -> str:
        return self._name

    @property
    def version(self) -> str:
        """Empty, since the name alone tells runs apart."""
        return ""

    @property
    def save_dir(self) -> str | None:
        return self._save_dir

    @property
    def log_dir(self) -> str:
        """New for each launch, since LightningCLI will not overwrite its config."""
        return self._log_dir

    @property
    @rank_zero_experiment
    def experiment(self) -> Run:
        """The run, with a SummaryWriter's `add_*`. On other ranks it ignores every call."""
        if self._run is None:
            run = self._run = _training.open_run(self._client, self._name, self._system)
            writer = SummaryWriter._on(run)
            adders = {name: getattr(writer, name) for name in dir(writer) if name[:4] == "add_"}
            vars(run).update(adders, log=self._log)
        return self._run

    def _log(self, values: Any, step: int | None = None, *, time: float | None = None) -> None:
        Run.log(self.experiment, values, step, time=self._log_time if time is None else time)

    def _begin(self) -> None:
        self._has_begun = True
        self.experiment.__enter__()

    @rank_zero_only
    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        self.experiment.set_attrs(_training.to_attrs(params))

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if not self._has_begun:
            self._begin()
        self._log(metrics, None if step is None else int(step))

    @rank_zero_only
    def log_graph(self, model: Any, input_array: Any = None) -> None:
        """Lightning calls this as each stage starts. It is a logger's only way to the trainer."""
        self._begin()
        trainer = getattr(model, "_trainer", None)
        if trainer and not any(isinstance(each, _Rewinder) for each in trainer.callbacks):
            trainer.callbacks.append(rewinder := _Rewinder())
            # The other callbacks have been shown the checkpoint already.
            loaded = getattr(trainer._checkpoint_connector, "_loaded_checkpoint", {})
            rewinder.on_load_checkpoint(trainer, model, loaded)

    @rank_zero_only
    def finalize(self, status: str) -> None:
        self._log_time = None
        if self._run is None:
            return
        error: BaseException | str | None = None
        if status not in ("success", "finished"):
            # Lightning calls this while it handles the exception, which for SIGTERM is an exit.
            error = sys.exception() or status
            error = type(error).__name__ if isinstance(error, SystemExit) else error
        self._run.close(error)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_run": None, "_has_begun": False}


# The trainer asks only this class and TensorBoard's for `log_dir`. It asks others for `save_dir`,
# which would move the checkpoints out of its root directory.
for _package in _PACKAGES:
    _package.loggers.CSVLogger.register(Logger)


class _Rewinder(_Callback):
    """Keeps the moment of each checkpoint in it. What was logged later is abandoned by a resume.

    Steps could not tell, as each metric may have its own. A batch's results, a validation and an
    epoch's results may all follow the saving, and a resume does not repeat them. So until the next
    batch starts, rows get the checkpoint's time.
    """

    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}
        self._validation_follows = False

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        self._loaded = checkpoint.get(_IN_CHECKPOINT, {})

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        # An earlier machine's clock may have been ahead, and its rows must stay.
        now = max(time.time(), self._loaded.get("time", 0))
        steps = dict(_validation_steps(trainer))
        if self._validation_follows:
            steps = {
                n: steps.get(n, 0) + size
                for n, size in enumerate(trainer.num_val_batches)
                if size < math.inf
            }
        checkpoint[_IN_CHECKPOINT] = {"time": now, "validation": steps}
        for logger in _ours(trainer):
            logger._log_time = now

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        _go_on(trainer)

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, index: int) -> None:
        _go_on(trainer)
        interval = trainer.val_check_batch or math.inf
        self._validation_follows = trainer.is_last_batch or (index + 1) % interval == 0

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        self._validation_follows = False

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if trainer.ckpt_path is None or not trainer.is_global_zero:
            return
        # Loggers count batches, which `global_step` outruns where there are several optimizers.
        step = getattr(trainer.fit_loop.epoch_loop, "_batches_that_stepped", trainer.global_step)
        for logger in _ours(trainer):
            _resume(logger.experiment, step, self._loaded.get("time"))
        _validation_steps(trainer).update(self._loaded.get("validation", {}))


def _go_on(trainer: Any) -> None:
    for logger in _ours(trainer):
        logger._log_time = None


def _validation_steps(trainer: Any) -> dict[int, int]:
    """Where `on_step=True` logs in validation. Lightning would start these again at 0."""
    return getattr(trainer.fit_loop.epoch_loop.val_loop, "_seen_batches_per_dataloader", {})


def _ours(trainer: Any) -> list[Logger]:
    return [logger for logger in trainer.loggers if isinstance(logger, Logger)]


def _resume(run: Run, step: int, saved_at: float | None) -> None:
    """An older checkpoint has no time, and an older daemon takes none. Then the step decides."""
    by_step = saved_at is None

    def rewind() -> None:
        nonlocal by_step
        later = math.nextafter(saved_at or 0, math.inf)
        try:
            run._writer.rewind(run.name, -(1 << 63), worker=0, time=later)
        except InvalidError:
            by_step = True
        else:
            run._writer.rewind(run.name, step, time=later)  # for those who log beside the trainer

    if not by_step:
        run._attempt(rewind)
    run._resume(step, rewind=by_step)
