"""Two daemons that get the same calls. The *model* keeps everything in memory and answers at once.
The *subject* has little memory, and gets the calls later, in whichever way the test picks."""

import os
import struct
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import msgpack
import numpy as np

from support.feed import message_record
from support.wire import Refused

# Of an info or a run. They tell of a daemon's clock, chance or memory.
UNLIKE = {"id", "created", "updated", "bytes", "memory", "disk", "persist", "cursor"}
UNLIKE |= {"first_id", "origin"}
ADDED_UP = {"sum", "mean", "var", "std"}


@dataclass
class Call:
    method: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    expected: Any = None

    def __repr__(self):
        shown = [repr(each)[:60] for each in self.arguments if not isinstance(each, dict)]
        return f"{self.method}({', '.join(shown)}, {repr(self.options)[:200]})"

    def send(self, wire):
        return wire.send(self.method, *self.arguments, **self.options)

    def record(self):
        return message_record(self.method, *self.arguments, self.options)

    def difference(self, got):
        rounds = self.method == "reduce" and self.arguments[1] in ADDED_UP
        return difference(got, self.expected, rounds)

    def check(self, got):
        found = self.difference(got)
        assert not found, f"{self}: {found}"


def in_any_order(rewound):
    """Rewinds that are sent at once may come in either order, which decides the gaps that join."""
    gaps = sum(stop - start for start, stop in rewound["gaps"])
    return rewound | {"losses": sorted(rewound["losses"]), "gaps": gaps}


def difference(got, expected, rounds=False):
    """Where they differ, or None. With `rounds`, and in a mean, a float's last bits may."""
    if isinstance(got, Refused) and isinstance(expected, Refused):
        same = got.code == expected.code
    elif isinstance(got, dict) and isinstance(expected, dict) and got.keys() == expected.keys():
        if rounds and isinstance(got.get("data"), bytes) and got["dtype"][0] in "fc":
            alike = (got["dtype"], got["shape"]) == (expected["dtype"], expected["shape"])
            values = [np.frombuffer(each["data"], each["dtype"]) for each in (got, expected)]
            if alike and np.allclose(*values, 64 * np.finfo(got["dtype"]).eps, 0, True):
                return None
        if "losses" in got:
            got, expected = in_any_order(got), in_any_order(expected)
        for key in got.keys() - UNLIKE:
            if found := difference(got[key], expected[key], rounds or key == "mean"):
                return f"[{key!r}]{found}"
        return None
    elif isinstance(got, list) and isinstance(expected, list) and len(got) == len(expected):
        for index, pair in enumerate([] if got == expected else zip(got, expected, strict=True)):
            if found := difference(*pair, rounds):
                return f"[{index}]{found}"
        return None
    elif isinstance(got, float) and isinstance(expected, float):
        same = got == expected or np.isclose(got, expected, 1e-6 * rounds, 0, True)
    else:
        same = got == expected
    return None if same else f" is {repr(got)[:300]}, not {repr(expected)[:300]}"


def read_mapped(wire, value):
    if isinstance(value, msgpack.ExtType):
        data = b""
        for offset, size in struct.iter_unpack("<QQ", value.data):
            with open(wire.descriptors.pop(0), "rb") as file:
                data += os.pread(file.fileno(), size, offset)
        return data
    if isinstance(value, dict):
        return {key: read_mapped(wire, each) for key, each in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [read_mapped(wire, each) for each in value]
    return value


def answer(wire):
    try:
        result = wire.result()
    except Refused as refusal:
        return refusal
    return read_mapped(wire, result) if wire.descriptors else result


class Pair:
    def __init__(self, subject, model):
        self.subject, self.model = subject, model.connect()
        self.pending = []
        self.used = defaultdict(set)  # the options of each method that has succeeded
        self.pool = ThreadPoolExecutor(8)
        self.wires = []
        self.connect()

    def connect(self):
        for wire in self.wires:
            wire.close()
        self.wires = [self.subject.connect() for _ in range(3)]
        self.wire = self.wires[0]
        self.wires[-1].call("hello")  # so that all have been admitted
        self.tell(self.wires[1], "hello", mapped=True, files=True, bundles=True)

    def close(self):
        for wire in self.model, *self.wires:
            wire.close()
        self.pool.shutdown()

    def tell(self, wire, method, /, *arguments, **options):
        """For the subject alone."""
        self.used[method] |= options.keys() - {"fds"}
        return wire.call(method, *arguments, **options)

    def ask(self, method, /, *arguments, **options):
        """Returns the model's answer or refusal, which the subject will have to match."""
        options = {key: value for key, value in options.items() if value is not None}
        call = Call(method, arguments, options)
        own = {}
        if options.get("id") is True:
            self.settle()
            own["id"] = self.model.call("info", arguments[0])["id"]
            options["id"] = self.wire.call("info", arguments[0])["id"]
        self.model.send(method, *arguments, **options | own)
        call.expected = answer(self.model)
        if not isinstance(call.expected, Refused):
            self.used[method] |= options.keys()
        self.pending.append(call)
        return call.expected

    def do(self, method, /, *arguments, **options):
        result = self.ask(method, *arguments, **options)
        if isinstance(result, Refused):
            raise result
        return result

    def take_pending(self):
        calls, self.pending = self.pending, []
        return calls

    def pipeline(self, wire, calls):
        sending = self.pool.submit(lambda: [call.send(wire) for call in calls])
        for call in calls:
            call.check(answer(wire))
        sending.result()

    def settle(self, wire=None):
        self.pipeline(wire or self.wire, self.take_pending())

    def at_once(self, batches):
        pairs = zip(self.wires, batches, strict=False)
        for running in [self.pool.submit(self.pipeline, *each) for each in pairs]:
            running.result()
