"""Mixes calls on many buffers with the ways of sending them, and with stops and kills."""

import copy
import itertools
import os
import socket
import time
from contextlib import suppress
from random import Random

import numpy as np

from durability.model.calls import MIB, Buffer, Metric
from durability.model.pair import answer
from durability.model.rows import (
    BUFFER_KINDS,
    IMAGE,
    METRIC_KINDS,
    RESHAPED_KINDS,
    STEP,
    TOKENS,
    Dense,
)
from support.daemon import wait_until
from support.feed import Ring, sealed_memfd
from support.wire import Refused, tensor

RUNS = ["a", "b", "c"]


class Mix:
    def __init__(self, pair, seed, data_size):
        self.pair, self.random, self.data_size = pair, Random(seed), data_size
        self.ring = Ring(writer=1 << 40, size=1 << 20)
        self.writers = 0
        self.reshaped_kinds = itertools.cycle(
            self.random.sample(RESHAPED_KINDS, len(RESHAPED_KINDS))
        )
        self.large = [
            Buffer(pair, self.random, "images", IMAGE),
            Buffer(pair, self.random, "replay", STEP, cap=data_size // 8 // STEP.size),
            Buffer(pair, self.random, "tokens", TOKENS),
            Buffer(pair, self.random, "frames", Dense("uint8", 200_000)),
        ]
        self.small = {}
        for index in range(len(BUFFER_KINDS)):
            self.add_buffer(index)
        for run in RUNS:
            self.add_run(run)

    def cap_for(self, kind):
        most = min(6 * MIB // (kind.size + 20), 60_000)
        return self.random.choice([None, None, None, 1, min(most, 200), most // 7 + 1, most])

    def add_buffer(self, index):
        kind, name = BUFFER_KINDS[index], f"buffer{index}"
        self.small[name] = Buffer(self.pair, self.random, name, kind, self.cap_for(kind))
        self.pair.settle()

    def add_run(self, run):
        for key in range(4):
            kind, name = self.random.choice(METRIC_KINDS), f"{run}/m{key}"
            self.small[name] = Metric(self.pair, self.random, name, kind, self.cap_for(kind))
            self.pair.settle()

    def everything(self):
        return [*self.large, *self.small.values()]

    def metrics(self, run):
        return [each for name, each in self.small.items() if name.startswith(run + "/")]

    def any(self):
        return self.random.choice(self.everything())

    def stored(self):
        return sum(len(each.rows) * each.kind.size for each in self.everything())

    def grow(self, size):
        """Writes to the large buffers until the data has that size."""
        while self.stored() < size:
            large = self.random.choices(self.large, [6, 3, 1, 6])[0]
            large.extend(large.most_rows)
            self.pair.settle()

    # Calls that are not about one buffer's rows. The subject has yet to get them afterwards.

    def rewind(self, run=None):
        run = run or self.random.choice(RUNS)
        metric = self.random.choice(self.metrics(run))
        steps = metric.rows["step"]
        step = int(steps[-metric.some(len(steps))]) if len(steps) else 0
        worker = metric.maybe(self.random.randrange(3), 0.5)
        times = metric.rows["time"]
        time = metric.maybe(float(times[-metric.some(len(times))]), 0.3) if len(times) else None
        until = metric.maybe(float(times[-metric.some(len(times))]), 0.2) if len(times) else None
        key = metric.maybe(metric.name.removeprefix(f"{run}/"), 0.2)
        removed = self.pair.do("rewind", run, step, worker=worker, time=time, until=until, key=key)
        losers = [metric] if key else self.metrics(run)
        assert removed == sum(each.note_rewind(step, worker, time, until) for each in losers)

    def runs(self):
        page = self.random.choice([{}, {}, {"pattern": "?", "after": "a", "limit": 1}])
        for run in self.pair.do("runs", **page):
            for key, summary in run["metrics"].items():
                self.small[f"{run['name']}/{key}"].check_summary(summary)
        self.pair.do("runs", where="step>0 -b", order="-step", columns="step")

    def hold_and_rename(self):
        do, run = self.pair.do, self.random.choice(RUNS)
        do("new_run", "held", replace=True, launch="launch", worker=1)
        for renew in False, True:
            do("hold", "held", 7, worker=1, launch="launch", origin={}, attr=True, renew=renew,
               born=1, lease=10**6)  # fmt: skip
        do("release", "held", 7, error={"type": "Stop"}, attr=True)
        resumes = [{"step": self.random.randrange(9), "time": 1.0}]
        do("set_run", run, {}, status="failed", error={}, origin={}, resumes=resumes)
        large = self.random.choice(self.large).name
        for method, name in ("rename_run", run), ("rename", large):
            do(method, name, "elsewhere")
            do(method, "elsewhere", name)
        do("runs", pattern="held")
        do("set_run_ttl", run, 10**6)
        do("set_ttl", large, 10**6, id=True)
        do("delete", large, until=1)
        do("delete_run", "held", until=10**11)

    def catalog(self):
        self.pair.do(
            "list", **self.random.choice([{}, {"pattern": "b*", "after": "b", "limit": 7}])
        )
        self.pair.do("set_run", self.random.choice(RUNS), {"seen": self.writers}, exist_ok=True)
        self.pair.do("changes", None, pattern="*", limit=1000, timeout=0, runs=True)
        self.pair.do("flush", sync=self.random.random() < 0.2)

    def accumulate(self):
        value = tensor([self.random.random() for _ in range(300)])
        self.pair.do("accumulate", "mean", value, op="mean", weight=2, create=True)
        self.pair.do("values", "mean")
        self.pair.ask("values", "mean", counted=True, plain=True)
        places = [n * n % 100 - 50 for n in range(300)]
        self.pair.do(
            "accumulate", "places", value, indices=places, create={"spec": {"shape": [50]}}
        )
        self.pair.do("values", "places")
        self.pair.do("accumulate", "sketch", value, op="quantiles")
        self.pair.do("values", "sketch")
        self.pair.ask("take", "mean", count=3, timeout=0, plain=True)
        options = {"op": "mean", "weight": 2, "round": 1, "rank": 0, "timeout": 60, "plain": True}
        self.pair.do("allreduce", "round", value, 1, **options)
        terms = {"round": 1, "rank": 0, "timeout": 60}
        self.pair.do("barrier", "round", 1, **terms)
        self.pair.do("broadcast", "round", value, 1, plain=True, **terms)
        self.pair.do("allgather", "round", value, 1, plain=True, **terms)

    def some_calls(self, count):
        target = self.any()
        for _ in range(count):
            target = self.any() if self.random.random() < 0.3 else target
            others = [self.rewind, self.rewind, self.runs, self.catalog, self.accumulate]
            others.append(self.hold_and_rename)
            self.random.choice(others if self.random.random() < 0.15 else [target.step])()

    def a_write(self, metric):
        self.random.choice([metric.extend, metric.log, lambda: self.rewind(metric.run)])()

    # Ways to send them.

    def one_by_one(self):
        for _ in range(8):
            self.some_calls(1)
            self.pair.settle(self.random.choice(self.pair.wires))

    def pipelined(self):
        self.some_calls(12)
        self.pair.settle(self.random.choice(self.pair.wires))

    def again_and_again(self):
        """So that its rows come back into memory, while more come and go."""
        target = self.any()
        for _ in range(6):
            target.step(("values", "gather", "sample"))
            target.step(("append", "drain", "values"))
            self.pair.settle()

    def more_than_memory(self):
        target = self.random.choice(self.large)
        usual = target.most_rows
        target.most_rows = self.data_size // 16 // target.kind.size
        target.some = lambda most: max(most, 1)
        target.step((*target.READS, "drain"))
        target.most_rows = usual
        del target.some
        self.pair.settle(self.random.choice(self.pair.wires))

    def reshape(self):
        """With rows in memory, on their way out, in packs or in column files."""
        if "reshaped" in self.small and self.random.random() < 0.7:
            self.small.pop("reshaped").read_all()
            self.pair.do("delete", "reshaped")
        if "reshaped" not in self.small:
            kind = next(self.reshaped_kinds)
            self.small["reshaped"] = Buffer(self.pair, self.random, "reshaped", kind)
        target = self.small["reshaped"]
        for _ in range(2):
            for _ in range(self.random.choice([1, 3, 7])):
                target.extend(target.most_rows)
            target.set_shape()
            target.set_shape()
            target.values()
            self.pair.settle()

    def side_by_side(self):
        batches = []
        for target in self.random.sample(self.everything(), 3):
            for _ in range(5):
                target.step()
            batches.append(self.pair.take_pending())
        self.pair.at_once(batches)

    def read_during_a_change(self):
        """The read gives what it would have before the change, or after it."""
        name = self.random.choice(list(self.small))
        target = self.small[name]
        target.step(target.READS)
        reads = self.pair.take_pending()
        if not reads or "id" in reads[0].options:
            return self.pair.pipeline(self.pair.wire, reads)
        deletes = self.random.random() < 0.25 and name != "reshaped"
        if deletes:
            self.pair.do("delete_run", target.run) if "/" in name else self.pair.do("delete", name)
        elif isinstance(target, Metric):
            self.a_write(target)
        else:
            target.step(("extend", "drain"))
        changes = self.pair.take_pending()
        self.pair.ask(reads[0].method, *reads[0].arguments, **reads[0].options)
        (after,) = self.pair.take_pending()
        reads[0].send(self.pair.wires[1])
        self.pair.pipeline(self.pair.wire, changes)
        if after.difference(got := answer(self.pair.wires[1])):
            reads[0].check(got)
        if deletes:
            self.add_run(target.run) if "/" in name else self.add_buffer(int(name[6:]))
        return None

    def read_a_pinned_view(self):
        """It keeps its rows while they are drained, rewound and spilled, unless memory runs out."""
        target, wire = self.any(), self.pair.wires[2]
        rows, own = target.rows, self.pair.wire.call("info", target.name)["id"]
        view = self.pair.tell(wire, "pin", target.name, id=own)["view"]
        then = copy.copy(target)
        for _ in range(5):
            self.a_write(target) if isinstance(target, Metric) else target.extend()
            target.drain()
            self.pair.settle()
        start, stop = then.span(then.most_rows)
        picks = list(range(len(rows)))[start:stop:7]
        try:
            self.pair.tell(wire, "pin", target.name, view=view)
            got = self.pair.tell(wire, "values", target.name, view=view, start=start, stop=stop)
            then.check(got, rows[start:stop])
            then.check(self.pair.tell(wire, "gather", target.name, picks, view=view), rows[picks])
        except Refused as refusal:
            if refusal.code != "not_found":
                raise
        self.pair.tell(wire, "unpin", view)

    def rewind_during_writes(self):
        """Each is for a worker of its own, so their order does not matter."""
        run = self.random.choice(RUNS)
        metrics = self.metrics(run)
        steps = self.random.choice(metrics).rows["step"]
        step = int(self.random.choice(steps)) if len(steps) else 0
        batches = []
        for worker in 1, 2:
            self.pair.do("rewind", run, step, worker=worker)
            batches.append(self.pair.take_pending())
            for each in metrics:
                each.note_rewind(step, worker)
        for each in metrics:
            if not each.cap:
                rows = each.new_rows(each.some(each.most_rows // 8))
                rows["worker"] = 0
                each.note(rows)
                self.pair.do("log_rows", run, each.key, each.value(rows))
        writes = self.pair.take_pending()
        for call in writes:
            self.pair.wires[2].notify(call.method, *call.arguments)
        self.pair.at_once(batches)
        self.pair.wires[2].call("flush")
        for each in metrics:  # positions start anew at a rewind, and `capacity` stays
            each.values()
        self.runs()
        self.pair.settle()

    def leave(self):
        """A client that has gone has its writes applied, and its reads cost nothing more."""
        self.any().step(("values", "sample", "reduce"))
        with self.pair.subject.connect() as wire:
            for call in self.pair.take_pending():
                call.send(wire)
        self.rewind()
        self.any().drain()
        calls = self.pair.take_pending()
        with self.pair.subject.connect() as wire:
            for call in calls:
                call.send(wire)
            wire.socket.shutdown(socket.SHUT_WR)
            for call in calls:
                call.check(answer(wire))

    def write_and_vanish(self):
        """Nor does it have to wait for an answer, or for its ring to be read."""
        self.writers += 1
        ring, run = Ring(self.writers), self.random.choice(RUNS)
        self.rewind(run)
        self.rewind(run)
        self.pair.do("set_run", run, {"seen": self.writers})
        calls = self.pair.take_pending()
        with self.pair.subject.connect() as wire:
            if self.random.random() < 0.5:
                ring.attach(wire).write(b"".join(call.record() for call in calls))
            else:
                for call in calls:
                    call.send(wire)
        if ring.head and self.random.random() < 0.2:
            self.stop()
        wait_until(lambda: self.pair.wire.call("set_run", run, {}) == calls[-1].expected)
        os.close(ring.fd)
        self.runs()
        self.pair.settle()

    def wait_and_cancel(self):
        target, waiter = self.any(), self.pair.wires[2]
        asked = waiter.send("tail", target.name, target.total)
        waiter.send("cancel", asked)
        assert (answer(waiter).code, answer(waiter)) == ("timeout", True)
        self.pair.used["cancel"] |= set()
        position = target.total
        waiter.send("tail", target.name, position, limit=3)
        waiter.call("flush")
        target.extend()
        self.pair.settle()
        self.pair.do("tail", target.name, position, limit=3)
        self.pair.take_pending()[0].check(answer(waiter))

    def claim_and_confirm(self):
        """A claim's number is the daemon's own, so the model only drains."""
        target, wire = self.random.choice(self.large), self.pair.wires[2]
        own = wire.call("info", target.name)["id"]
        count = min(target.some(target.most_rows), len(target.rows))
        options = {"min_rows": 1, "timeout": 0, "lease": 600, "id": own, "fields": None}
        claims = []
        for rows in np.array_split(target.rows[:count], 3) if count >= 3 else []:
            got = self.pair.tell(
                wire, "claim", target.name, limit=len(rows), plain=False, **options
            )
            target.check(got["rows"], rows)
            claims.append(got["claim"])
        if claims:
            assert all(self.pair.tell(wire, "unclaim", target.name, each) for each in claims[::2])
            got = self.pair.tell(wire, "claim", target.name, limit=count - (count + 1) // 3)
            target.check(got["rows"], np.concatenate(np.array_split(target.rows[:count], 3)[::2]))
            for each in claims[1], got["claim"]:
                self.pair.tell(wire, "confirm", target.name, each)
            self.pair.model.call("drain", target.name, limit=count)
            target.rows = target.rows[count:]

    def without_waiting(self):
        records, run = b"", self.random.choice(RUNS)
        for target in *self.random.sample(self.everything(), 3), *self.metrics(run):
            for _ in range(self.random.choice([1, 10])):
                records += target.record() or b""
            if self.random.random() < 0.2:
                self.rewind(run)
                records += self.pair.pending[-1].record()
        self.pair.take_pending()
        if self.random.random() < 0.3:
            return self.through_the_socket(records)
        with self.pair.subject.connect() as wire:
            self.pair.tell(wire, "open_feed", self.ring.writer, ring=True, fds=[self.ring.fd])
            self.ring.write(records)
            if self.random.random() < 0.15:
                wire.notify("doorbell")
                self.kill()
        with self.pair.subject.connect() as wire:
            self.ring.attach(wire)
            self.pair.tell(wire, "doorbell")
            return wire.call("flush")

    def through_the_socket(self, records):
        self.writers += 1
        with self.pair.subject.connect() as wire:
            wire.call("open_feed", self.writers)
            wire.notify("feed", 0, records)
            self.pair.used["feed"] |= set()
            wire.call("flush")
            self.pair.tell(wire, "retire")

    def kill(self):
        time.sleep(self.random.choice([0, 0.0005, 0.002, 0.01]))  # to vary what it interrupts
        self.pair.subject.kill()
        self.pair.subject.start()
        self.pair.connect()

    def kill_during_a_write(self):
        self.random.choice([self.rewind, self.rewind, self.any().extend])()
        (call,) = self.pair.take_pending()
        self.writers += 1
        for attempt in "cut short", "again":
            with self.pair.subject.connect() as wire:
                self.pair.tell(wire, "hello", writer=self.writers)
                call.send(wire)
                self.kill() if attempt == "cut short" else call.check(answer(wire))

    def stop(self):
        self.pair.tell(self.pair.wire, "shutdown")
        assert self.pair.subject.process.wait(60) == 0, self.pair.subject.log
        self.pair.subject.start()
        self.pair.connect()

    def share_memory(self):
        with self.pair.subject.connect() as wire:
            for method, pages in ("open_scratch", 2), ("open_mailbox", 2), ("open_trays", 5):
                with open(sealed_memfd(4096 * pages), "rb") as file:
                    self.pair.tell(wire, method, fds=[file.fileno()])
            self.pair.tell(wire, "hello", mapped=True)
            with suppress(Refused):  # where the kernel gives no huge page
                self.pair.tell(wire, "open_parcel", 1)
                os.close(wire.descriptors.pop())
            with suppress(Refused):
                self.pair.tell(wire, "seal_parcel")
            self.pair.tell(wire, "close_parcel")
            self.pair.tell(wire, "clients")
            self.pair.tell(wire, "slow")
            stats = self.pair.tell(wire, "stats", calls=True)
            assert stats["memory"] <= stats["max_memory"]

    def read_a_backup(self):
        with self.pair.subject.connect() as wire:
            last = self.pair.tell(wire, "open_backup", lease=600)["files"] - 1
            ((_, size, _),) = self.pair.tell(wire, "list_backup", last)
            assert len(self.pair.tell(wire, "read_backup", last, size - 8, 8)) == 8
            self.pair.tell(wire, "hash_backup", last, 0, 8)

    def run(self, rounds):
        ways = {
            self.one_by_one: 10,
            self.pipelined: 10,
            self.again_and_again: 4,
            self.side_by_side: 8,
            self.read_during_a_change: 10,
            self.rewind_during_writes: 2,
            self.read_a_pinned_view: 3,
            self.more_than_memory: 2,
            self.reshape: 3,
            self.leave: 2,
            self.write_and_vanish: 2,
            self.wait_and_cancel: 2,
            self.claim_and_confirm: 3,
            self.without_waiting: 4,
            self.kill_during_a_write: 2,
            self.stop: 1,
            self.share_memory: 1,
        }
        order = [*ways, *self.random.choices(list(ways), list(ways.values()), k=rounds)]
        self.random.shuffle(order)
        for done, way in enumerate(order, 1):
            self.grow(self.data_size * min(2 * done / len(order), 1))
            way()
        self.grow(self.data_size)
        self.read_a_backup()
        self.kill()
        self.runs()
        for each in self.everything():
            each.read_all()
