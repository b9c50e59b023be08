"""A callback for Hugging Face's Trainer."""

import atexit
import os
from typing import Any

from tensord import _training
from tensord._client import Client
from tensord._run import Run

try:
    from transformers import TrainerCallback
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}; in tensord's source directory, run: pip install '.[huggingface]'"
    ) from error

__all__ = ["Callback"]


class Callback(TrainerCallback):
    """Logs to the run `name`, from the main process.

    With no name, it takes the training arguments' `run_name`, or else their `output_dir`.
    """

    def __init__(self, name: str | None = None, *, client: Client | None = None) -> None:
        self._name = name
        self._client = client
        self._run: Run | None = None

    def _open(self, args: Any, state: Any) -> Run:
        name = self._name or args.run_name or os.fspath(args.output_dir)
        if state.trial_name:
            name = f"{name}/{state.trial_name}"
        if self._run is None or self._run.name != name:
            self._run = _training.open_run(self._client, name)
        return self._run

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not state.is_world_process_zero:
            return
        run = self._open(args, state)
        if state.global_step:
            _training.rewind(run, state.global_step + 1)
        run.__enter__()
        # `to_dict` masks tokens.
        run.set_attrs(_training.to_attrs(args.to_dict()))
        config = getattr(given.get("model"), "config", None)
        if config is not None and hasattr(config, "to_dict"):
            run.set_attrs(_training.to_attrs({"model": config.to_dict()}))
        # The Trainer tells no callback of an exception.
        atexit.unregister(self._fail)
        atexit.register(self._fail, run, os.getpid())

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if state.is_world_process_zero and given.get("logs"):
            logs = {key: value for key, value in given["logs"].items() if key != "step"}
            self._open(args, state).log(logs, state.global_step)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if state.is_world_process_zero:
            atexit.unregister(self._fail)
            _training.finish(self._open(args, state), "finished")

    def _fail(self, run: Run, process: int) -> None:
        if process == os.getpid():
            _training.finish(run, "failed")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_run": None}
