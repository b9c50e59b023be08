"""Windows, held to a plain reference."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest

from support.daemon import wait_until
from support.resting import SOON_IDLE, is_at_rest
from support.wire import array, refusal, tensor

WINDOWS = [(0, 1), (0, 3), (-3, 1), (-3, 2), (-1, 6), (-9, 9)]
EDGES = ["skip", "repeat", "zero"]


class Reference:
    """Mirrors the buffer "b". Each element of a row's `x` is its position plus 1."""

    def __init__(self, wire, seed=0, cap=None, episodes=True, width=1, **options):
        self.wire, self.random, self.cap, self.width = wire, Random(seed), cap, width
        self.by_episode = episodes
        self.dtype = self.random.choice(["int16", "uint32", "int64"])
        self.episodes, self.priorities = {}, {}  # by position
        self.total, self.highest, self.playing = 0, 1, [0, 1, 2]
        wire.call("create", "b", {}, max_rows=cap, episode="e" if episodes else None, **options)

    def extend(self, count):
        """Three writers take turns at random, and now and then use a value again."""
        values = []
        for _ in range(count):
            writer = self.random.randrange(3)
            if self.random.random() < 0.08:
                self.playing[writer] = self.random.randrange(max(self.total + count, 20)) % 30_000
            values.append(self.playing[writer])
        x = np.arange(self.total, self.total + count)[:, None].repeat(self.width, 1) + 1
        rows = {"x": tensor(x), "e": tensor(values, self.dtype)}
        self.wire.call("extend", "b", {"record": rows})
        for position, value in enumerate(values, self.total):
            self.episodes[position] = value if self.by_episode else 0
            self.priorities[position] = self.highest
        self.total += count
        self.drop(len(self.episodes) - (self.cap or self.total))

    def drop(self, count):
        for position in list(self.episodes)[: max(count, 0)]:
            del self.episodes[position], self.priorities[position]

    def drain(self, count):
        self.wire.call("drain", "b", limit=count)
        self.drop(count)

    def set_priorities(self, count):
        if positions := self.random.sample(list(self.episodes), min(count, len(self.episodes))):
            given = [self.random.choice([0, 0.5, 1, 4]) for _ in positions]
            self.wire.call("set_priorities", "b", positions, given)
            self.priorities.update(zip(positions, given, strict=True))
            self.highest = max(self.highest, *given)

    def neighbours(self):
        """For each position, its episode's rows and its place among them."""
        episodes, found = defaultdict(list), {}
        for position, value in self.episodes.items():
            found[position] = episodes[value], len(episodes[value])
            episodes[value].append(position)
        return found

    def chances(self, window, edge, prioritized):
        weights = {
            position: self.priorities[position] if prioritized else 1
            for position, (rows, at) in self.neighbours().items()
            if edge != "skip" or -window[0] <= at <= len(rows) - window[1]
        }
        total = sum(weights.values())
        return {position: weight / total for position, weight in weights.items() if weight}

    def expect(self, positions, window, edge):
        neighbours, x, mask = self.neighbours(), [], []
        for rows, at in map(neighbours.get, positions):
            places = range(at + window[0], at + window[1])
            mask.append([0 <= place < len(rows) for place in places])
            x.append([rows[min(max(place, 0), len(rows) - 1)] + 1 for place in places])
        shape = len(positions), window[1] - window[0]
        x, mask = np.array(x, int).reshape(shape), np.array(mask, bool).reshape(shape)
        return x * mask if edge == "zero" else x, mask

    def check(self, rows, got_mask, x, mask):
        np.testing.assert_array_equal(array(got_mask), mask, strict=True)
        wide = x[..., None].repeat(self.width, 2)
        np.testing.assert_array_equal(array(rows["record"]["x"]), wide, strict=True)

    def sample(self, window, edge, prioritized=False, replace=True, count=20):
        chances = self.chances(window, edge, prioritized)
        options = {"window": window, "edge": edge, "prioritized": prioritized, "replace": replace}
        options["seed"] = self.random.randrange(1 << 60)
        if len(chances) < (1 if replace else count):
            assert refusal(self.wire, "sample", "b", count, **options).code == "range"
            return []
        got = self.wire.call("sample", "b", count, **options)
        positions = array(got["positions"]).tolist()
        assert len(positions if replace else set(positions)) == count
        np.testing.assert_allclose(array(got["probabilities"]), [chances[p] for p in positions])
        assert got["min_probability"] == pytest.approx(min(chances.values()))
        self.check(got["rows"], got["mask"], *self.expect(positions, window, edge))
        return positions

    def gather(self, window, edge, **options):
        positions = self.random.choices(list(self.episodes), k=self.random.choice([1, 8]))
        x, mask = self.expect(positions, window, edge)
        options |= {"absolute": True, "window": window, "edge": edge, "mask": True}
        if edge == "skip" and not mask.all():
            assert refusal(self.wire, "gather", "b", positions, **options).code == "range"
        else:
            got = self.wire.call("gather", "b", positions, **options)["record"]
            self.check(got["rows"], got["mask"], x, mask)

    def read(self, windows=WINDOWS):
        window, edge = self.random.choice(windows), self.random.choice(["skip", *EDGES])
        self.sample(window, edge, self.random.random() < 0.5, self.random.random() < 0.7)
        if self.episodes:
            self.gather(window, edge)

    def write(self, most):
        change = self.random.choice([self.extend] * 4 + [self.drain, self.set_priorities])
        change(round(most ** self.random.random()))


@pytest.mark.parametrize("seed", range(8))
def test_windows_follow_writers_eviction_and_draining(wire, seed):
    b = Reference(wire, seed, cap=[None, 200, 256, 23][seed % 4], episodes=seed < 6)
    windows = b.random.sample(WINDOWS, b.random.choice([1, 2, 2, 6]))
    b.extend(200)
    for _ in range(120):
        b.write(b.random.choice([8, 8, 8, 8, 300]))
        b.read(windows)


@pytest.mark.parametrize("episodes", [True, False])
@pytest.mark.parametrize("prioritized", [True, False])
@pytest.mark.parametrize("edge", ["skip", "zero"])
def test_rows_are_drawn_as_often_as_their_chances_say(wire, edge, prioritized, episodes):
    b, window = Reference(wire, cap=60, episodes=episodes), (-2, 2)
    for count in 70, 3, 2, 4:
        b.extend(count)
        b.set_priorities(15)
        b.sample(window, edge, prioritized)
    chances = b.chances(window, edge, prioritized)
    drawn = Counter(b.sample(window, edge, prioritized, count=8000))
    assert set(drawn) == set(chances)
    spread = sum((drawn[p] - 8000 * chance) ** 2 / (8000 * chance) for p, chance in chances.items())
    assert spread < len(chances) + 4 * (2 * len(chances)) ** 0.5
    assert set(b.sample(window, edge, prioritized, False, len(chances))) == set(chances)
    assert not b.sample(window, edge, prioritized, False, len(chances) + 1)


@pytest.mark.parametrize(("width", "cap"), [(1, 3000), (600, 1500)], ids=["chunks", "streams"])
def test_rows_at_rest_and_restarts(start_daemon, wire, width, cap):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    for each in wire, daemon.connect():  # the first keeps its rows, so it tells the index's size
        b = Reference(each, width, cap=cap, width=width)
        b.extend(cap)
        b.sample((-3, 2), "skip")
    twin = wire.call("info", "b")
    b.extend(20)
    wait_until(lambda: is_at_rest(b.wire.call("info", "b"), twin["memory"] - twin["bytes"]))
    b.sample((-3, 2), "skip")
    b.set_priorities(100)
    for end in daemon.stop, daemon.kill, daemon.stop:
        b.sample((-3, 2), "skip", prioritized=True)
        for _ in range(6):
            b.read()
            b.write(200)
        b.wire.close()
        end()
        b.wire = daemon.start().connect()
    b.wire.close()


@pytest.mark.parametrize("temporary", [False, True])
def test_many_rows_at_once(wire, temporary):
    b = Reference(wire, cap=20_000, temporary=temporary)
    b.extend(20_000)
    for count in 10, 17_000:
        b.set_priorities(count)
        b.sample((-3, 2), "skip", prioritized=True)
    b.extend(9_000)
    b.sample((-3, 2), "skip", prioritized=True)
    b.drain(19_900)
    b.sample((-3, 2), "skip", prioritized=True)


def test_a_batch_is_one_step_beside_live_writers_and_readers(daemon, wire):
    wire.call("create", "b", {}, max_rows=40_000, episode="e")

    def add(writer, on, start, count):
        step = np.arange(start, start + count)
        rows = {"e": tensor(step // 50 * 2 + writer), "step": tensor(step)}
        on.call("extend", "b", {"record": rows})

    def write(writer):
        with daemon.connect() as own:
            for start in range(20_000, 200_000, 9_000):
                add(writer, own, start, 8_990)
                add(writer, own, start + 8_990, 10)

    def read(stop):
        with daemon.connect() as own:
            for _ in range(20):
                rows = own.call("sample", "b", 64, window=[-3, stop])["rows"]["record"]
                assert (np.diff(array(rows["step"])) == 1).all()
                assert (np.diff(array(rows["e"])) == 0).all()

    for writer in 0, 1:
        add(writer, wire, 0, 20_000)
    with ThreadPoolExecutor(4) as pool:
        for job in [pool.submit(*each) for each in [(write, 0), (write, 1), (read, 1), (read, 5)]]:
            job.result()


@pytest.mark.parametrize("episodes", [True, False])
def test_a_view_has_the_windows_of_its_own_rows(wire, episodes):
    b = Reference(wire, cap=100, episodes=episodes)
    b.extend(130)
    view = wire.call("pin", "b")["view"]
    then = dict(b.episodes)
    b.extend(70)
    b.episodes = then
    for window in WINDOWS:
        for edge in EDGES:
            b.gather(window, edge, view=view)


@pytest.mark.parametrize("settings", [{}, {"sample_after": 1}])
@pytest.mark.parametrize("others", [0, 20_000])
def test_a_sample_that_may_wait_waits_for_a_whole_window(daemon, wire, others, settings):
    wire.call("create", "b", {}, episode="e", **settings)
    wire.call("extend", "b", {"e": [-1, -2, -1]})
    with daemon.connect() as learner:
        learner.send("sample", "b", 2, window=[0, 3], timeout=60)
        learner.call("flush")
        wire.call("extend", "b", {"record": {"e": tensor([*range(others), -2])}})
        learner.call("flush")
        wire.call("extend", "b", {"e": [-1]})
        assert array(learner.result()["positions"]).tolist() == [0, 0]


def test_a_rewind_gives_a_metric_new_windows(wire):
    for step in range(10):
        wire.call("log", "run", {"loss": step})
    for last in 9, 4:
        wire.call("set_priorities", "run/loss", [last], [2])
        got = wire.call("sample", "run/loss", 200, window=[0, 3], prioritized=True, seed=0)
        assert set(array(got["rows"]["record"]["step"])[:, -1]) == set(range(2, last + 1))
        wire.call("rewind", "run", 5)


def test_the_index_counts_as_its_buffers_memory(wire):
    Reference(wire).extend(5000)
    before, used = wire.call("info", "b"), wire.call("stats")["memory"]
    wire.call("sample", "b", 1, window=[0, 2])
    after, taken = wire.call("info", "b"), wire.call("stats")["memory"] - used
    assert 24 * 5000 < after["memory"] - before["memory"] <= taken
    assert after["bytes"] == before["bytes"]
    wire.call("drain", "b")
    assert wire.call("info", "b")["memory"] == 0


def test_no_windows_of_an_empty_buffer(wire):
    wire.call("create", "b", {}, episode="e")
    for edge in EDGES:
        assert wire.call("sample", "b", 0, window=[-1, 2], edge=edge)["mask"]["shape"] == [0, 3]
        assert refusal(wire, "sample", "b", 1, window=[-1, 2], edge=edge).code == "range"


@pytest.mark.parametrize(
    ("options", "code", "says"),
    [
        ({"window": [1, 2]}, "invalid", "a <= 0 < b"),
        ({"window": [-2, 0]}, "invalid", "a <= 0 < b"),
        ({"window": [-(1 << 63), 1]}, "invalid", "int32"),
        ({"window": 4}, "invalid", "two offsets"),
        ({"window": [0, 1, 2]}, "invalid", "two offsets"),
        ({"window": [0, 1.5]}, "invalid", "window"),
        ({"window": [0, 1], "edge": "wrap"}, "invalid", "skip, repeat or zero"),
        ({"edge": "zero"}, "invalid", "needs the option window"),
        ({"window": [0, 4]}, "range", "whole"),
        ({"window": [0, (1 << 31) - 1], "edge": "zero"}, "limit", "shorter windows"),
        ({"window": [0, 100_000_000], "edge": "zero"}, "limit", "shorter windows"),
    ],
)
def test_refusals_name_their_cause(wire, options, code, says):
    Reference(wire, episodes=False, width=100).extend(3)
    for request in ("sample", "b", 1), ("gather", "b", [0]):
        refused = refusal(wire, *request, **options)
        assert refused.code == code and says in str(refused)
