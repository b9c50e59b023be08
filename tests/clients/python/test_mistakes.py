"""A beginner's mistakes, whose messages name the cause and say what to do."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest

import tensord

USE_APPEND = "this fits as one row, and extend takes several, so use append"
ONE_DICT = 'metrics go in one dict, as in log({"loss": 0.5}, step=1)'
NAME_A_METRIC = 'but a run of that name; name one of its metrics, such as "resnet/loss"'
MISTAKES = [
    ('td["resnet"]', tensord.NotFoundError, NAME_A_METRIC),
    ('td.values("resnet")', tensord.NotFoundError, NAME_A_METRIC),
    ('td[td.run("new").name]', tensord.NotFoundError, "a run of that name, with no metrics yet"),
    ('td["resne"]', tensord.NotFoundError, "there is no such buffer"),
    ('del td["resnet"]', tensord.NotFoundError, "use delete_run('resnet')"),
    ('td["x"] = 1', TypeError, "use append('x', row) or extend('x', rows)"),
    ("points.extend([1, 2, 3])", tensord.ShapeError, USE_APPEND),
    ("points.extend(np.ones(3), wait=False); td.flush()", tensord.ShapeError, USE_APPEND),
    ('records.extend({"obs": [1, 2], "act": 1})', tensord.ShapeError, USE_APPEND),
    ('td.extend("fresh", 1.0)', tensord.ShapeError, USE_APPEND),
    ("points.append(np.ones((4, 3)))", tensord.ShapeError, "row axis first, so use extend"),
    ("points.extend([1, 2])", tensord.ShapeError, "expected rows of shape [3], got []"),
    (
        "[points.append(np.float32(1), wait=False) for _ in range(3)]; td.flush()",
        tensord.ShapeError,
        "expected a row of shape [3], got [] (3 refusals in all)",
    ),
    ('td.append("resnet/loss", 1)', tensord.InvalidError, "a metric; log to its run instead"),
    ('td.append(td.accumulator("a").name, 1)', tensord.InvalidError, "use accumulate instead"),
    ('run.log("loss", 0.5)', tensord.InvalidError, '{"loss": 0.5}, got an object of type str'),
    ('run.log("loss", 0.5, step=1)', TypeError, ONE_DICT),
    ("run.log(loss=0.5)", TypeError, ONE_DICT),
    ('records["ob"]', tensord.InvalidError, 'a record of 2 members: "obs", "act"'),
    ('points["x"]', tensord.InvalidError, "an array, which has no named members"),
    ("records.mean()", tensord.InvalidError, "name one of its members with the option field"),
    ('np.asarray(run["loss"])', tensord.DTypeError, "pick a member, as in ['value']"),
    ('td.buffer("b", (3,))', tensord.DTypeError, 'beside a dtype as in ("float32", [3])'),
    ('td.extend("t", frame)', tensord.DTypeError, "pass dict(frame) to make records"),
]


def test_each_message_ends_with_what_helps(td):
    td.log("resnet", {"loss": 0.5})
    td.append("points", np.zeros(3, np.float32))
    td.append("records", {"obs": [0, 0], "act": 0})
    frame = pd.DataFrame({"n": [1], "word": ["a"]})
    names = {"td": td, "np": np, "frame": frame, "run": td.run("resnet")}
    names |= {name: td[name] for name in ("points", "records")}
    for code, error, ending in MISTAKES:
        with pytest.raises(error, match=re.escape(ending) + "$"):
            exec(code, names)
    assert (len(td["points"]), len(td["records"]), len(td["resnet/loss"])) == (1, 1, 1)
    assert td.extend("t", dict(frame)) == 1


def test_tensorctl_tells_a_run_from_a_buffer(td):
    td.log("resnet", {"loss": 0.5})
    command = ["tensorctl", "-a", td.address, "values", "resnet"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and NAME_A_METRIC in done.stderr
