"""Runs that are large enough to be freed in several turns of the loop."""

import pytest

from durability.disk import last_journal
from support.daemon import wait_until
from support.feed import Ring, scalars_record
from support.wire import Refused

KEYS = [f"m{n}" for n in range(4000)]


def log_large(wire, run="big"):
    for first in range(0, len(KEYS), 100):
        wire.notify("log", run, dict.fromkeys(KEYS[first : first + 100], 1.0))
    wire.call("flush")


def begin_deleting(daemon, wire):
    """Returns once the first metric has gone."""
    with daemon.connect() as follower:
        follower.send("tail", f"big/{KEYS[0]}", 1)
        follower.call("hello")
        wire.send("delete_run", "big")
        with pytest.raises(Refused, match="not_found"):
            follower.result()


def sizes(wire):
    return {info["name"]: info["size"] for info in wire.call("list", limit=2 * len(KEYS))}


@pytest.mark.parametrize("by_ttl", [False, True])
def test_others_see_all_of_the_run_or_none(daemon, wire, by_ttl):
    log_large(wire)
    with daemon.connect() as other, daemon.connect() as follower:
        follower.send("tail", f"big/{KEYS[-1]}", 1)
        follower.call("hello")
        wire.send(*(("set_run_ttl", "big", 0.05) if by_ttl else ("delete_run", "big")))
        seen = {len(KEYS)}
        while 0 not in seen:
            seen.add(other.call("stats")["buffers"])
        assert seen == {len(KEYS), 0}
        with pytest.raises(Refused, match="not_found"):
            follower.result()
    assert wire.result() is (None if by_ttl else True)
    assert wire.call("runs") == []


def test_its_room_is_free_once_the_deletion_is_answered(start_daemon):
    with start_daemon("--max-buffers", str(len(KEYS))).connect() as wire:
        log_large(wire)
        wire.send("delete_run", "big")
        wire.send("log", "next", dict.fromkeys(KEYS, 1.0))
        assert (wire.result(), wire.result()) == (True, None)


def test_writes_that_meet_a_deletion_come_after_it(start_daemon):
    """Each has the first metric to be freed, and the last."""
    daemon = start_daemon(persist=True)
    ends = dict.fromkeys([KEYS[0], KEYS[-1]], 2.0)
    with daemon.connect() as wire, daemon.connect() as other, daemon.connect() as feeder:
        log_large(wire)
        log_large(wire, "second")
        ring = Ring().attach(feeder)
        begin_deleting(daemon, wire)
        for _ in range(20):
            ring.write(scalars_record("big", ends))
            feeder.send("flush")
            other.send("log", "big", ends)
        other.send("delete_run", "second")
        assert wire.result() is True
        assert [other.result() for _ in range(21)][-1] is True
        assert [feeder.result() for _ in range(20)] == [None] * 20
        left = sizes(wire)
    assert left == {f"big/{key}": 40 for key in ends}
    daemon.kill()
    with daemon.start().connect() as wire:
        assert sizes(wire) == left


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_deletion_that_is_cut_short_is_whole(start_daemon, ending):
    daemon = start_daemon(persist=True)
    with daemon.connect() as wire:
        log_large(wire)
        begin_deleting(daemon, wire)
        getattr(daemon, ending)()
    with daemon.start().connect() as wire:
        assert len(sizes(wire)) in ({0, len(KEYS)} if ending == "kill" else {0})


def test_the_journal_is_compacted_after_the_last_step(start_daemon):
    daemon = start_daemon("--compact-slack", "64K", persist=True)
    with daemon.connect() as wire:
        log_large(wire)
        before = last_journal(daemon)
        assert wire.call("delete_run", "big") is True
        wait_until(lambda: last_journal(daemon) != before, "a compaction")
    with daemon.restart().connect() as wire:
        assert sizes(wire) == {}
