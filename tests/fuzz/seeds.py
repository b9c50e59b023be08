"""Inputs from which the fuzzers start: short sessions that reach every method and value form."""

import struct

import msgpack
import numpy as np

from support.feed import message_record, row_record, scalars_record
from support.places import ROOT
from support.wire import tensor

RAGGED = {**tensor([1, 2, 3], "int8"), "shape": [3, None], "splits": [[0, 2, 2, 3]]}
NAMED = {"dtype": "float16", "shape": ["T", 2]}
METRIC_ROWS = {"step": [1, 9], "time": [1.0, 2.0], "worker": [0, 1], "value": [0.5, float("nan")]}

WRITES = [
    [("create", "b", {"dtype": "float32", "shape": [2]}, {"max_rows": 3, "attrs": {"k": [1]}}),
     ("append", "b", bytes(8)), ("extend", "b", [[1, 2.5], [3, 4], [5, 6]])],
    [("create", "b", {"dtype": "int16", "shape": [2, 3], "layout": [0, 1]}, {"capacity": 1}),
     ("extend", "b", {**tensor(np.arange(12).reshape(2, 2, 3)), "layout": [1, 0, 2]})],
    [("extend", "b", RAGGED), ("append", "b", []), ("set_shape", "b", ["T"])],
    [("create", "b", {"record": {"x": NAMED, "y": {"shape": ["T"]}}}, {"temporary": True}),
     ("extend", "b", [{"x": [[1, 2]], "y": ["a"]}, {"x": [], "y": []}])],
    [("append", "b", {"tuple": [True, {"record": {"z": b"\xff"}}]}), ("set_attrs", "b", {"k": 1})],
    [("extend", "b", {b"nd": True, b"type": ">c8", b"shape": [2], b"data": bytes(16)})],
    [("extend", "b", tensor(np.zeros((5, 0, 3), "uint64")))],
    [("extend", "b", list(range(20))), ("set_priorities", "b", [1, 2], [0, 9.5])],
]  # fmt: skip

READS = [
    [("values", "b", {"start": -3, "step": 2, "repeats": 2, "plain": True}), ("info", "b")],
    [("values", "b", {"fields": [0]}), ("shape", "b", {"expect": [None, 2]}), ("list", {})],
    [("gather", "b", [0, -1]), ("sample", "b", 2, {"prioritized": True, "replace": False})],
    [("reduce", "b", "var", {"axis": -1, "skip_nan": True}), ("histogram", "b", {"bins": 3})],
    [("reduce", "b", "quantile", {"q": [0.5], "axis": "all"}), ("reduce", "b", "argmax")],
    [("tail", "b", 99, {"limit": 1}), ("drain", "b", {"limit": 1}), ("delete", "b")],
]

SESSIONS = [
    *(writes + reads for writes in WRITES for reads in READS),
    [("take", "a", {"count": 2}), ("accumulate", "a", {"w": [1.0]}, {"op": "std", "weight": 2}),
     ("accumulate", "a", {"w": [3]}), ("values", "a"), ("create", "s", {}, {"op": "sum"})],
    [("create", "p", {"shape": [3, 2]}, {"op": "sum"}),
     ("accumulate", "p", 1, {"indices": [0, -1]}),
     ("accumulate", "p", [[[1, 2]]], {"indices": [[2], [2]]}), ("values", "p"),
     ("accumulate", "q", [0, -1.5, 1e300], {"op": "quantiles"}), ("histogram", "q"),
     ("reduce", "q", "quantile", {"q": [0.5]}), ("take", "q")],
    [("allreduce", "r", [1, 2], 2, {"rank": 1, "round": 5, "op": "max", "timeout": 9}),
     ("allreduce", "r", tensor([3, 4]), 2, {"rank": 0, "round": 5, "op": "max"})],
    [("barrier", "r", 1), ("broadcast", "r", None, 2), ("broadcast", "r", {"a": ["b"], "c": 1}, 2),
     ("allgather", "r", [[1, 2]], 3), ("allgather", "r", [], 3), ("allgather", "r", [[.5], []], 3)],
    [("log", "r", {"x": 1, "e": {"t": "a", "v": [1, 2]}}, {"step": 3, "max_rows": 2}),
     ("log_rows", "r", "x", METRIC_ROWS), ("series", "r/x", {"points": 1, "x": "time"}),
     ("set_run", "r", {"lr": 0.1}), ("rewind", "r", 2, {"worker": 1}), ("runs", {"pattern": "?*"}),
     ("changes", None, {"limit": 1}), ("delete_run", "r")],
    [("set_run", "r", {"lr": 0.1, "opt": {"kind": "sgd", "on": True}, "tags": ["a", [2]]}),
     ("log", "r", {"x": 1, "v": [2.5]}, {"step": 3}), ("log", "r", {"x": 2, "v": [1]}, {"step": 1}),
     ("log", "s", {"x": 3}), ("runs", {"where": "-q* lr <= .1 opt/kind='S*' tags=[a, 2] n!=null"}),
     ("runs", {"where": 'min("x")>0 opt/on=true', "order": "-max(v),tags step", "after": "s"}),
     ("runs", {"columns": "last(x), 'opt' status", "order": "name"}), ("series", "r/v")],
    [("hello", {"writer": 5, "mapped": True}), ("append", "b", 1), ("open_feed", 6), ("doorbell",),
     ("open_scratch",), ("flush", {"sync": True}), ("stats",), ("retire",)],
]  # fmt: skip

RECORDS = [
    row_record("b", np.ones((2, 2), "float32")) * 3 + row_record("b", np.ones(2, "bool"), False),
    scalars_record("r", {"x": 1.0, "y": 2.0}, step=4, worker=1) * 2,
    scalars_record("r", {"x": 1.0}, max_rows=2) * 4 + message_record("rewind", "r", 1),
    *(b"".join(message_record(*write) for write in writes) for writes in WRITES),
]


def requests(session):
    for n, (method, *params) in enumerate(session):
        yield msgpack.packb([0, n + 1, method, params])


def wire():
    for session in SESSIONS:
        yield b"".join(requests(session))
    for row in ({"dtype": "int16", "shape": [2], "data": b"\1\0\2\0"}, b"\1\0\2\0"):
        capped = ("create", "b", {"dtype": "int16", "shape": [2]}, {"max_rows": 3})
        yield b"".join(requests([capped, *6 * [("append", "b", row)]]))
    for records in RECORDS:
        yield msgpack.packb([0, 1, "open_feed", [1]]) + msgpack.packb([2, "feed", [0, records]])


def ring():
    for records in RECORDS:
        for tail in (0, 65_500):
            yield struct.pack("<QQ", tail, 0) + records


def mailbox_step(request, *, size=None, response_state=1, on_socket=b"", spins=1):
    slots = (2, size or len(request), len(request), response_state, 0, 0)
    return struct.pack("<6I2H", *slots, len(on_socket), spins) + request + on_socket


def mailbox():
    for n, session in enumerate(SESSIONS):
        yield b"".join(mailbox_step(request, spins=n % 2) for request in requests(session))
    hello, append, read = requests(
        [("hello", {"mapped": True}), ("append", "b", [0.5] * 100), ("gather", "b", [0] * 200)]
    )
    yield mailbox_step(append) + mailbox_step(read) + mailbox_step(hello) + mailbox_step(read)
    yield mailbox_step(append[:9], on_socket=append[9:]) + mailbox_step(hello, response_state=0)
    yield mailbox_step(hello, size=4089)


def journal():
    for file in sorted((ROOT / "tests/durability/format-1").iterdir()):
        yield file.read_bytes()
    # A snapshot with CHUNKS and STREAMS, and after it the frames of a journal with a REMOVE.
    yield (ROOT / "tests/fuzz/resting.journal").read_bytes()


def rows():
    for sample in range(4):
        yield bytes([sample])
        for kind in range(4):
            for place in (0, 1, 6, 9, 30, 100):
                yield struct.pack("<3BHI", sample, kind, place, place, 1 << place % 13)


def grants():
    yield b"[job]\ntoken = secret\nwrite = job/*, a\\ b?\nread = *\nmax-memory = 1G # its own\n"
    yield b"\xef\xbb\xbf; all\r\n[a.b]\r\nuser = 0\r\ngroup = 1 2\r\nadminister = x*/\\*\r\n"
    yield b"[a]\ntoken=secret\nwrite=*/*\nMAX_DISK=5k\n\n[b]\ntoken = secret2\nread = \xc3\xa9*"


def filters():
    yield b"lr<0.01 -tags=junk sweep"
    yield b'model="a b" config.seed>=1e3 tags=[a,-3] done=true name!=s*'
    yield b"max(acc)>0.5 min(loss)<=nan status=running"
    yield b'-max(acc),last(loss),lr,"config.seed",tags,created'
