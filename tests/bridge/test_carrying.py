"""What crosses, and what does not."""

import time

import numpy as np
import pytest

from support.daemon import wait_until
from support.nats import Nats
from support.process import wakeups
from support.wire import tensor

KINDS = {
    "dense": ({"dtype": "float16", "shape": [2]}, [[1, 2], [3, 4]]),
    "columns": ({"dtype": "int8", "shape": [2, 2], "layout": [0, 1]}, [[[1, 2], [3, 4]]]),
    "ragged": ({"dtype": "int32", "shape": [None, None]}, [[[1], []], [], [[2, 3]]]),
    "text": ({"dtype": "string", "shape": []}, ["é", "", "two\nlines"]),
    "named": (
        {"record": {key: {"dtype": "int64", "shape": ["T"]} for key in ("ids", "mask")}},
        [{"ids": [1, 2], "mask": [1, 0]}, {"ids": [3], "mask": [1]}],
    ),
    "tuple": ({"tuple": [{"dtype": "bool"}, {"dtype": "bytes"}]}, [[True, b"\xff"]]),
    "empty": ({"dtype": "float32", "shape": [3]}, []),
}


def test_every_kind_of_buffer_keeps_its_spec_rows_and_attrs(site, a, hub):
    for name, (spec, rows) in KINDS.items():
        a("create", name, spec, attrs={"unit": [name, 1], "@other": [1, 99]}, max_rows=10)
        for row in rows:
            a("append", name, row)
    assert site.carry(a, hub) == ("", "")
    for name in KINDS:
        assert hub("values", name) == a("values", name)
        there, here = hub("info", name), a("info", name)
        assert (there["spec"], there["max_rows"]) == (here["spec"], 10)
        assert set(there["attrs"]) == {"unit", "tensord.collected", "@a"}
        assert there["attrs"]["unit"] == [name, 1]


@pytest.mark.parametrize(("flags", "run"), [([], "exp/1"), (["--by-host"], "a/exp/1")])
def test_metrics_and_attrs_follow_as_they_change(a, hub, flags, run):
    a.forward(pattern="*/loss")
    hub.collect(*flags, pattern="*/loss")
    a("log", "exp/1", {"train/loss": 0.5, "other": 1}, step=7, worker=3)
    hub.expect(f"{run}/train/loss", [0.5])
    assert hub("values", f"{run}/train/loss") == a("values", "exp/1/train/loss")
    assert hub.names() == {f"{run}/train/loss"}

    a("set_run", "exp/1", {"lr": 0.1})
    a("set_run", "unwanted", {"lr": 0.2})
    a("set_attrs", "exp/1/train/loss", {"goal": "min"})
    wait_until(lambda: hub("runs", pattern=run)[0]["attrs"].get("lr") == 0.1)
    wait_until(lambda: hub("info", f"{run}/train/loss")["attrs"].get("goal") == "min")
    assert hub("info", f"{run}/train/loss")["attrs"]["run"] == run
    assert hub("runs", pattern="*unwanted") == []


def test_attrs_do_not_change_a_metrics_run(site, a, hub):
    a("log", "exp/1", {"loss": 0.5})
    a("set_attrs", "exp/1/loss", {"run": "exp", "key": "1/loss"})
    site.carry(a, hub)
    info = hub("info", "exp/1/loss")
    assert (info["run"], info["key"]) == ("exp/1", "loss")


def test_rows_and_batches_past_the_payload_limit(site, a, hub):
    random = np.random.default_rng(1)
    a("extend", "huge", tensor(random.integers(0, 256, (2, 5_000_000), "uint8")))
    a("extend", "many", tensor(np.arange(1_500_000)))
    site.carry(a, hub)
    for name in ("huge", "many"):
        assert hub("values", name) == a("values", name)


def test_more_rows_than_fit_in_the_daemons_max_message(site, hub):
    small, rows = site.node("small", "--max-message", "64K"), [f"row {n}" for n in range(20_000)]
    for start in range(0, len(rows), 1000):
        small("extend", "b", rows[start : start + 1000])
    assert site.carry(small, hub) == ("", "")
    hub.expect("b", rows)


def test_a_server_with_a_small_payload_limit(site, a, hub, folder):
    with Nats(folder, config="max_payload: 4096") as small:
        site.url = small.url
        a("extend", "b", list(range(5000)))
        site.carry(a, hub)
    hub.expect("b", list(range(5000)))


def test_removals_and_accumulators_stay_at_home(site, a, hub):
    a("extend", "deleted", [1, 2])
    a("extend", "drained", [3, 4])
    a("log", "run", {"m": 5})
    a("accumulate", "sum", 6)
    site.carry(a, hub)
    a("delete", "deleted")
    a("drain", "drained")
    a("delete_run", "run")
    assert site.carry(a, hub) == ("", "")
    assert {name: hub.values(name) for name in hub.names()} == {
        "deleted": [1, 2],
        "drained": [3, 4],
        "run/m": [5],
    }


def test_nothing_collected_is_forwarded_again(site, nats, a, hub):
    a("extend", "b", [1, 2])
    a("set_run", "run", {"lr": 1})
    a("log", "run", {"m": 3})
    site.carry(a, hub)
    messages = nats.api(f"STREAM.INFO.{site.stream}")["state"]["messages"]
    hub.forward("--once").wait()
    assert nats.api(f"STREAM.INFO.{site.stream}")["state"]["messages"] == messages


def test_a_daemon_that_forwards_and_collects_does_not_double_its_own_rows(site, a, hub):
    hub("extend", "b", [1, 2])
    hub.forward("--once").wait()
    a("append", "b", 3)
    site.carry(a, hub)
    hub.expect("b", [1, 2, 3])


def test_patterns_shard_and_equal_patterns_replicate(site, a):
    b = site.node("b")
    train, copy, test = (site.node(name) for name in ("train", "copy", "test"))
    for node, pattern in [(train, "train/*"), (copy, "train/*"), (test, "test/*")]:
        node.collect(pattern=pattern)
    for node in (a, b):
        node.forward()
    for index in range(0, 200, 2):
        for value, node in enumerate((a, b), index):
            node("append", "train/x", value)
            node("append", "test/x", -value)
        time.sleep(0.003)
    wait_until(lambda: len(train.values("train/x")) == len(test.values("test/x")) == 200)
    copy.expect("train/x", train.values("train/x"))
    assert sorted(train.values("train/x")) == list(range(200))
    assert (train.names(), copy.names(), test.names()) == ({"train/x"}, {"train/x"}, {"test/x"})


def test_idle_bridges_rest_and_a_stop_sends_the_last_rows(site, nats, a, hub):
    forwarder, collector = a.forward(), hub.collect()
    a("append", "b", 1)
    wait_until(lambda: a.figure("forward/rows") == hub.figure("collect/rows") == 1)
    wait_until(lambda: a.figure("forward/lag_seconds") == hub.figure("collect/lag_seconds") == 0)

    def activity():
        sent = nats.api(f"STREAM.INFO.{site.stream}")["state"]["messages"]
        return sent, a.values("_bridge/forward/rows"), hub.values("_bridge/collect/rows")

    before, woken = activity(), [wakeups(each.process.pid) for each in (forwarder, collector)]
    time.sleep(1.5)
    sent, *figures = activity()
    assert sent - before[0] <= 5 and figures == list(before[1:])  # its beats get rarer
    for each, count in zip((forwarder, collector), woken, strict=True):
        assert wakeups(each.process.pid) - count < 100
    a("append", "b", 2)
    forwarder.stop()
    hub.expect("b", [1, 2])
