"""Priorities and caps, against a plain reference."""

import random

import numpy as np
import pytest

from durability.disk import files
from support.wire import Refused, array, tensor


class Reference:
    def __init__(self, cap, new_priority):
        self.cap, self.new_priority = cap, new_priority
        self.held, self.total, self.highest = [], 0, 1

    @property
    def first(self):
        return self.total - len(self.held)

    def add(self, priority):
        if priority is None:
            usual = {None: self.highest, "held": max(self.held, default=0) or 1}
            priority = usual.get(self.new_priority, self.new_priority)
        self.highest = max(self.highest, priority)
        self.held = [*self.held, priority][-self.cap :]
        self.total += 1

    def set(self, position, priority):
        if position >= self.first:
            self.held[position - self.first] = priority
            self.highest = max(self.highest, priority)


def write_at_random(wire, model, rng):
    def priority():
        return rng.choice([0, 0.5, rng.random() * 10])

    count = rng.choice([1, 2, 9, 150])
    match rng.randrange(8):
        case 0:
            given = rng.choice([None, priority()])
            assert wire.call("append", "b", 0, priority=given, position=True) == model.total
            model.add(given)
        case 1 | 2:
            given = rng.choice([None, priority(), [priority() for _ in range(count)]])
            size = wire.call("extend", "b", [0] * count, priorities=given)
            for each in given if isinstance(given, list) else [given] * count:
                model.add(each)
            assert size == len(model.held)
        case 3 | 4 | 5 if model.total:
            positions = [
                max(model.total - 1 - rng.randrange(model.cap + 5), 0) for _ in range(count)
            ]
            priorities = [priority() for _ in positions]
            wire.call("set_priorities", "b", positions, priorities)
            for pair in zip(positions, priorities, strict=True):
                model.set(*pair)
        case 6:
            wire.call("drain", "b", limit=count)
            del model.held[:count]
        case 7:
            model.cap = rng.choice([3, 64, 100, 700])
            assert wire.call("set_max_rows", "b", model.cap) == max(len(model.held) - model.cap, 0)
            model.held = model.held[-model.cap :]


def check(wire, model):
    positions = list(range(model.first, model.total))
    assert wire.call("priorities", "b", positions, plain=True) == model.held
    info = wire.call("info", "b")
    assert (info["max_rows"], info["total"]) == (model.cap, model.total)
    if whole := sum(model.held):
        drawn = wire.call("sample", "b", 70, prioritized=True)
        chances = np.array(model.held) / whole
        np.testing.assert_allclose(
            array(drawn["probabilities"]), chances[array(drawn["positions"]) - model.first]
        )
        assert array(drawn["probabilities"]).min() > 0
        assert drawn["min_probability"] == pytest.approx(chances[chances > 0].min())
        assert (drawn["size"], drawn["id"]) == (len(model.held), info["id"])


@pytest.mark.parametrize("new_priority", [None, "held", 0.25, 0])
def test_random_writes_through_kills_and_compactions(start_daemon, new_priority):
    daemon = start_daemon("--compact-slack", "16K", persist=True)
    model, rng = Reference(100, new_priority), random.Random(str(new_priority))
    for _ in range(3):
        with daemon.connect() as wire:
            wire.call(
                "create", "b", {}, max_rows=model.cap, new_priority=new_priority, exist_ok=True
            )
            for _ in range(120):
                check(wire, model)
                write_at_random(wire, model, rng)
        daemon.kill()
        daemon.start()
    assert files(daemon, "*.snapshot")


def test_frequencies_follow_the_priorities(wire):
    priorities = np.arange(700) % 7.0
    wire.call("create", "b", {}, max_rows=600)
    wire.call("extend", "b", tensor(np.arange(700)), priorities=tensor(priorities))
    drawn = array(wire.call("sample", "b", 200_000, prioritized=True, seed=1)["positions"])
    priorities[:100] = 0
    expected = 200_000 * priorities / priorities.sum()
    assert (abs(np.bincount(drawn, minlength=700) - expected) <= 5 * np.sqrt(expected)).all()


def test_whole_windows_are_drawn_by_the_priorities_that_came_with_their_rows(wire):
    wire.call("extend", "b", [0, 1, 2])
    options = {"window": [0, 2], "prioritized": True, "plain": True}
    assert wire.call("sample", "b", 1, **options)["min_probability"] == 0.5
    wire.call("extend", "b", [3, 4, 5], priorities=[0, 5, 0.1])
    drawn = wire.call("sample", "b", 200, seed=0, **options)
    chances = dict(zip(drawn["positions"], drawn["probabilities"], strict=True))
    assert chances == {0: 1 / 8, 1: 1 / 8, 2: 1 / 8, 4: 5 / 8}
    assert drawn["min_probability"] == 1 / 8


def test_a_uniform_sample_has_the_new_keys_last(wire):
    wire.call("extend", "b", [1, 2, 3, 4], priorities=[1, 2, 3, 4])
    drawn = wire.call("sample", "b", 1)
    assert [*drawn] == ["positions", "probabilities", "rows", "size", "min_probability", "id"]
    assert (drawn["size"], drawn["min_probability"]) == (4, 0.25)


@pytest.mark.parametrize(
    ("request_", "options", "code"),
    [
        (("append", "b", 1), {"priority": -1}, "invalid"),
        (("append", "new", 1), {"priority": float("nan")}, "invalid"),
        (("extend", "b", [1, 2]), {"priorities": [1]}, "shape"),
        (("extend", "b", [1, 2]), {"priorities": [1, float("inf")]}, "invalid"),
        (("extend", "b", [1, 2]), {"priorities": "high"}, "invalid"),
        (("priorities", "b", [3]), {}, "range"),
        (("priorities", "b", [-1]), {}, "range"),
        (("priorities", "b", [1]), {"id": "stale"}, "not_found"),
        (("set_max_rows", "b", 0), {}, "invalid"),
        (("set_max_rows", "b", 1), {}, "invalid"),
        (("set_max_rows", "b", None), {}, "invalid"),
    ],
)
def test_a_refusal_changes_nothing(wire, request_, options, code):
    wire.call("extend", "b", [1, 2, 3], create={"max_rows": 9, "on_full": "refuse"})
    before = [
        (info["total"], info["max_rows"], info["highest_priority"]) for info in wire.call("list")
    ]
    with pytest.raises(Refused) as raised:
        wire.call(*request_, **options)
    assert raised.value.code == code
    assert before == [(3, 9, None)]
    assert before == [(i["total"], i["max_rows"], i["highest_priority"]) for i in wire.call("list")]


def test_a_row_that_has_gone_has_no_priority(wire):
    wire.call("extend", "b", [1, 2, 3])
    assert wire.call("set_max_rows", "b", 2) == 1
    np.testing.assert_equal(array(wire.call("priorities", "b", [0, 1])), [np.nan, 1])
    assert wire.call("set_max_rows", "b", None) == 0
    assert wire.call("extend", "b", [4, 5]) == 4


def test_a_write_that_is_sent_again_gives_the_same_position(daemon):
    for _ in range(2):
        with daemon.connect() as wire:
            wire.call("hello", writer=7)
            assert wire.call("extend", "b", [1, 2, 3], position=True) == 0


MANY = 300_000


def test_very_many_are_checked_whole_and_then_set_beside_a_writer(start_daemon):
    daemon = start_daemon(persist=True)
    rng = np.random.default_rng(0)
    positions, priorities = rng.integers(MANY, size=MANY, dtype=np.int32), rng.random(MANY, "f4")
    with daemon.connect() as wire, daemon.connect() as other:
        wire.call("extend", "b", tensor(np.zeros(MANY, np.int8)), create={"max_rows": MANY})
        for bad, code in [((MANY, 1), "range"), ((0, -1), "invalid")]:
            spoiled = [np.append(*pair) for pair in zip((positions, priorities), bad, strict=True)]
            with pytest.raises(Refused) as raised:
                wire.call("set_priorities", "b", *map(tensor, spoiled))
            assert raised.value.code == code
            assert wire.call("info", "b")["highest_priority"] is None
        wire.send("set_priorities", "b", tensor(positions), tensor(priorities))
        for _ in range(60):
            other.call("append", "b", 0)
        assert wire.result() is None
    expected = np.ones(MANY + 60)
    expected[positions] = priorities
    for _ in range(2):
        with daemon.connect() as wire:
            got = array(wire.call("priorities", "b", tensor(np.arange(60, MANY + 60))))
            np.testing.assert_equal(got, expected[60:])
            drawn = wire.call("sample", "b", 1, prioritized=True, plain=True)
            chance = expected[drawn["positions"][0]] / expected[60:].sum()
            assert drawn["probabilities"] == [pytest.approx(chance)]
        daemon.kill()
        daemon.start()


def test_a_higher_cap_lets_a_waiting_writer_in_with_its_priority(daemon, wire):
    wire.call("append", "b", 0, create={"max_rows": 1, "on_full": "wait"})
    with daemon.connect() as writer:
        writer.send("append", "b", 1, priority=3, position=True)
        writer.call("info", "b")  # which overtakes it, so it is waiting
        wire.call("set_max_rows", "b", 2)
        assert writer.result() == 1
    assert wire.call("priorities", "b", [0, 1], plain=True) == [1, 3]


LARGE = 150_000  # of rows, whose priorities are set in many steps


def large_update(first=0):
    positions = np.random.default_rng(first).permutation(LARGE) + first
    return tensor(positions), tensor(positions % 7 + 2, "float32")


def all_priorities(wire, first, count):
    return array(wire.call("priorities", "b", tensor(np.arange(count) + first)))


def test_a_large_update_is_whole_though_rows_come_and_go_meanwhile(daemon, wire):
    wire.call("create", "b", {}, max_rows=LARGE, new_priority=0.5)
    wire.call("extend", "b", tensor(np.arange(LARGE)))
    wire.send("set_priorities", "b", *large_update())
    with daemon.connect() as other:
        for _ in range(100):
            other.call("extend", "b", list(range(10)))
    wire.result()
    expected = np.append(np.arange(1000, LARGE) % 7 + 2, [0.5] * 1000)
    assert np.array_equal(all_priorities(wire, 1000, LARGE), expected)
    drawn = wire.call("sample", "b", 1, prioritized=True)
    assert drawn["min_probability"] == pytest.approx(0.5 / expected.sum())


@pytest.mark.parametrize(
    ("position", "priority", "code"),
    [(LARGE, 1, "range"), (0, -1, "invalid"), (2**63, 1, "invalid")],
)
def test_a_large_update_whose_last_item_is_bad_changes_nothing(wire, position, priority, code):
    wire.call("extend", "b", tensor(np.arange(LARGE)))
    positions, priorities = np.arange(LARGE, dtype=np.uint64), np.full(LARGE, 3.0)
    positions[-1], priorities[-1] = position, priority
    with pytest.raises(Refused, match=code):
        wire.call("set_priorities", "b", tensor(positions), tensor(priorities))
    assert (all_priorities(wire, 0, LARGE) == 1).all()


def test_a_large_update_never_reaches_a_new_buffer_of_its_name(daemon, wire):
    wire.call("extend", "b", tensor(np.arange(LARGE)))
    wire.call("extend", "new", tensor(np.arange(LARGE)))
    wire.send("set_priorities", "b", *large_update(), id=wire.call("info", "b")["id"])
    with daemon.connect() as other:
        other.call("delete", "b")
        other.call("rename", "new", "b")
    wire.response()
    assert (all_priorities(wire, 0, LARGE) == 1).all()
