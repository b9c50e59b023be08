"""What `runs` says of a metric agrees with its chart, however and wherever the rows lie."""

import numpy as np
import pytest

from support.means import MEAN_KEYS, step_means
from support.resting import SOON_IDLE, wait_until_at_rest
from support.wire import Refused, array, metric_rows, tensor


def log_rows(wire, key, steps, values, worker=0, run="r", **options):
    rows = metric_rows(steps, values, workers=worker)
    wire.call("log_rows", run, key, rows, **options)


def check(wire):
    for key, summary in wire.call("runs")[0]["metrics"].items():
        rows = wire.call("values", f"r/{key}")["record"]
        steps, values = array(rows["step"]), array(rows["value"]).reshape(-1).astype(float)
        expected = step_means(steps, values)
        np.testing.assert_equal({name: summary[name] for name in MEAN_KEYS}, expected, key)
        if len(finite := values[np.isfinite(values)]):
            found = [summary[name] for name in ("last", "min", "max")]
            np.testing.assert_equal(found, [values[-1], finite.min(), finite.max()], key)
            at = int(expected["min_step"])
            chart = wire.call("series", f"r/{key}", start=at, stop=at + 1, plain=True)
            assert chart["mean"] == [pytest.approx(summary["min_mean"])]


def test_two_workers_at_a_step_give_their_mean(wire):
    for step, values in enumerate([(0.1, 2.9), (0.2, 0.8), (0.5, 1.0)]):
        for worker, value in enumerate(values):
            wire.call("log", "r", {"x": value, "note": "hi"}, step=step, worker=worker)
    metrics = wire.call("runs")[0]["metrics"]
    assert [metrics["x"][key] for key in MEAN_KEYS] == [0.75, 2, 0.5, 1, 1.5, 0]
    assert [metrics["x"][key] for key in ("last", "min", "max")] == [1.0, 0.1, 2.9]
    assert [metrics["note"][key] for key in MEAN_KEYS] == [None] * 6


def write_some(wire, random, places):
    worker, count = int(random.integers(3)), int(random.choice([1, 30, 1500, 12_000]))
    start = places[worker] - (int(random.integers(3000)) if random.random() < 0.15 else 0)
    steps = start + np.arange(count)
    places[worker] = start + count
    noise = random.normal(size=count)
    noise[random.random(count) < 0.02] = random.choice([np.nan, np.inf])
    log_rows(wire, "noise", steps, noise, worker)
    log_rows(wire, "falling", steps, noise - steps / 50, worker)
    log_rows(wire, "ties", steps // 3, random.integers(2, size=count).astype(float), worker)
    log_rows(wire, "shuffled", random.integers(-900, 900, count), noise, worker)
    log_rows(wire, "capped", steps, noise - steps, worker, max_rows=2500)
    log_rows(wire, "lone", steps, noise.astype("float32")[:, None], worker, max_rows=9000)


@pytest.mark.parametrize("seed", range(3))
def test_means_follow_late_rows_and_removals(wire, seed):
    random, places = np.random.default_rng(seed), [0, 0, 0]
    for _ in range(14):
        write_some(wire, random, places)
        if random.random() < 0.15:
            wire.call("rewind", "r", max(places) - 40)
        if random.random() < 0.15:
            wire.call("drain", "r/noise", limit=700)
        if random.random() < 0.7:
            check(wire)


def test_means_of_rows_at_rest(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    random, places = np.random.default_rng(5), [0, 0, 0]
    with daemon.connect() as wire:
        while sum(places) < 80_000:
            write_some(wire, random, places)
        names = [info["name"] for info in wire.call("list")]
    wait_until_at_rest(daemon, *names)
    for _ in range(2):
        daemon.restart()
        with daemon.connect() as wire:
            check(wire)
            write_some(wire, random, places)
            check(wire)
            wire.call("rewind", "r", max(places) - 5000)
            check(wire)


def test_more_searches_than_one_turn_takes(start_daemon):
    with start_daemon("--max-memory", "64M").connect() as wire:
        for n in range(100):
            log_rows(wire, "x", range(300, 0, -1), np.arange(300.0) + n, run=f"r{n:02}")
        found = wire.call("runs", where="min(x)>=97", order="-x", columns="max(x)")
        assert [run["columns"] for run in found] == [{"max(x)": 299 + n} for n in (99, 98, 97)]


@pytest.mark.parametrize("value", [np.float16([0.5]), np.int8([[3]]), np.array([True])])
def test_one_element_is_read_as_a_scalar_and_keeps_its_shape(wire, value):
    wire.call("log", "r", {"lr": tensor(value), "pair": [1.0, 2.0]})
    metrics = wire.call("runs")[0]["metrics"]
    assert metrics["lr"]["last"] == metrics["lr"]["max_mean"] == value.item()
    assert wire.call("series", "r/lr", plain=True)["mean"] == [value.item()]
    assert array(wire.call("values", "r/lr")["record"]["value"]).shape == (1, *value.shape)
    assert metrics["pair"]["last"] is None
    with pytest.raises(Refused, match="expects scalar numbers"):
        wire.call("series", "r/pair")
