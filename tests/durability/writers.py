"""Writers that ride out restarts as docs/protocol-extensions.md says. Each counts 0, 1, 2 and so
on into a buffer, an accumulator and two metrics, so that a write lost or doubled shows."""

import secrets
import time

import numpy as np

from support.feed import Ring, message_record, row_record, scalars_record
from support.wire import array


class Writer:
    def __init__(self, daemon, name):
        self.daemon, self.name = daemon, name
        self.id = secrets.randbits(63) + 1
        self.count = 0
        self.wire = None

    def persevere(self, action):
        deadline = time.monotonic() + 120
        while True:
            try:
                if self.wire is None:
                    self.wire = self.daemon.connect()
                    self.resume()
                return action()
            except (ConnectionError, FileNotFoundError):
                assert time.monotonic() < deadline, "the daemon did not come back"
                self.close()
                time.sleep(0.002)

    def close(self):
        if self.wire:
            self.wire.close()
        self.wire = None

    def check(self, wire):
        expected = np.arange(self.count)
        np.testing.assert_array_equal(array(wire.call("values", f"{self.name}/rows")), expected)
        assert wire.call("info", f"{self.name}/sum")["size"] == self.count
        assert wire.call("values", f"{self.name}/sum", plain=True) == expected.sum()
        for key in "ab":
            columns = wire.call("values", f"{self.name}/{key}")["record"]
            np.testing.assert_array_equal(array(columns["step"]), expected)
            np.testing.assert_array_equal(array(columns["value"]), expected)


class RequestWriter(Writer):
    number = 0

    def resume(self):
        self.wire.call("hello", writer=self.id)

    def call(self, *request):
        self.number += 1

        def send():
            self.wire.last_id = self.number - 1
            return self.wire.call(*request)

        return self.persevere(send)

    def write(self):
        n = self.count
        assert self.call("append", f"{self.name}/rows", n) == n + 1
        assert self.call("accumulate", f"{self.name}/sum", n) == n + 1
        self.call("log", self.name, {"a": n, "b": n})
        self.count += 1


class FeedWriter(Writer):
    position = 0

    def resume(self):
        self.wire.call("open_feed", self.id)

    def next_records(self, count):
        numbers = range(self.count, self.count + count)
        self.count += count
        return b"".join(
            [row_record(f"{self.name}/rows", np.int64(n)) for n in numbers]
            + [scalars_record(self.name, {"a": n, "b": n}) for n in numbers]
            + [message_record("accumulate", f"{self.name}/sum", n) for n in numbers]
        )

    def write(self):
        records = self.next_records(5)

        def send():
            self.wire.notify("feed", self.position, records)
            self.wire.call("flush")

        self.persevere(send)
        self.position += len(records)


class RingWriter(FeedWriter):
    def __init__(self, daemon, name):
        super().__init__(daemon, name)
        self.ring = Ring(self.id)

    def resume(self):
        self.ring.attach(self.wire)

    def put(self):
        records = self.next_records(5)
        if len(records) > self.ring.room:
            self.flush()
        self.ring.write(records)

    def flush(self):
        self.persevere(lambda: self.wire.call("flush"))

    def write(self):
        self.put()
        self.persevere(lambda: self.wire.notify("doorbell"))


class Churner(Writer):
    """Keeps compaction busy with a capped buffer."""

    def resume(self):
        self.wire.call("create", self.name, {"dtype": "bytes"}, max_rows=2, exist_ok=True)

    def write(self):
        self.persevere(lambda: self.wire.call("append", self.name, bytes(100_000)))
        self.count += 1

    def check(self, wire):
        assert wire.call("info", self.name)["total"] >= self.count
