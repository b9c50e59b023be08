"""Calls that let other clients' no-wait writes go first."""

import os

import pytest

from support.daemon import wait_until
from support.feed import ASLEEP, Ring, scalars_record
from support.grants import Guarded
from support.wire import Refused


def steps_by_metric(wire):
    return {
        info["name"]: wire.call("values", info["name"], plain=True, fields=["step"])["step"]
        for info in wire.call("list")
    }


@pytest.mark.parametrize(
    ("call", "options", "left"),
    [
        (["delete_run", "r"], {}, {}),
        (["new_run", "r"], {"replace": True}, {}),
        (["rewind", "r", 1], {}, {"r/loss": [0]}),
        (["rename_run", "r", "s"], {}, {"s/loss": [0, 1, 2]}),
        (["rename", "r/loss", "r/cost"], {}, {"r/cost": [0, 1, 2]}),
    ],
)
def test_what_is_in_another_ring_does_not_come_back(daemon, wire, call, options, left):
    wire.call("log", "r", {"loss": 1.0}, step=0)
    with daemon.connect() as worker:
        ring = Ring().attach(worker)
        ring.write(b"".join(scalars_record("r", {"loss": 1.0}, step) for step in (1, 2)))
        wire.call(*call, **options)
        worker.call("flush")
        os.close(ring.fd)
    assert steps_by_metric(wire) == left


def test_a_ring_still_goes_first_after_its_client_was_refused_in_such_a_wait(folder):
    grants = "[job]\ntoken = t\nwrite = r/*\n"
    with Guarded(folder, grants) as daemon:
        operator, worker, stuck = daemon.enter(), daemon.enter("t"), daemon.enter()
        ring, stuck_ring = Ring(writer=1).attach(worker), Ring(writer=2).attach(stuck)
        operator.call("append", "large", bytes(4 << 20))
        for _ in range(10):  # it never reads the answers, so its ring is held up
            stuck.send("values", "large")

        def is_refused_while_it_waits():
            stuck_ring.write(scalars_record("other", {"loss": 1.0}))
            daemon.reload(grants + "administer = old/*\n")
            worker.send("delete_run", "old")
            operator.call("hello")
            daemon.reload(grants)
            try:
                worker.result()
            except Refused as refusal:
                return refusal.code == "denied"

        wait_until(is_refused_while_it_waits)
        stuck.close()
        wait_until(lambda: ring.flag(ASLEEP))
        ring.write(scalars_record("r", {"loss": 1.0}))
        assert operator.call("delete_run", "r")
        os.close(ring.fd)
        os.close(stuck_ring.fd)
