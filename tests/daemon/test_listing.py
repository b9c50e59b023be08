"""Pages of `list` and `runs` that take several turns of the loop."""

import fnmatch
import random

import numpy as np
import pytest

from support.daemon import wait_until
from support.grants import Guarded
from support.wire import Refused, tensor

BUFFERS = sorted(f"b/{n}" for n in range(10_000))
RUN_COUNT = 3000
TOKEN = "0123456789abcdef0123456789abcdef"


def names(items):
    return [item["name"] for item in items]


def create_buffers(wire):
    for name in BUFFERS:
        wire.notify("create", name, {})
    wire.call("flush")


def create_runs(wire):
    """Returns their attrs, by name in order."""
    chance = random.Random(0)
    runs = {
        f"r/{n}": {"seed": n, "tags": [chance.choice("abc"), chance.randrange(50)]}
        for n in range(RUN_COUNT)
    }
    for name, attrs in runs.items():
        wire.notify("set_run", name, attrs)
    wire.call("flush")
    return dict(sorted(runs.items()))


def test_a_page_of_list_is_short_only_at_the_end(wire):
    create_buffers(wire)
    chance = random.Random(0)
    for pattern in ("*", "*999", "*7", "b/?1*", "b/5*", "*none"):
        for after in ("", chance.choice(BUFFERS), BUFFERS[4095], BUFFERS[-1]):
            limit = chance.choice([1, 7, 1024, 1025, 2500])
            expected = [name for name in fnmatch.filter(BUFFERS, pattern) if name > after]
            page = wire.call("list", pattern=pattern, after=after, limit=limit)
            assert names(page) == expected[:limit], (pattern, after, limit)


def test_pipelined_responses_stay_whole_and_in_order(wire):
    create_buffers(wire)
    for _ in range(2):
        wire.send("info", "b/1")
        wire.send("list", limit=3000)
    for _ in range(2):
        assert wire.result()["name"] == "b/1"
        assert names(wire.result()) == BUFFERS[:3000]


def test_a_page_past_max_message_is_refused_and_forgotten(start_daemon):
    with start_daemon("--max-message", "1M").connect() as wire:
        create_buffers(wire)
        with pytest.raises(Refused, match=r"limit: .*max_message"):
            wire.call("list", limit=len(BUFFERS))
        assert names(wire.call("list", limit=2)) == BUFFERS[:2]


def test_runs_are_filtered_and_ranked_across_steps(wire):
    runs = create_runs(wire)
    assert names(wire.call("runs", limit=2 * RUN_COUNT)) == list(runs)
    assert names(wire.call("runs", where="seed=999")) == ["r/999"]
    passing = [name for name, attrs in runs.items() if attrs["seed"] >= 100]
    page = wire.call("runs", where="seed>=100", after=passing[9], limit=1500)
    assert names(page) == passing[10:1510]

    ranked = sorted(passing, key=lambda name: runs[name]["tags"], reverse=True)
    asked = {"where": "seed>=100", "order": "-tags", "columns": "seed"}
    assert names(wire.call("runs", **asked, limit=RUN_COUNT)) == ranked
    page = wire.call("runs", **asked, after=ranked[700], limit=900)
    assert page == [
        {"name": name, "columns": {"seed": runs[name]["seed"]}} for name in ranked[701:1601]
    ]


@pytest.mark.parametrize("order", [None, "tags"])
def test_runs_that_stay_are_listed_once_while_others_come_and_go(daemon, wire, order):
    runs = create_runs(wire)
    in_order = sorted(runs, key=lambda name: runs[name]["tags"] if order else name)
    going = set(in_order[::3])
    staying = [name for name in in_order if name not in going]
    with daemon.connect() as other:
        for _ in range(3):
            wire.send("runs", order=order, columns="seed", limit=1500)
        for name in in_order[::3]:
            other.notify("delete_run", name)
            other.notify("set_run", f"{name}-new", {"tags": ["z"]})
        for _ in range(3):
            page = names(wire.result())
            stayed = [name for name in page if name in runs and name not in going]
            assert len(set(page)) == 1500 and stayed == staying[: len(stayed)]
        other.call("flush")


def test_runs_are_ranked_by_means_that_take_errands(start_daemon):
    """A late row leaves a metric's means to be searched for, a few metrics at a time."""
    steps = np.roll(np.arange(300), -1)
    rows = {"step": tensor(steps), "time": tensor(steps, "float64")}
    rows["worker"] = tensor(steps == 0, "int32")
    with start_daemon("--max-memory", "64M").connect() as wire:
        runs = list(create_runs(wire))[::50]
        for options in ({"order": "-min(loss)"}, {"where": "min(loss)<=0"}):
            for n, name in enumerate(runs):
                values = tensor(steps - n, "float64")
                wire.call("log_rows", name, "loss", rows | {"value": values})
            page = wire.call("runs", **options, limit=len(runs))
            assert names(page) == runs
            assert [run["metrics"]["loss"]["min_mean"] for run in page] == [*range(0, -60, -1)]


def test_a_grant_sieves_every_step(folder):
    with Guarded(folder, f"[reader]\ntoken = {TOKEN}\nread = b/9*, r/9*\n") as daemon:
        operator, reader = daemon.enter(), daemon.enter(TOKEN)
        create_buffers(operator)
        runs = create_runs(operator)
        assert names(reader.call("list", pattern="*1")) == fnmatch.filter(BUFFERS, "b/9*1")
        seen = sorted(fnmatch.filter(runs, "r/9*"), key=lambda name: -runs[name]["seed"])
        assert names(reader.call("runs", order="-seed")) == seen


def test_a_listing_that_is_left_gives_its_memory_back(daemon, wire):
    create_runs(wire)
    before = wire.call("stats")
    with daemon.connect() as leaver:
        leaver.send("runs", order="tags", limit=RUN_COUNT)
        leaver.send("runs", order="seed", limit=RUN_COUNT)
    wait_until(lambda: len(wire.call("clients")) == 1, "the connection to close")
    assert wire.call("stats")["memory"] < before["memory"] + 50_000
    for _ in range(20):
        wire.send("runs", order="tags", limit=1)
    daemon.stop()
