"""What has a ttl goes that long after its last write. tests/unit/store has the exact times."""

import time

import pytest

from durability.disk import compact
from support.daemon import wait_until
from support.wire import Refused

SOON, NEVER = 0.05, 1e6


def names(wire, method="list"):
    return [each["name"] for each in wire.call(method)]


def outlast(wire, seconds):
    """Returns once all that was due within that time has had its look."""
    wire.call("create", "clock", {}, ttl=seconds)
    wait_until(lambda: "clock" not in names(wire))


def ttls(wire):
    buffers = {info["name"]: info["settings"].get("ttl") for info in wire.call("list")}
    return buffers | {run["name"]: run.get("ttl") for run in wire.call("runs")}


def test_each_kind_goes_and_is_logged_and_nothing_else_does(daemon, wire):
    wire.call("append", "plain", 1)
    wire.call("create", "later", {}, ttl=NEVER)
    wire.call("append", "defined", 1, create={"ttl": SOON})
    wire.call("create", "sum", {}, op="sum", ttl=SOON)
    wire.call("append", "given", 1)
    wire.call("set_ttl", "given", SOON)
    wire.call("log", "run", {"loss": 1})
    wire.call("set_run_ttl", "run", SOON)
    outlast(wire, 2 * SOON)
    assert ttls(wire) == {"later": NEVER, "plain": None}
    for what in ['"defined"', '"sum"', '"given"', 'the run "run"']:
        assert f"the daemon deleted {what}, whose ttl of 0.05 seconds had passed" in daemon.log


def test_whoever_waits_on_it_hears_that_it_went(wire):
    wire.call("append", "b", 1)
    waiting = wire.send("tail", "b", 1)
    wire.call("set_ttl", "b", SOON)
    _, answered, error, _ = wire.response()
    assert (answered, Refused(*error).code) == (waiting, "not_found")


def test_a_held_run_stays_and_then_has_all_of_its_ttl(wire):
    wire.call("hold", "run", 1)
    wire.call("set_run_ttl", "run", SOON)
    outlast(wire, 2 * SOON)
    assert names(wire, "runs") == ["run"]
    wire.call("set_run_ttl", "run", 0.3)
    released = time.time()
    wire.call("release", "run", 1)
    wait_until(lambda: not names(wire, "runs"))
    assert time.time() >= released + 0.3


@pytest.mark.parametrize("compacted", [False, True])
def test_it_outlives_a_kill_and_so_does_the_time_of_the_last_write(start_daemon, compacted):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    with daemon.connect() as wire:
        wire.call("create", "made", {}, ttl=NEVER, op="sum")
        wire.call("create", "lifted", {}, ttl=NEVER)
        wire.call("set_ttl", "lifted", None)
        wire.call("create", "old name", {})
        wire.call("set_ttl", "old name", 2 * NEVER)
        wire.call("rename", "old name", "given")
        for run in ["old run", "replaced", "run lifted"]:
            wire.call("set_run", run, {})
            wire.call("set_run_ttl", run, NEVER)
        wire.call("rename_run", "old run", "run")
        wire.call("new_run", "replaced", replace=True)
        wire.call("set_run_ttl", "run lifted", None)
        wire.call("set_run", "run", {"lr": 1})
        if compacted:
            compact(daemon)
        before = ttls(wire), wire.call("info", "given")["updated"], wire.call("runs")
        wire.call("append", "brief", 1, create={"ttl": 0.2})
    daemon.kill()
    with daemon.start().connect() as wire:
        wait_until(lambda: "brief" not in names(wire))
        assert (ttls(wire), wire.call("info", "given")["updated"], wire.call("runs")) == before
    kept = {name: ttl for name, ttl in before[0].items() if ttl}
    assert kept == {"made": NEVER, "given": 2 * NEVER, "run": NEVER}


@pytest.mark.parametrize("ttl", [0, -1, float("inf"), float("nan"), "7d", True])
def test_a_bad_one_is_refused(wire, ttl):
    wire.call("log", "run", {"loss": 1})
    wire.call("append", "b", 1)
    for request in [("set_ttl", "b", ttl), ("set_run_ttl", "run", ttl)]:
        with pytest.raises(Refused, match="ttl: expected"):
            wire.call(*request)
    with pytest.raises(Refused, match=r"ttl.*expected"):
        wire.call("create", "c", {}, ttl=ttl)
    assert ttls(wire) == {"b": None, "run/loss": None, "run": None}


def test_it_is_not_for_a_metric_or_for_what_is_missing(wire):
    wire.call("log", "run", {"loss": 1})
    with pytest.raises(Refused, match=r"invalid.*give its run one"):
        wire.call("set_ttl", "run/loss", 1)
    for method in ["set_ttl", "set_run_ttl"]:
        with pytest.raises(Refused, match="not_found"):
            wire.call(method, "missing", 1)


def test_until_spares_what_was_written_since_or_is_held(wire):
    wire.call("append", "b", 1)
    written = wire.call("info", "b")["updated"]
    assert wire.call("delete", "b", until=written - 1e-3) is False
    assert wire.call("delete", "b", until=written) is True
    wire.call("log", "run", {"loss": 1})
    wire.call("hold", "run", 1)
    assert wire.call("delete", "run/loss", until=1e11) is False
    assert wire.call("delete_run", "run", until=1e11) is False
    wire.call("release", "run", 1)
    assert wire.call("delete_run", "run", until=written - 1) is False
    assert wire.call("delete_run", "run", until=1e11) is True
