"""Rows that go with their buffer before they cross."""

import signal

import pytest

from support.daemon import wait_until
from support.nats import Nats

WENT = '"run/m": {} rows were deleted, or lost in a restart, before NATS confirmed them'


@pytest.fixture
def late(site, folder):
    """A NATS of the test's own, which has not started."""
    nats = Nats(folder)
    site.url = nats.url
    site.cleanup.callback(nats.kill)
    return nats


def log(node, *values, **options):
    for value in values:
        node("log", "run", {"m": value}, step=value, **options)


def let_it_look(site, node):
    """A forwarder that is behind bookmarks what is new, and comes to this name last."""
    node("create", "zz", {})
    wait_until(lambda: f"tensord.bookmark.{site.stream}.to" in node("info", "zz")["attrs"])


@pytest.mark.parametrize("how", ["delete", "delete_run", "made again", "restart"])
def test_rows_that_go_in_an_outage_are_reported(site, late, a, hub, how):
    forwarder = a.forward()
    log(a, 1, 2, 3, persist=how != "restart")
    let_it_look(site, a)
    forwarder.process.send_signal(signal.SIGSTOP)
    if how == "restart":
        a.restart()
    else:
        a(*(("delete_run", "run") if how == "delete_run" else ("delete", "run/m")))
    later = [] if how.startswith("delete") else [4]
    log(a, *later)
    forwarder.process.send_signal(signal.SIGCONT)
    forwarder.expect(WENT.format(3))
    late.start()
    forwarder.expect("NATS answers again")
    forwarder.stop()
    assert a.figure("forward/missed_rows") == 3
    assert WENT.format(3) in a.values("_bridge/forward/problem")
    hub.collect("--once").wait()
    assert hub.values("run/m") == later


def test_only_rows_that_had_not_crossed_count(site, late, a):
    late.start()
    log(a, 1, 2)
    a("append", "crossed", 1)
    a.forward("--once").wait()
    late.kill()
    log(a, 3, 4, 5)
    a("rewind", "run", 5)
    forwarder = a.forward()
    let_it_look(site, a)
    a("delete", "crossed")
    a.restart(meanwhile=lambda: forwarder.process.send_signal(signal.SIGSTOP))
    a("delete_run", "run")
    forwarder.process.send_signal(signal.SIGCONT)
    forwarder.expect(WENT.format(3))
    forwarder.stop()
    assert a.figure("forward/missed_rows") == 3


def test_a_rewind_of_a_metric_that_has_never_crossed_is_reported(site, late, a, hub):
    forwarder = a.forward()
    log(a, 1, 2, 3)
    let_it_look(site, a)
    a("rewind", "run", 2)
    late.start()
    forwarder.expect('"run/m": 2 rows were evicted, drained or rewound before they crossed')
    forwarder.stop()
    assert "2 rows of host a never came" in hub.collect("--once").wait().log
    assert (hub.values("run/m"), a.figure("forward/missed_rows")) == ([1], 2)


@pytest.mark.parametrize("delivered", [True, False])
def test_rows_in_a_batch_count_only_if_it_is_given_up(site, late, a, hub, delivered):
    late.start()
    a("append", "filler", 0)
    a.forward("--once").wait()
    stream = late.api(f"STREAM.INFO.{site.stream}")["config"]
    late.api(f"STREAM.UPDATE.{site.stream}", **stream | {"max_msgs": 1, "discard": "new"})
    log(a, 1, 2)
    forwarder = a.forward()
    forwarder.expect("cannot publish")
    log(a, 3)
    let_it_look(site, a)
    a("delete_run", "run")
    forwarder.expect(WENT.format(1))
    if delivered:
        late.api(f"STREAM.UPDATE.{site.stream}", **stream)
        forwarder.expect("NATS answers again")
    forwarder.stop()
    hub.collect("--once").wait()
    assert hub.values("run/m") == ([1, 2] if delivered else [])
    assert a.figure("forward/missed_rows") == (1 if delivered else 3)
