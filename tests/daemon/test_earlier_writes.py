"""Calls that let other clients' no-wait writes go first."""

import os

import pytest

from support.feed import Ring, scalars_record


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
