"""A callback for Hugging Face's Trainer."""

import os
from typing import Any

from tensord import _training
from tensord._client import Client
from tensord._extras import needing

with needing("huggingface"):
    from transformers import TrainerCallback

__all__ = ["Callback"]


class Callback(_training.Hook, TrainerCallback):
    """Logs to the run `name`, from the main process.

    With no name, it takes the training arguments' `run_name`, or else their `output_dir`.
    """

    def __init__(
        self, name: str | None = None, *, system: bool = False, client: Client | None = None
    ) -> None:
        super().__init__(client, system)
        self._name = name

    def _name_for(self, args: Any, state: Any) -> str:
        name = self._name or args.run_name or os.fspath(args.output_dir)
        return f"{name}/{state.trial_name}" if state.trial_name else name

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not state.is_world_process_zero:
            return
        run = self._begin(self._name_for(args, state))
        if state.global_step:
            run._resume(state.global_step + 1)
        # `to_dict` masks tokens.
        run.set_attrs(_training.to_attrs(args.to_dict()))
        config = getattr(given.get("model"), "config", None)
        if config is not None and hasattr(config, "to_dict"):
            run.set_attrs(_training.to_attrs({"model": config.to_dict()}))

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if state.is_world_process_zero and given.get("logs"):
            logs = {key: value for key, value in given["logs"].items() if key != "step"}
            self._open(self._name_for(args, state)).log(logs, state.global_step)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._end()
