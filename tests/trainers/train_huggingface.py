"""Tiny training runs for test_trainers.py. The argument is a daemon that it may stop."""

import pickle
import sys
from contextlib import suppress

import transformers

import tensord
from tensord.huggingface import Callback

DATA = [{"input_ids": [1, 2, 3, n], "labels": [1, 2, 3, n]} for n in range(8)]


class AtStepTwo(transformers.TrainerCallback):
    def __init__(self, action):
        self.action = action

    def on_step_end(self, args, state, control, **_):
        if state.global_step == 2:
            self.action()


def train(folder, *callbacks, steps=4, checkpoint=None):
    config = transformers.GPT2Config(vocab_size=8, n_positions=4, n_embd=8, n_layer=1, n_head=1)
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=steps,
        learning_rate=0.01,
        logging_steps=1,
        eval_strategy="steps",
        eval_steps=2,
        save_steps=2,
        report_to="none",
        use_cpu=True,
        disable_tqdm=True,
        hub_token="secret",
    )
    trainer = transformers.Trainer(
        transformers.GPT2LMHeadModel(config),
        arguments,
        train_dataset=DATA,
        eval_dataset=DATA,
        callbacks=list(callbacks),
    )
    trainer.train(checkpoint)
    return trainer


callback = Callback(client=tensord.connect())
first = train("fit", callback)

copy = pickle.loads(pickle.dumps(callback))
train("resumed", copy)
train("resumed", copy, steps=6, checkpoint="resumed/checkpoint-2")

other_rank = transformers.TrainerState(is_world_process_zero=False)
for hook in ("on_train_begin", "on_log", "on_train_end"):
    getattr(Callback("other rank"), hook)(first.args, other_rank, None, logs={"loss": 1})

with suppress(ZeroDivisionError):
    train("broken", Callback(), AtStepTwo(lambda: 1 / 0))

doomed = tensord.connect(sys.argv[1], retry=0.1)
assert train("lost", Callback(client=doomed), AtStepTwo(doomed.shutdown)).state.global_step == 4
