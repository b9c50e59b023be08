"""NATS drops, repeats and swaps messages that it has acknowledged."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from releases import history
from support.bridge import Bridge
from support.daemon import wait_until
from support.pipe import Pipe
from support.wire import tensor

ASKED = "were lost on the way; asking for them again"
QUICK = ["--interval", "0.005"]


@pytest.fixture
def pipe(site, nats):
    return lambda *how, **more: site.cleanup.enter_context(Pipe(nats.servers[0], *how, **more)).url


@pytest.fixture
def lose(pipe):
    """Forwards all that a node has, in vain."""
    url = pipe(lambda payload: "drop")
    return lambda node: node.forward("--once", url=url).wait()


def log(node, *steps, worker=0):
    for step in steps:
        node("log", "run", {"m": step}, step=step, worker=worker)


def deliver(node, collectors=1, **options):
    node.forward("--once", "--receipts", str(collectors), **options).wait()


def test_every_row_comes_once_through_drops_repeats_and_swaps(site, nats, pipe):
    chance, fates = random.Random(16), []

    def fate(payload):
        fates.append(chance.choice(["drop", "repeat", "swap", *[None] * 12]))
        return fates[-1]

    site.url = pipe(fate)
    subjects = [f"tensord.{site.stream}.>"]
    nats.api(f"STREAM.CREATE.{site.stream}", name=site.stream, subjects=subjects, max_msg_size=2000)
    hosts, hubs = [site.node(name) for name in "ab"], [site.node(name) for name in "yz"]
    forwarders, collectors = [host.forward(*QUICK) for host in hosts], [h.collect() for h in hubs]
    count = 0
    while (sent := len(fates)) < 400:
        for worker, host in enumerate(hosts):
            log(host, *range(count, count + 3), worker=worker)
            host("set_run", "run", {host.host: count})
        count += 3
        wait_until(lambda sent=sent: len(fates) > sent, "a message")
        if count % 45 == 0:
            victim = chance.choice(forwarders + collectors)
            victim.kill()
            victim.start()
    for forwarder in forwarders:
        forwarder.kill()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: deliver(host, len(hubs)), hosts))
    for hub, collector in zip(hubs, collectors, strict=True):
        rows = hub("values", "run/m", plain=True)
        values, workers = np.array(rows["value"]), np.array(rows["worker"])
        assert [values[workers == worker].tolist() for worker in (0, 1)] == [list(range(count))] * 2
        attrs = hub("runs", pattern="run")[0]["attrs"]
        assert attrs["a"] == attrs["b"] == count - 3
        assert "never came" not in collector.log


def test_an_idle_forwarder_exposes_its_lost_last_message(a, hub, pipe):
    fates = {b"second": "drop"}
    a.forward(url=pipe(lambda payload: b"second" in payload and fates.pop(b"second", None)))
    collector = hub.collect()
    a("append", "b", "first")
    hub.expect("b", ["first"])
    a("append", "b", "second")
    hub.expect("b", ["first", "second"])
    assert not fates and ASKED in collector.log


def test_a_hole_holds_only_its_own_rows_and_outlasts_the_collector(site, a, hub, lose):
    b = site.node("b")
    a("append", "x", 1)
    lose(a)
    a("append", "x", 2)
    a("append", "y", 3)
    b("append", "x", 4)
    a.forward("--once").wait(), b.forward("--once").wait()
    assert "host a has not sent its lost rows again" in hub.collect("--once").wait(1).log
    assert (hub.values("x"), hub.values("y")) == ([4], [3])
    assert "1 rows of host a never came" in hub.collect("--once", "--skip-lost").wait().log
    assert (hub.values("x"), hub.values("y")) == ([4, 2], [3])


def test_lost_rows_are_told_from_those_that_went_at_their_source(site, a, hub, lose):
    a("create", "ring", {}, max_rows=3)
    a("extend", "ring", [0, 1, 2])
    log(a, 0, 20, 1)
    site.carry(a, hub)
    a("extend", "ring", [3, 4, 5])
    log(a, 2, 21, 3, 22, 4)
    lose(a)
    a("append", "ring", 6)
    a("rewind", "run", 20)
    log(a, 5)
    collector = hub.collect()
    deliver(a)
    assert (hub.values("ring"), hub("info", "ring")["total"]) == ([4, 5, 6], 6)
    assert hub.values("run/m") == [0, 20, 1, 2, 3, 4, 5]
    collector.stop()
    assert '"ring": 1 rows of host a never came' in collector.log
    assert hub.figure("collect/missed_rows") == 3


def test_a_hole_in_a_buffer_that_is_deleted_is_given_up(a, hub, lose, pipe):
    a("append", "b", 1)
    lose(a)
    fates = ["drop"]
    a.forward()
    collector = hub.collect(url=pipe(lambda receipt: fates[0]))
    collector.expect(ASKED)
    a("delete", "b")
    fates[0] = None
    hub.collect("--once", pattern="other").wait()  # whose greeting hastens the next beat
    collector.expect("1 rows of host a never came: their buffer went")


def test_what_was_deleted_on_the_collector_is_no_hole(site, a, hub):
    a("extend", "b", [1, 2])
    site.carry(a, hub)
    hub("delete", "b")
    assert site.carry(a, hub) == ("", "") and hub.names() == set()
    a("append", "b", 3)
    assert site.carry(a, hub) == ("", "") and hub.values("b") == [3]


def test_two_daemons_that_take_turns_under_one_host_name(site, a, hub):
    twin = site.node("a")
    for value, node in enumerate([a, twin, a, twin]):
        node("append", "b", value)
        assert site.carry(node, hub) == ("", "")
    assert hub.values("b") == [0, 1, 2, 3]


def test_status_rewinds_and_renames_cross_though_they_were_lost(site, a, hub, lose):
    b, plain = site.node("b"), site.node("plain")
    log(a, 0, 1, 2)
    log(b, 0, 1, 2, worker=1)
    a("append", "old", 1)
    hub.collect("--mirror"), plain.collect()
    b.forward("--once").wait()
    deliver(a, 2)
    log(a, 3)
    lose(a)
    a("rewind", "run", 1)
    a("log", "run", {"m": 10}, step=1)
    a("rename", "old", "new")
    a("set_run", "run", {}, status="finished")
    lose(a)
    deliver(a, 2)
    assert (hub.values("run/m"), hub.names()) == ([0, 1, 2, 0, 10], {"run/m", "new"})
    assert plain.values("run/m") == [0, 1, 2, 0, 1, 2, 10]
    assert hub.values("new") == plain.values("new") == plain.values("old") == [1]
    assert [node("runs", pattern="run")[0]["status"] for node in (hub, plain)] == ["finished"] * 2


def test_a_copy_has_its_cap_and_episode_and_a_mirror_follows_the_cap(site, a, hub):
    plain, spec = site.node("plain"), {"record": {"e": {"dtype": "int64"}}}
    a("create", "b", spec, max_rows=1, episode="e", on_full="refuse")
    for cap in (1, 2):
        a("set_max_rows", "b", cap)
        a("append", "b", {"e": cap})
        site.carry(a, plain)
        hub.collect("--once", "--mirror").wait()
    for node, kept in [(hub, [1, 2]), (plain, [2])]:
        assert (node.values("b"), node("info", "b")["settings"]) == ({"e": kept}, {"episode": "e"})


def test_forward_once_waits_for_its_receipts(site, nats, a, hub):
    a("append", "b", 1)
    hub.collect()
    forwarder = a.forward("--once", "--receipts", "2")
    hub.expect("b", [1])
    nats.api(f"STREAM.PURGE.{site.stream}")
    assert forwarder.process.poll() is None
    late = site.node("late")
    late.collect()
    forwarder.wait()
    assert late.values("b") == [1]


def test_a_reader_that_is_given_no_more_messages_is_replaced(site, nats, a, hub):
    hub.collect()
    [reader] = wait_until(lambda: nats.api(f"CONSUMER.LIST.{site.stream}")["consumers"])
    config = reader["config"] | {
        "name": reader["name"],
        "filter_subject": f"tensord.{site.stream}.x",
    }
    nats.api(
        f"CONSUMER.CREATE.{site.stream}.{reader['name']}",
        stream_name=site.stream,
        config=config,
    )
    a("append", "b", 1)
    a.forward("--once").wait()
    hub.expect("b", [1])


@pytest.mark.parametrize(
    ("how", "which", "left"), [("MSG.DELETE", {"seq": 2}, [1]), ("PURGE", {}, [])]
)
def test_collect_once_ends_though_the_last_message_was_removed(
    site, nats, a, hub, how, which, left
):
    for value in (1, 2):
        a("append", "b", value)
        a.forward("--once").wait()
    nats.api(f"STREAM.{how}.{site.stream}", **which)
    hub.collect("--once").wait()
    assert hub.values("b") == left


def test_a_link_of_200_kilobytes_a_second(site, a, hub, pipe):
    a("append", "b", tensor(np.ones(1_000_000, "uint8")))
    fast = site.node("fast")
    fast("append", "c", tensor(np.ones(1_000_000, "uint8")))
    fast.forward("--once").wait()
    slow = pipe(bytes_a_second=200_000)
    for bridge in [a.forward("--once", url=slow), hub.collect("--once", url=slow)]:
        bridge.wait()
    hub.collect("--once").wait()
    assert (hub("values", "b"), hub("values", "c")) == (a("values", "b"), fast("values", "c"))
    assert hub.figure("collect/repeated_rows") == 0


@pytest.mark.parametrize("release", history.RELEASES, ids=lambda release: release.version)
def test_released_bridges_work_beside_new_ones(site, a, hub, lose, release):
    if not history.in_history(release):
        pytest.skip(f"needs the commit of {release.version}")
    history.build(release)

    def released(node, *arguments):
        arguments = (*arguments, "*", "--once", "--stream", site.stream)
        return Bridge(node.daemon, site.url, *arguments, build=release.build).start().wait().log

    old_hub = site.node("old")
    log(a, 0, 1)
    released(a, "forward", "--host", "a")
    log(a, 2)
    a.forward("--once").wait()
    assert released(old_hub, "collect") == ""
    log(a, 3)
    lose(a)
    collector = hub.collect()
    deliver(a)
    log(a, 4)
    released(a, "forward", "--host", "a")
    hub.expect("run/m", [0, 1, 2, 3, 4])
    assert "never came" not in collector.log
    said = released(old_hub, "collect")
    assert "1 rows of host a never came" in said and "refused" not in said
    assert old_hub.values("run/m") == [0, 1, 2, 4]
