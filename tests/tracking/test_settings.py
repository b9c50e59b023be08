"""Settings in the forms that programs hold them."""

import copy
import dataclasses
import enum
import json
import pickle
import warnings
from argparse import Namespace
from collections import UserList, deque, namedtuple
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from omegaconf import OmegaConf

import tensord

Schedule = enum.Enum("Schedule", "COSINE")


@dataclasses.dataclass(slots=True)
class Net:
    depth: int = 2


class Plain:
    depth = 2


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def test_each_holder_of_settings(td):
    holders = [Namespace(depth=2), SimpleNamespace(depth=2), Net(), Plain]
    holders += [namedtuple("Net", "depth")(2), OmegaConf.create({"depth": 2})]
    for number, settings in enumerate(holders):
        assert td.run(f"opened{number}", attrs=settings).attrs == {"depth": 2}
        (run := td.run(f"set{number}")).set_attrs(settings)
        assert run.attrs == {"depth": 2}
    with pytest.raises(tensord.InvalidError, match=r"a Namespace or a dataclass, got .* list"):
        td.run("r", attrs=[1])


def test_each_kind_of_value(td):
    looped = [1]
    looped += [looped, looped]
    deep = 0
    for _ in range(100):
        deep = [deep]
    cases = [
        (UserList([48, deque([96])]), [48, [96]]),
        (Schedule.COSINE, "COSINE"),
        ({10, 9, "a"}, [9, 10, "a"]),
        ({"b": 1, "a": 2}.keys(), ["b", "a"]),
        (Path("/data"), "/data"),
        (np.dtype("float32"), "float32"),
        (np.float32, "float32"),
        (np.arange(2), [0, 1]),
        (np.array([Schedule.COSINE]), ["COSINE"]),
        (len, "len"),
        (object(), "<object object>"),
        (Unprintable(), "Unprintable"),
        (1j, "1j"),
        (Decimal("0.1"), "0.1"),
        (2**64, str(2**64)),
        (2**64 - 1, 2**64 - 1),
        ("\udc80", "\\udc80"),
        (b"\0", b"\0"),
        (Namespace(net=Net()), {"net": {"depth": 2}}),
        ({0: "cat", (1, 2): "dog", Schedule.COSINE: 1}, {0: "cat", "(1, 2)": "dog", "COSINE": 1}),
        (looped, [1, "...", "..."]),
    ]
    run = td.run("r", attrs={number: given for number, (given, _) in enumerate(cases)})
    assert run.attrs == {str(number): stored for number, (_, stored) in enumerate(cases)}
    run.set_attrs({"deep": deep})
    assert str(run.attrs["deep"]).strip("[]") == "'...'"


def test_hydra_resolves_what_it_can(td):
    written = {"lr": 0.1, "opt": {"lr": "${lr}", "betas": [0.9, "${lr}"], "a": "???", "b": "${c}"}}
    assert td.run("r", attrs=OmegaConf.create(written)).attrs == {
        "lr": 0.1,
        "opt": {"lr": 0.1, "betas": [0.9, 0.1], "a": "???", "b": "${c}"},
    }


def test_keys_of_metrics_become_text(td):
    run = td.run("r")
    run.log({"acc": {0: 0.9, np.int64(1): 0.7}, Schedule.COSINE: 1, 0.5: 2, Path("a/b"): 3})
    assert set(run.info["metrics"]) == {"acc/0", "acc/1", "COSINE", "0.5", "a/b"}
    run.log({7: 0.5})
    assert run["7"]["value"].tolist() == [0.5]


def test_changing_the_copy_warns(td):
    run = td.run("r", attrs={"a": 1})
    changes = ["a['b'] = 1", "del a['a']", "a |= {}", "a.update(b=1)", "a.pop('a')", "a.clear()"]
    for change in changes:
        with pytest.warns(UserWarning, match="not stored"):
            exec(change, {"a": run.attrs})
    with warnings.catch_warnings(action="error"):
        for each in (
            run.attrs.copy(),
            copy.deepcopy(run.attrs),
            pickle.loads(pickle.dumps(run.attrs)),
        ):
            each["b"] = 2
    assert json.dumps(run.attrs) == '{"a": 1}'
    assert yaml.safe_dump(run.attrs) == yaml.dump(run.attrs) == "a: 1\n"
