"""Records that are applied together mean what they would one by one."""

import random

import numpy as np
import pytest

from support.feed import Ring, fields_record, message_record, record, scalars_record
from support.wire import Refused


def logged(wire, name):
    rows = wire.call("values", name, plain=True)
    return list(zip(rows["step"], rows["worker"], rows["value"], strict=True))


@pytest.mark.parametrize("seed", range(8))
def test_keys_in_turn_keep_each_metric_s_order_through_a_kill(start_daemon, seed):
    draw, daemon = random.Random(seed), start_daemon(persist=True)
    keys = [f"k{n}" for n in range(draw.choice([2, 10, 300]))]
    most_keys, workers = draw.choice([1, 1, 2]), draw.choice([1, 1, 2])
    expected, last, records = {}, {}, []
    for n in range(2000):
        run, worker = draw.choice("rs"), draw.randrange(workers)
        values = dict.fromkeys(draw.sample(keys, draw.randint(1, most_keys)), float(n))
        step = n if run == "r" else None
        records.append(scalars_record(run, values, step, worker=worker))
        for name in (f"{run}/{key}" for key in values):
            last[name, worker] = last.get((name, worker), -1) + 1 if step is None else step
            expected.setdefault(name, []).append((last[name, worker], worker, n))
        if draw.random() < 0.002:
            records.append(message_record("append", "b", n))
    with daemon.connect() as wire:
        Ring(size=1 << 18).attach(wire).write(b"".join(records))
        wire.call("flush")
    daemon.kill()
    with daemon.start().connect() as wire:
        assert {name: logged(wire, name) for name in expected} == expected


def test_a_refused_key_takes_no_other_with_it(wire):
    wire.call("append", "r/taken", 1)
    turns = [scalars_record("r", {key: n}, n) for n in range(5) for key in ("a", "taken", "b")]
    Ring().attach(wire).write(b"".join(turns))
    with pytest.raises(Refused, match=r"exists: .*\(5 refusals in all\)"):
        wire.call("flush")
    assert logged(wire, "r/a") == logged(wire, "r/b") == [(n, 0, n) for n in range(5)]


def test_each_record_of_fields_gets_its_own_verdict(wire):
    wire.call(
        "append",
        "b",
        {"record": {"x": [0.5, 1.5], "n": {"dtype": "uint8", "shape": [], "data": b"\0"}}},
    )
    rows = [{"n": np.array(n), "x": np.full(2, n, "f4")} for n in (1, 256, 3)]
    Ring().attach(wire).write(b"".join(fields_record("b", row) for row in rows))
    with pytest.raises(Refused, match='field "n"'):
        wire.call("flush")
    assert wire.call("values", "b", plain=True) == {
        "x": [[0.5, 1.5], [1, 1], [3, 3]],
        "n": [0, 1, 3],
    }


@pytest.mark.parametrize(
    "fields",
    [[], None, [["x", "int8", [2]]], [["x", "int8", [3]], ["y", "int8", []]], [[1, "int8", [3]]]],
)
def test_fields_that_do_not_describe_the_body_close_the_feed(daemon, wire, fields):
    Ring().attach(wire).write(record(5, ["b", fields, True], b"abc"))
    with pytest.raises((Refused, OSError), match=r"damaged|closed|pipe|reset"):
        wire.call("flush")
    with daemon.connect() as other:
        assert other.call("list") == []
