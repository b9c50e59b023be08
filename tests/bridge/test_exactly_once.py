"""Rewinds, new ids and restarts, at the moments when they could do most harm."""

import random
import shutil

import msgpack
import pytest

from support.daemon import wait_until
from support.wire import Refused

FROM = "tensord.bookmark.{}.from"


def log(node, values, steps=None, worker=0):
    """Every row has the same time, so nothing but its place tells it from another."""
    for value, step in zip(values, steps or values, strict=True):
        node("log", "run", {"m": value}, step=step, worker=worker, time=0)


def unconfirm(site, node, name, position):
    """Leaves things as a forwarder does that is killed just after NATS has stored its batch."""
    info = node("info", name)
    bookmark = f"{info['id']}:{position:016x}:{0:016x}"
    node("set_attrs", name, {FROM.format(site.stream): bookmark})


def test_rewind_moves_bookmarks_and_set_attrs_checks_the_id(a):
    log(a, [0, 5, 1, 6, 2, 7])
    old = a("info", "run/m")["id"]
    bookmark = f"{old}:{3:016x}:{10:016x}"
    a("set_attrs", "run/m", {"tensord.bookmark.x": bookmark, "other": bookmark}, id=old)
    a("rewind", "run", 5)
    with pytest.raises(Refused, match=r"not_found.*stale"):
        a("set_attrs", "run/m", {"other": 1}, id=old)
    for _ in range(2):
        info = a("info", "run/m")
        assert info["attrs"]["tensord.bookmark.x"] == f"{info['id']}:{2:016x}:{12:016x}"
        assert info["attrs"]["other"] == bookmark
        a.restart()


def test_a_rewind_while_the_forwarder_is_down(site, a, hub):
    log(a, [0, 1, 8])
    site.carry(a, hub)
    log(a, [2, 9, 10, 3])
    a("rewind", "run", 8)
    log(a, [4])
    forwarded, collected = site.carry(a, hub)
    hub.expect("run/m", [0, 1, 8, 2, 3, 4])
    assert '"run/m": 2 rows were evicted, drained or rewound before they crossed' in forwarded
    assert "2 rows of host a never came" in collected
    assert hub.figure("collect/repeated_rows") == 0


def test_a_batch_that_is_sent_again_after_a_rewind_counts_once(site, a, hub):
    log(a, [0, 8, 1])
    site.carry(a, hub)
    unconfirm(site, a, "run/m", 0)
    log(a, [2])
    a("rewind", "run", 8)
    site.carry(a, hub)
    hub.expect("run/m", [0, 8, 1, 2])
    assert hub.figure("collect/repeated_rows") == 2


def test_a_batch_that_never_reached_nats_is_sent_again(site, nats, a, hub):
    a("extend", "b", [1, 2])
    a.forward("--once").wait()
    nats.api(f"STREAM.DELETE.{site.stream}")
    unconfirm(site, a, "b", 0)
    a("append", "b", 3)
    assert site.carry(a, hub) == ("", "")
    hub.expect("b", [1, 2, 3])


def test_rows_that_went_before_their_batch_was_sent_again_are_reported(site, nats, a, hub):
    log(a, [0, 8, 1])
    a.forward("--once").wait()
    nats.api(f"STREAM.DELETE.{site.stream}")
    unconfirm(site, a, "run/m", 0)
    a("rewind", "run", 8)
    forwarded, collected = site.carry(a, hub)
    assert "1 rows were evicted, drained or rewound and may not have crossed" in forwarded
    assert "1 rows of host a never came" in collected
    hub.expect("run/m", [0, 1])


def test_random_rewinds_under_a_running_forwarder(site, a, hub):
    chance, held = random.Random(7), []
    forwarder, collector = a.forward(), hub.collect()
    for value in range(3000):
        log(a, [value], [chance.randrange(100)], worker=chance.randrange(3))
        if chance.random() < 0.02:
            a("rewind", "run", chance.randrange(70, 100), worker=chance.randrange(3))
        if value % 500 == 250:
            held = a.values("run/m")
            wait_until(lambda last=held[-1]: last in hub.values("run/m"))
            forwarder.kill()
            forwarder.start()
    forwarder.kill()
    collector.kill()
    site.carry(a, hub)
    crossed = hub.values("run/m")
    assert crossed == sorted(set(crossed))
    assert set(a.values("run/m")) | set(held) <= set(crossed)


def test_new_ids_after_a_torn_journal(site, a, hub):
    def tear():
        journal = max(a.daemon.data_dir.glob("*.journal"))
        journal.write_bytes(journal.read_bytes().rstrip(b"\0")[:-3])

    a("extend", "b", [1, 2])
    site.carry(a, hub)
    a("append", "b", 3)
    a("append", "b", -1)
    old = a("info", "b")["id"]
    a.restart(tear)
    assert a("info", "b")["id"] != old
    a("append", "b", 4)
    assert site.carry(a, hub) == ("", "")
    hub.expect("b", [1, 2, 3, 4])
    assert hub.figure("collect/repeated_rows") == 0


@pytest.mark.parametrize("how", ["deleted", "not persistent"])
def test_rows_at_old_positions_of_a_buffer_that_began_again_are_new(site, a, hub, how):
    a("create", "b", {}, persist=how == "deleted")
    a("extend", "b", [1, 2])
    site.carry(a, hub)
    if how == "deleted":
        attrs = a("info", "b")["attrs"]
        a("delete", "b")
        a("create", "b", {}, attrs=attrs)
    else:
        a.restart()
    a("extend", "b", [1, 2, 3])
    assert site.carry(a, hub) == ("", "")
    hub.expect("b", [1, 2, 1, 2, 3])

    hub("delete", hub("list", pattern="_bridge/places/*")[0]["name"])
    hub.collect("--once").wait()
    hub.expect("b", [1, 2, 1, 2, 3])


def test_both_bridges_outlast_their_daemons(a, hub):
    a.forward(), hub.collect()
    a("append", "b", 1)
    hub.expect("b", [1])
    a.restart()
    hub.restart(lambda: shutil.rmtree(hub.daemon.data_dir))
    a("append", "b", 2)
    hub.expect("b", [1, 2])


def publish(site, nats, host, payload):
    nats.servers[0].request(f"tensord.{site.stream}.{host}", payload)


def publish_batches(site, nats, batches):
    """One for each host, on one connection."""
    *first, last = [
        (f"tensord.{site.stream}.{host}", msgpack.packb([1, index, len(batch), 0, batch]))
        for index, (host, batch) in enumerate(batches.items())
    ]
    nats.servers[0].request(*last, after=first)


def batch_of(value, start=0):
    entry = {"name": "b", "spec": {}, "lineage": 1, "start": start, "end": start + 1, "count": 1}
    return msgpack.packb(entry | {"rows": [value]})


def test_a_collector_that_stops_in_the_middle_of_a_batch(site, nats, hub):
    hub.collect("--once").wait()
    first, second = batch_of(1), batch_of(2)
    publish(site, nats, "x", msgpack.packb([1, 11, len(first), 0, first[:9]]))
    publish(site, nats, "y", msgpack.packb([1, 12, len(second), 0, second]))
    hub.collect("--once").wait()
    publish(site, nats, "x", msgpack.packb([1, 11, len(first), 9, first[9:]]))
    assert hub.collect("--once").wait().log == ""
    hub.expect("b", [2, 1])


def test_a_thousand_hosts_fit_in_one_buffer(site, nats, hub):
    hub.collect("--once").wait()
    batches = {f"gpu-{n:04}.rack-12.cluster.example.org": batch_of(n) for n in range(1000)}
    publish_batches(site, nats, batches)
    assert hub.collect("--once").wait().log == ""
    hub.expect("b", list(range(1000)))


def test_messages_that_are_not_batches_block_nothing(site, nats, hub):
    hub.collect("--once").wait()
    chance, good = random.Random(3), batch_of(1).replace(b"\xa1b", b"\xa1c")
    publish(site, nats, "x", b"junk")
    publish(site, nats, "y", msgpack.packb([2, 1, 1, 0, b"x"]))
    batches = {f"h{index}": bytearray(good) for index in range(300)}
    for bad in batches.values():
        bad[chance.randrange(7, len(bad))] = chance.randrange(256)
    publish_batches(site, nats, batches | {"z": batch_of(5)})
    said = hub.collect("--once").wait().log
    assert "message 1 of host x: it is not from a tensord-bridge" in said
    assert "expected version 1 of the format, got 2" in said
    hub.expect("b", [5])
