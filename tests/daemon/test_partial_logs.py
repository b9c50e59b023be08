"""The options `partial` and `create` of `log`."""

import random

import pytest

from support.feed import Ring, message_record, scalars_record
from support.wire import Refused

RAGGED = {"dtype": "float32", "shape": [None]}


def counts(wire):
    (run,) = wire.call("runs")
    return {key: metric["count"] for key, metric in run["metrics"].items()}


def test_the_good_keys_are_logged_and_the_first_bad_one_is_told(start_daemon):
    daemon, chance = start_daemon(persist=True), random.Random(0)
    bad = {"": 1, "taken": 1, "vector": [1, 2, 3], "uneven": [1, [2]], "x" * 1023: 1, 7: 1}
    expected = {"vector": 1}
    with daemon.connect() as wire:
        wire.call("create", "r/taken", {})
        wire.call("log", "r", {"vector": [1, 2]})
        for _ in range(50):
            good = {
                f"k{n}": chance.random() for n in chance.sample(range(60), chance.randint(0, 5))
            }
            pairs = [*good.items(), *chance.sample(list(bad.items()), chance.randint(1, 3))]
            values = dict(chance.sample(pairs, len(pairs)))
            for partial in False, True:
                with pytest.raises(Refused):
                    wire.call("log", "r", values, partial=partial)
            expected |= {key: expected.get(key, 0) + 1 for key in good}
        with pytest.raises(Refused, match="r/vector"):
            wire.call("log", "r", {"vector": [1], "taken": 1}, partial=True)
        assert counts(wire) == expected
    daemon.kill()
    with daemon.start().connect() as wire:
        assert counts(wire) == expected


def test_a_key_past_max_buffers_takes_no_other(start_daemon):
    with start_daemon("--max-buffers", "2").connect() as wire:
        wire.call("log", "r", {"a": 1})
        with pytest.raises(Refused, match="r/c"):
            wire.call("log", "r", {"b": 1, "c": 1, "a": 1}, partial=True)
        assert counts(wire) == {"a": 2, "b": 1}


def test_a_feed_logs_the_rest_once_and_counts_each_record(start_daemon):
    daemon, ring = start_daemon(persist=True), Ring()
    scalars = scalars_record("r", {"a": 1.0, "taken": 2.0, "b": 3.0}, partial=True)
    message = message_record("log", "r", {"taken": 1, "a": 1}, {"partial": True})
    with daemon.connect() as wire:
        wire.call("create", "r/taken", {})
        ring.attach(wire)
        in_turn = scalars_record("r", {"c": 1.0}) + scalars + scalars_record("r", {"d": 1.0})
        ring.write(scalars * 4 + message * 2 + in_turn)
        wire.call("doorbell")
    daemon.kill()
    with daemon.start().connect() as wire:
        wire.call("hello", errors="data")
        ring.attach(wire)
        with pytest.raises(Refused, match="r/taken") as caught:
            wire.call("flush")
        assert (caught.value.data["count"], counts(wire)) == (7, {"a": 7, "b": 5, "c": 1, "d": 1})


def test_create_defines_only_new_metrics(wire):
    for length in 1, 3:
        create = {"n/v": {"spec": RAGGED, "attrs": {"display": length}}, "unused": {}}
        wire.call("log", "r", {"n": {"v": [0.5] * length}, "plain": [1]}, create=create)
    info = wire.call("info", "r/n/v")
    assert (info["spec"]["record"]["value"], info["attrs"]["display"]) == (RAGGED, 1)
    assert wire.call("values", "r/n/v", plain=True)["value"] == [[0.5], [0.5] * 3]
    wire.call("log", "r", {"int": 1}, create={"int": {"spec": {"dtype": "int8", "shape": []}}})
    assert wire.call("runs")[0]["metrics"]["int"]["last"] == 1


@pytest.mark.parametrize(
    "create",
    [True, {1: {}}, {"v": 1}, {"v": {"shape": []}}, {"v": {"spec": {"dtype": "no"}}},
     {"v": {"attrs": 1}}, {"v": {"spec": RAGGED}}],
)  # fmt: skip
def test_a_bad_definition_makes_nothing(wire, create):
    with pytest.raises(Refused):
        wire.call("log", "r", {"v": 1.0}, create=create)
    assert wire.call("runs") == []
