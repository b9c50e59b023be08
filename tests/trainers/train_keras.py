"""Tiny training runs for test_trainers.py. The argument is a daemon that it may stop."""

import json
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import keras
import numpy as np
import torch

import tensord
from tensord.keras import Callback

X, Y = np.eye(2, dtype="float32"), np.ones(2, "float32")


def fit(callback, each_epoch=None, epochs=2, **options):
    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.125), "mse")
    callbacks = [callback, keras.callbacks.LambdaCallback(on_epoch_end=each_epoch)]
    options |= {"epochs": epochs, "validation_data": (X, Y), "callbacks": callbacks, "verbose": 0}
    return model.fit(X, Y, **options).history


td = tensord.connect()
td.run("fit", attrs={"device": torch.device("cpu"), "dtype": torch.bfloat16})
callback = pickle.loads(pickle.dumps(Callback("fit", client=td)))
Path("history.json").write_text(json.dumps(fit(callback)))

fit(Callback("resumed"), epochs=3)
fit(Callback("resumed"), epochs=4, initial_epoch=1)

with suppress(ZeroDivisionError):
    fit(Callback("broken"), lambda *_: 1 / 0)

doomed = tensord.connect(sys.argv[1], retry=0.1)
lost = fit(Callback("lost", client=doomed), lambda epoch, _: epoch or doomed.shutdown())
assert len(lost["loss"]) == 2
