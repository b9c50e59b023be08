"""The write ring, feeds on the socket, and requests that count once."""

import random
import time
from contextlib import suppress

import numpy as np
import pytest

from support.daemon import wait_until
from support.feed import (
    ASLEEP,
    REFUSED,
    Ring,
    message_record,
    record,
    row_record,
    scalars_record,
    sealed_memfd,
)
from support.pausing import paused
from support.process import wakeups
from support.resting import SOON_IDLE, wait_until_at_rest
from support.wire import Refused, tensor


def number(n):
    return row_record("b", np.array(n))


def wake_if_asleep(ring, wire):
    """As a client does after it writes, since the daemon polls a ring for only a second."""
    if ring.flag(ASLEEP):
        with suppress(BrokenPipeError):
            wire.notify("doorbell")


def test_a_request_sees_all_earlier_records_as_the_ring_wraps(wire):
    ring = Ring().attach(wire)
    for batch in range(20):
        ring.write(b"".join(number(batch * 700 + n) for n in range(700)))
        assert wire.call("shape", "b") == [(batch + 1) * 700]
        assert ring.tail == ring.head
    assert wire.call("values", "b", plain=True) == list(range(14_000))


def test_records_arrive_with_no_request_and_at_close(daemon, wire):
    with daemon.connect() as worker:
        ring = Ring().attach(worker)
        ring.write(number(1))
        wake_if_asleep(ring, worker)
        assert wire.call("tail", "b", 0, plain=True)["rows"] == [1]
        wait_until(lambda: ring.flag(ASLEEP))
        ring.write(number(2))  # and it dies before it can ring
    assert wire.call("tail", "b", 1, plain=True)["rows"] == [2]


def test_an_idle_daemon_with_rings_never_wakes(start_daemon):
    daemon = start_daemon(persist=True)
    workers = [daemon.connect() for _ in range(10)]
    rings = [Ring(writer=n + 1).attach(worker) for n, worker in enumerate(workers)]
    for ring in rings:
        ring.write(number(1))
    wait_until(lambda: all(ring.flag(ASLEEP) for ring in rings))

    def stays_asleep():
        before = wakeups(daemon.process.pid)
        time.sleep(1.2)
        return wakeups(daemon.process.pid) == before

    wait_until(stays_asleep, "the daemon to stop waking")
    rings[0].write(number(2))
    workers[0].notify("doorbell")
    assert workers[1].call("tail", "b", 10, plain=True)["rows"] == [2]


def random_write(rng):
    """The same write as a record and as a request."""
    name = rng.choice("ab")
    if rng.random() < 0.5:
        row = np.full(rng.choice([2, 2, 2, 3]), rng.choice([1, 2, 0.5, 300]), "float32")
        return row_record(name, row), ("append", name, tensor(row))
    values = {key: rng.random() for key in rng.choice(["x", "xy", "z"])}
    step, worker = rng.choice([None, rng.randrange(100)]), rng.randrange(2)
    options = {"step": step, "time": 1.0, "worker": worker, "max_rows": 50}
    if rng.random() < 0.2:
        return message_record("log", name, values, options), ("log", name, values, options)
    return scalars_record(name, values, **options), ("log", name, values, options)


def contents(wire):
    return [
        (
            info["name"],
            info["spec"],
            info["total"],
            info["capacity"],
            wire.call("values", info["name"]),
        )
        for info in wire.call("list")
    ]


@pytest.mark.parametrize("seed", range(3))
def test_records_mean_what_their_requests_mean(start_daemon, seed):
    rng = random.Random(seed)
    fed, asked = start_daemon().connect(), start_daemon().connect()
    for wire in (fed, asked):
        wire.call("create", "a", {"dtype": "int8"})
        wire.call("append", "b/z", 1)
    ring = Ring(size=1 << 20).attach(fed)
    records = []
    for _ in range(300):
        state = rng.getstate()
        for _ in range(rng.choice([1, 1, 5])):
            rng.setstate(state)
            as_record, request = random_write(rng)
            records.append(as_record)
            asked.notify(*request)
    ring.write(b"".join(records))
    assert contents(fed) == contents(asked)
    counts = []
    for wire in (fed, asked):
        with pytest.raises(Refused) as refusal:
            wire.call("flush")
        counts.append((refusal.value.code, refusal.value.message.rsplit("(", 1)[1]))
    assert counts[0] == counts[1]


def test_one_bad_row_among_like_records_is_refused_alone(wire):
    wire.call("create", "b", {"dtype": "int8", "shape": []})
    ring = Ring().attach(wire)
    ring.write(number(1) + number(300) + number(3) + message_record("values", "b"))
    assert wire.call("values", "b", plain=True) == [1, 3]
    assert ring.flag(REFUSED)
    with pytest.raises(Refused, match=r"dtype: .*300.*\(2 refusals"):
        wire.call("flush")
    assert not ring.flag(REFUSED)


def test_a_refusal_is_reported_until_its_client_has_gone_on(daemon):
    ring = Ring()
    ring.write(row_record("b", np.array(1), create=False))
    for goes_on in (False, True):
        with daemon.connect() as worker:
            ring.attach(worker)
            with pytest.raises(Refused, match=r"no such buffer$"):
                worker.call("flush")
            if goes_on:
                worker.call("doorbell")
    with daemon.connect() as worker:
        ring.attach(worker)
        assert worker.call("flush") is None


def test_a_refusal_that_its_writer_never_heard_of_is_logged(daemon):
    with daemon.connect() as worker:
        Ring().attach(worker).write(row_record("b", np.array(1), create=False))
    wait_until(lambda: "left without hearing" in daemon.log)
    assert 'a no-wait write was refused: "b"' in daemon.log and "in all" not in daemon.log


def test_a_bool_record_is_checked(wire):
    Ring().attach(wire).write(record(2, ["b", "bool", [], True], b"\x02"))
    with pytest.raises(Refused, match="dtype"):
        wire.call("flush")


DAMAGE = {
    "unknown type": lambda ring: ring.write(record(9, None, b"")),
    "cut short": lambda ring: ring.write(number(1)[:-8]),
    "wrong size": lambda ring: ring.write(record(2, ["b", "int64", [2], True], bytes(8))),
    "huge shape": lambda ring: ring.write(record(2, ["b", "int64", [2**61], True], b"")),
    "bad key": lambda ring: ring.write(record(3, "key", bytes(24))),
    "too few scalars": lambda ring: ring.write(record(3, ["r", ["x", "y"], None], bytes(24))),
    "no notification": lambda ring: ring.write(record(1, None, b"\xc1")),
    "head too far": lambda ring: setattr(ring, "head", 2**63),
    "head behind": lambda ring: setattr(ring, "head", 0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_ring_closes_only_its_own_connection(daemon, wire, damage):
    with daemon.connect() as worker:
        ring = Ring().attach(worker)
        ring.write(number(1))
        worker.call("flush")
        DAMAGE[damage](ring)
        wake_if_asleep(ring, worker)
        with pytest.raises(Refused, match="protocol"):
            worker.result()
        with pytest.raises(ConnectionError):
            worker.response()
    assert wire.call("values", "b", plain=True) == [1]


@pytest.mark.parametrize(
    ("size", "seals", "says"), [(4096 + 65536, 0, "sealed"), (4096 + 70_000, None, "power of two")]
)
def test_an_unsafe_ring_is_refused(wire, size, seals, says):
    fd = sealed_memfd(size) if seals is None else sealed_memfd(size, seals)
    with pytest.raises(Refused, match=says):
        wire.call("open_feed", 1, ring=True, fds=[fd])
    with pytest.raises(Refused, match="expected a descriptor"):
        wire.call("open_feed", 1, ring=True)
    Ring().attach(wire)


def test_a_feed_sent_again_counts_once(daemon):
    records = b"".join(number(n) for n in range(4))
    with daemon.connect() as first, daemon.connect() as second:
        first.call("open_feed", 7)
        first.notify("feed", 0, records[: len(records) // 2])
        first.call("doorbell")
        second.call("open_feed", 7)
        second.notify("feed", 0, records)
        second.notify("feed", 0, records)
        assert second.call("values", "b", plain=True) == [0, 1, 2, 3]
        with pytest.raises(ConnectionError):
            first.response()


def test_a_request_sent_again_counts_once_until_its_writer_retires(daemon, wire):
    def append_as_writer(retire=False):
        with daemon.connect() as writer:
            writer.call("hello", writer=2**64 - 1)
            size = writer.call("append", "b", 1)
            if retire:
                writer.call("retire")
            return size

    assert append_as_writer() == 1
    wire.call("append", "b", 2)
    assert append_as_writer(retire=True) == 1
    assert append_as_writer() == 3


def test_a_clean_stop_empties_the_rings(start_daemon):
    daemon = start_daemon(persist=True)
    with daemon.connect() as worker:
        ring = Ring().attach(worker)
        wait_until(lambda: ring.flag(ASLEEP))
        ring.write(number(5))
        daemon.restart()
    with daemon.connect() as reader:
        assert reader.call("values", "b", plain=True) == [5]


def test_a_clean_stop_takes_records_that_need_rows_at_rest(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    with daemon.connect() as wire:
        for step in range(200):
            wire.notify("log", "r", {"a": step})
        wire.call("flush")
        wait_until_at_rest(daemon, "r/a")
        ring = Ring().attach(wire)
        with paused(daemon):
            for step in 150, 100, 3:
                ring.write(message_record("rewind", "r", step) + scalars_record("r", {"a": -1}))
            daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    with daemon.start().connect() as wire:
        assert wire.call("values", "r/a", plain=True)["value"] == [0, 1, 2, -1]


def test_a_clean_stop_makes_room_for_a_ring_that_memory_cannot_take(start_daemon):
    daemon = start_daemon("--max-memory", "16M", persist=True)
    with daemon.connect() as wire:
        ring = Ring(size=8 << 20).attach(wire)
        with paused(daemon):
            for n in range(900):
                ring.write(row_record("b", np.full(1024, n)))
            daemon.process.terminate()
        assert daemon.process.wait(60) == 0, daemon.log
    with daemon.start().connect() as wire:
        assert wire.call("reduce", "b", "max", axis=1, plain=True) == list(range(900))


def test_a_write_whose_id_does_not_rise_is_refused(wire):
    wire.call("hello", writer=1)
    for last_id, accepted in [(-1, False), (9, True), (4, False)]:
        wire.last_id = last_id
        if accepted:
            assert wire.call("append", "b", 1) == 1
        else:
            with pytest.raises(Refused, match=r"invalid: .*id"):
                wire.call("append", "b", 1)
