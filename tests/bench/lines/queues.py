"""A queue that several processes fill and empty."""

import os
from functools import partial

import numpy as np

import tensord

from ..data import ROW, as_rows
from ..line import OURS, Figures, Target, small_write_lines
from ..team import together

SIDES = 2
BATCH = 8
CAP = 64


def through_tensord(td, batches):
    td.buffer("queue", max_rows=CAP, on_full="wait")
    rows = np.stack([ROW] * BATCH)

    def producer(clock):
        with tensord.connect(td.address) as own:
            queue = own["queue"]
            with clock:
                for _ in range(batches):
                    queue.extend(rows)

    def consumer(clock):
        with tensord.connect(td.address) as own:
            queue = own["queue"]
            with clock:
                for _ in range(batches):
                    with queue.claim(BATCH, min_rows=BATCH) as got:
                        assert len(got) == BATCH
        assert (got == ROW).all()

    seconds = together([producer, consumer] * SIDES)
    assert td.info("queue")["size"] == 0
    td.delete("queue")
    return seconds / (SIDES * batches * BATCH)


def through_valkey(valkey, batches):
    valkey.client.xgroup_create("queue", "group", mkstream=True)
    rows = np.stack([ROW] * BATCH)

    def producer(clock):
        with valkey.connect() as own, clock:
            pipeline = own.pipeline(transaction=False)
            for _ in range(batches):
                for row in rows:
                    pipeline.execute_command("XADD", "queue", "*", "row", row.tobytes())
                pipeline.execute()

    def consumer(clock):
        read = "XREADGROUP", "GROUP", "group", str(os.getpid()), "BLOCK", 0, "COUNT"
        with valkey.connect() as own, clock:
            left, pipeline = batches * BATCH, own.pipeline(transaction=False)
            while left:
                pipeline.execute_command(*read, min(left, BATCH), "STREAMS", "queue", ">")
                ((_, entries),) = pipeline.execute()[-1]
                got = as_rows(b"".join([fields[b"row"] for _, fields in entries]))
                pipeline.execute_command("XACK", "queue", "group", *[id for id, _ in entries])
                left -= len(got)
            pipeline.execute()
        assert (got == ROW).all()

    seconds = together([producer, consumer] * SIDES)
    assert valkey.client.xpending("queue", "group")["pending"] == 0
    valkey.client.delete("queue")
    return seconds / (SIDES * batches * BATCH)


def queue(site, persist):
    sides = {
        OURS: partial(through_tensord, site.client(persist), site.size(4000)),
        "Valkey stream": partial(through_valkey, site.valkey(persist), site.size(800)),
    }
    return Figures.of(site.alternate(sides, rounds=3), floor=site.round_trip_floor())


LINES = small_write_lines(
    "py.queue",
    "Python: a queue, 2 producers and 2 claiming consumers",
    Target(0.2),
    f"Time for each row, when they are written, claimed and confirmed {BATCH} at a time and at "
    f"most {CAP} are held. Valkey has pipelined `XADD`, and each `XACK` goes with the next "
    "`XREADGROUP`; it has no cap and no trimming",
    queue,
)
