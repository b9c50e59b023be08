"""A callback for Keras 3."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tensord import _training
from tensord._client import Client
from tensord._extras import needing

with needing("keras"):
    import keras

__all__ = ["Callback"]


class Callback(_training.Hook, keras.callbacks.Callback):
    """Logs each epoch of `fit` to the run `name`. With no name, it makes one from the time."""

    def __init__(
        self,
        name: str | None = None,
        *,
        system: bool = False,
        client: Client | None = None,
    ) -> None:
        keras.callbacks.Callback.__init__(self)
        _training.Hook.__init__(self, client, system)
        self._name = name or f"keras/{_training.launch_stamp()}"
        self._is_first_epoch = True

    def on_train_begin(self, logs: Any = None) -> None:
        self._is_first_epoch = True
        settings = {"epochs": self.params.get("epochs"), "model": self.model.name}
        with suppress(AttributeError, NotImplementedError):  # a model may bring its own training
            settings["optimizer"] = self.model.optimizer.get_config()
        self._begin(self._name).set_attrs(_training.to_attrs(settings))

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # Only here does Keras tell where `initial_epoch` or BackupAndRestore starts it.
        if self._is_first_epoch and epoch:
            self._open(self._name)._resume(epoch)
        self._is_first_epoch = False

    def on_epoch_end(self, epoch: int, logs: Mapping[str, Any] | None = None) -> None:
        values = dict(logs or {})
        with suppress(AttributeError):
            rate = self.model.optimizer.learning_rate
            values.setdefault("learning_rate", float(keras.ops.convert_to_numpy(rate)))
        self._open(self._name).log(values, epoch)

    def on_train_end(self, logs: Any = None) -> None:
        self._end()
