"""Writes that leave every kind of state, and a reading of all of it.

Run as `python -m durability.everything FOLDER` from tests/, it makes a data directory and the
reading that goes with it. format-2 is made so, and format-1 was. A sample must never be made again
once its format is released."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import msgpack
import numpy as np

from durability import disk
from support.daemon import Daemon, wait_until
from support.feed import message_record
from support.resting import SOON_IDLE, wait_until_at_rest
from support.wire import Refused, tensor

OPS = ["sum", "mean", "min", "max", "var", "std"]
DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float16", "float32", "float64", "complex64", "complex128"]


def write_buffers(wire, p):
    members = {dtype: tensor([[0, 1], [1, 1]], dtype) for dtype in DTYPES}
    members["bfloat16"] = {"dtype": "bfloat16", "shape": [2], "data": b"\xc0\x3f\x00\xc0"}
    wire.call("extend", f"{p}/dtypes", {"record": members})
    wire.call("extend", f"{p}/text", ["", "损失", "b"], attrs={"kept": [1, {"a": None}], "gone": 1})
    wire.call("set_attrs", f"{p}/text", {"gone": None, "raw": b"\xff"})
    wire.call("append", f"{p}/bytes", [b"\x00", b""])
    wire.call("extend", f"{p}/ragged", [[[1], []], [], [[2, 3]]])
    wire.call("create", f"{p}/columns", {"dtype": "int16", "shape": [2, 3], "layout": [0, 1]})
    wire.call("append", f"{p}/columns", [[1, 2, 3], [4, 5, 6]])
    named = {"tokens": {"dtype": "string", "shape": ["T"]}, "pair": {"tuple": [{}, {}]}}
    named["weights"] = {"dtype": "float32", "shape": ["T", 2]}
    wire.call("create", f"{p}/nested", {"record": named}, capacity=1)
    for n in range(3):
        row = {"tokens": ["t"] * n, "pair": [n, [0.5]], "weights": tensor(np.ones((n, 2)))}
        wire.call("append", f"{p}/nested", row)
    wire.call("create", f"{p}/open", {}, attrs={"why": "unsettled"})
    wire.call("create", f"{p}/fixed", {"dtype": "int8", "shape": [None]})
    wire.call("append", f"{p}/fixed", [1, 2])
    wire.call("set_shape", f"{p}/fixed", [2])
    wire.call("extend", f"{p}/hollow", tensor(np.zeros((3, 0))))
    wire.call("extend", f"{p}/drained", [1, 2, 3])
    wire.call("drain", f"{p}/drained")
    wire.call("append", f"{p}/deleted", 1)
    wire.call("delete", f"{p}/deleted")


def write_replay_buffer(wire, p):
    wire.call("create", f"{p}/replay", {"dtype": "float32", "shape": []}, max_rows=4)
    for n in range(7):
        wire.call("append", f"{p}/replay", n)
    wire.call("set_priorities", f"{p}/replay", [4, 6], [8.0, 0.0])
    wire.call("set_priorities", f"{p}/replay", [4], [2.0])
    wire.call("drain", f"{p}/replay", limit=1)


def write_accumulators(wire, p):
    for op in OPS:
        wire.call("accumulate", f"{p}/{op}", {"x": [9.0, 9.0], "n": 9}, op=op)
        wire.call("take", f"{p}/{op}")
        weight = {"weight": 0.5} if op in ("mean", "var", "std") else {}
        wire.call("accumulate", f"{p}/{op}", {"x": [1.0, -2.0], "n": 3}, **weight)
        wire.call("accumulate", f"{p}/{op}", {"x": [4.0, 0.25], "n": 1})


def write_runs(wire, p):
    wire.call("set_run", f"{p}/run", {"lr": 0.1, "tags": ["a"]})
    for step in range(4):
        for worker in (0, 7):
            values = {"loss": step * 1.5, "note": "x" * step}
            wire.call("log", f"{p}/run", values, worker=worker, time=1.0 + step)
    wire.call("rewind", f"{p}/run", 2, worker=7)
    wire.call("drain", f"{p}/run/loss", limit=1)
    wire.call("log", f"{p}/run", {"capped": 1}, step=-5, worker=7, time=1.0, max_rows=1)
    wire.call("log", f"{p}/run", {"capped": 2}, step=40, time=2.0)
    wire.call("log", f"{p}/deleted-run", {"a": 1})
    wire.call("delete_run", f"{p}/deleted-run")


def write_as_writers(daemon, p):
    with daemon.connect() as wire:
        wire.call("hello", writer=ord(p[0]))
        wire.call("append", f"{p}/resumed", 1)
        wire.call("open_feed", 1000 + ord(p[0]))
        wire.notify("feed", 0, message_record("append", f"{p}/resumed", "text"))
        wire.call("doorbell")
    with daemon.connect() as wire:
        wire.call("hello", writer=2000)
        wire.call("append", f"{p}/resumed", 2)
        wire.call("retire")


def write_everything(daemon, prefix):
    with daemon.connect() as wire:
        for write in (write_buffers, write_replay_buffer, write_accumulators, write_runs):
            write(wire, prefix)
    write_as_writers(daemon, prefix)


def write_rows_at_rest(daemon, p):
    """The daemon has SOON_IDLE. The queue rests in a column file, and the others in packs."""
    queue, words, loss, note = [
        f"{p}/{each}" for each in ("queue", "words", "old/loss", "old/note")
    ]
    with daemon.connect() as wire:
        # Drained first, since a buffer that turns over has smaller files.
        wire.call("append", queue, tensor(np.uint32(0)))
        wire.call("drain", queue)
        wire.call("extend", queue, tensor(np.arange(2**20 + 1100, dtype=np.uint32)))
        wire.call("extend", words, [[f"word {n}"] * (n % 3) for n in range(1100)])
        for step in range(1100):
            values = {"loss": float(np.float32(1 / (step + 1))), "note": "x" * (step % 4)}
            wire.notify("log", f"{p}/old", values, step=step, worker=step % 2, time=step * 0.37)
        wire.call("flush")
        wait_until_at_rest(daemon, words, loss, note)
        wait_until(lambda: wire.call("info", queue)["disk"] > 2**22)
        wire.call("set_priorities", words, [5], [3.0])
        wire.call("drain", words, limit=3)
        wire.call("rewind", f"{p}/old", 1050, worker=1)
        while (size := wire.call("info", queue)["size"]) > 1000:
            wire.call("drain", queue, limit=min(size - 1000, 2**18))
        wire.call("append", queue, tensor(np.uint32(7)))
        wire.call("log", f"{p}/old", {"loss": 0.5}, worker=1, time=500.0)
        assert all(wire.call("info", name)["disk"] > 0 for name in (queue, words, loss, note))


ERROR = {"worker": 1, "type": "Stop", "message": "损失"}
ORIGIN = {"host": "h", "pid": 5, "command": "train", "commit": "f" * 40}
RESUMES = [{"step": 3, "worker": None, "time": 1.0}, {"step": -1, "worker": 7, "time": 2.0}]


def write_lives(daemon, p):
    """Worker 0 has a lease that outlasts any test, and worker 2 has yet to come."""
    with daemon.connect() as wire:
        for worker in 0, 1:
            wire.call("new_run", f"{p}/held", launch="job", worker=worker)
            options = {"worker": worker, "origin": ORIGIN, "born": 1, "lease": 10**6}
            wire.call("hold", f"{p}/held", worker, attr=True, **options)
        wire.call("release", f"{p}/held", 1, error=ERROR)
        wire.call("log", f"{p}/unnamed", {"a": 1}, time=1.0)
        wire.call("set_run", f"{p}/unnamed", {}, status="crashed", resumes=RESUMES)
        wire.call("rename", f"{p}/unnamed/a", f"{p}/unnamed/b")
        wire.call("rename_run", f"{p}/unnamed", f"{p}/renamed")


def check_lives(daemon, p):
    with daemon.connect() as wire:
        assert wire.call("new_run", f"{p}/held", launch="job", worker=2) == 1
        wire.call("release", f"{p}/held", 0)
        runs = {run["name"]: run for run in wire.call("runs")}
        held, renamed = runs[f"{p}/held"], runs[f"{p}/renamed"]
        assert (held["attrs"], held["error"]) == ({"status": "failed"}, ERROR)
        assert held["origin"].items() > ORIGIN.items()
        assert (renamed["status"], renamed["resumes"]) == ("crashed", RESUMES)
        assert [*renamed["metrics"]] == ["b"]


def check_rows_at_rest(daemon, p):
    with daemon.connect() as wire:
        end = 2**20 + 1100
        assert wire.call("values", f"{p}/queue", plain=True) == [*range(end - 1000, end), 7]
        assert wire.call("values", f"{p}/words", start=-2, plain=True) == [[], ["word 1099"]]
        steps = [*range(1050), *range(1050, 1100, 2), 1050]
        assert wire.call("values", f"{p}/old/loss", plain=True)["step"] == steps
        assert wire.call("series", f"{p}/old/loss", points=1, plain=True)["count"] == [len(steps)]


INFO_KEYS = ["id", "kind", "spec", "size", "total", "capacity", "max_rows", "op", "persist"]
INFO_KEYS += ["created", "updated", "attrs"]
RUN_KEYS = ["name", "attrs", "created", "updated", "metrics"]
SUMMARY_KEYS = ["count", "step", "last", "min", "max"]


def read_everything(daemon):
    with daemon.connect() as wire:
        entries = {
            info["name"]: [[info[key] for key in INFO_KEYS], wire.call("values", info["name"])]
            for info in wire.call("list")
        }
        runs = wire.call("runs")
        for run in runs:
            run["metrics"] = {
                key: {name: summary[name] for name in SUMMARY_KEYS}
                for key, summary in run["metrics"].items()
            }
        return [entries, [[run[key] for key in RUN_KEYS] for run in runs]]


def check_hidden_state(daemon, p):
    """What shows only in how later writes turn out."""
    with daemon.connect() as wire:
        wire.call("append", f"{p}/replay", 7)
        drawn = wire.call("sample", f"{p}/replay", 200, prioritized=True, seed=1, plain=True)
        chances = dict(zip(drawn["positions"], drawn["probabilities"], strict=True))
        assert {row: round(11 * chance, 6) for row, chance in chances.items()} == {4: 2, 5: 1, 7: 8}

        wire.call("log", f"{p}/run", {"loss": 0, "capped": 0}, worker=7)
        for key, step in {"loss": 2, "capped": -4}.items():
            assert wire.call("values", f"{p}/run/{key}", start=-1, plain=True)["step"] == [step]

        wire.call("accumulate", f"{p}/mean", {"x": [0.5, 0.5], "n": 0}, weight=0.5)
        assert wire.call("values", f"{p}/mean", plain=True) == {"x": [2.375, -0.25], "n": 1.25}
        assert "float type" in refusal_of(wire, "append", f"{p}/drained", 0.5)


def refusal_of(wire, *request):
    try:
        wire.call(*request)
    except Refused as refusal:
        return str(refusal)
    raise AssertionError(f"{request} was not refused")


def check_writers(daemon, p):
    with daemon.connect() as wire:
        wire.call("hello", writer=ord(p[0]))
        assert wire.call("append", f"{p}/resumed", 1) == 1
        assert wire.call("info", f"{p}/resumed")["size"] == 2
        wire.call("open_feed", 1000 + ord(p[0]))
        assert refusal_of(wire, "flush").startswith("dtype")


def write_queues(daemon, p):
    with daemon.connect() as wire:
        wire.call("extend", f"{p}/jobs", [0, 1, 2, 3], create={"max_rows": 4, "on_full": "refuse"})
        claims = [wire.call("claim", f"{p}/jobs", limit=1)["claim"] for _ in range(3)]
        for claim in claims[::2]:
            wire.call("confirm", f"{p}/jobs", claim)
        wire.call("extend", f"{p}/paced", [0, 1], create={"samples_per_insert": 2})
        wire.call("sample", f"{p}/paced", 3)


def check_queues(daemon, p):
    with daemon.connect() as wire:
        lent = wire.call("claim", f"{p}/jobs", plain=True)
        assert (lent["rows"], lent["deliveries"]) == ([1, 3], [2, 1])
        wire.call("sample", f"{p}/paced", 1)
        assert refusal_of(wire, "sample", f"{p}/paced", 1, {"timeout": 0}).startswith("timeout")


def write_places_and_sketches(daemon, p):
    with daemon.connect() as wire:
        wire.call("create", f"{p}/places", {"shape": [4, 2]}, op="min")
        for value in -9, [[1, 2], [3, 0], [5, 6]]:
            wire.call("accumulate", f"{p}/places", value, indices=[1, 1, -1])
            wire.call("accumulate", f"{p}/sketch", value, op="quantiles")
            if value == -9:
                wire.call("take", f"{p}/places")
                wire.call("take", f"{p}/sketch")
        wire.call("accumulate", f"{p}/sketch", [-0.1, 5e-324, 1e300, 1001.0, float("inf")])


CENTURIES = 1e10  # a ttl that no sample outlives


def write_settings(daemon, p):
    with daemon.connect() as wire:
        settings = {"episode": "game", "new_priority": "held", "ttl": CENTURIES}
        wire.call("extend", f"{p}/steps", {"game": [1, 1, 2]}, create=settings)
        wire.call("set_max_rows", f"{p}/steps", 2)
        wire.call("accumulate", f"{p}/brief", 1)
        wire.call("set_ttl", f"{p}/brief", 2 * CENTURIES)
        for step in range(3):
            wire.call("log", f"{p}/trial", {"a": 1}, step=step, time=1.0 + step)
        wire.call("rewind", f"{p}/trial", 1)
        wire.call("set_run_ttl", f"{p}/trial", 3 * CENTURIES)


def check_settings(daemon, p):
    with daemon.connect() as wire:
        steps = wire.call("info", f"{p}/steps")
        assert steps["settings"] == {"episode": "game", "new_priority": "held", "ttl": CENTURIES}
        assert (steps["max_rows"], steps["size"], steps["total"]) == (2, 2, 3)
        assert wire.call("info", f"{p}/brief")["settings"] == {"ttl": 2 * CENTURIES}
        assert wire.call("runs", pattern=f"{p}/trial")[0]["ttl"] == 3 * CENTURIES
        rewound = wire.call("info", f"{p}/trial/a")["rewound"]
        assert (rewound["gaps"], rewound["losses"]) == ([[1, 3]], [[1, 0, 2.0, 3.0]])


def add_to_rest(wire, name, rows):
    before = wire.call("info", name)["disk"]
    wire.call("extend", name, rows)
    wait_until(lambda: wire.call("info", name)["disk"] > before)


def make_sample(destination):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        daemon = Daemon(folder, "--compact-slack", "16K", *SOON_IDLE, persist=True)
        stack.callback(daemon.stop)
        write_everything(daemon.start(), "snapshot")
        write_rows_at_rest(daemon, "snapshot")
        write_lives(daemon, "snapshot")
        write_queues(daemon, "snapshot")
        write_places_and_sketches(daemon, "snapshot")
        write_settings(daemon, "snapshot")
        disk.compact(daemon)
        daemon.stop()
        with disk.last_journal(daemon).open("ab") as journal:
            journal.write(b"torn, so that ids are renewed")
        daemon.command += ["--compact-slack", "1G"]
        write_everything(daemon.start(), "journal")
        write_lives(daemon, "journal")
        write_queues(daemon, "journal")
        write_places_and_sketches(daemon, "journal")
        write_settings(daemon, "journal")
        with daemon.connect() as wire:
            wire.call("rewind", "snapshot/old", 1090, worker=0)
            add_to_rest(wire, "snapshot/queue", tensor(np.arange(1024, dtype=np.uint32)))
            add_to_rest(wire, "snapshot/words", [["later"]] * 200)
        reading = read_everything(daemon)
        daemon.stop()
        shutil.rmtree(destination, ignore_errors=True)
        shutil.copytree(
            daemon.data_dir, destination, ignore=shutil.ignore_patterns("*torn*", "lock")
        )
    destination.with_suffix(".msgpack").write_bytes(msgpack.packb(reading))


if __name__ == "__main__":
    make_sample(Path(sys.argv[1]))
