"""Logging scalars from Python. Every side stores each key's step, time and value."""

import sqlite3
import struct
import time
from contextlib import closing
from functools import partial

import numpy as np

from ..line import OURS, Figures, Line, Target, small_write_lines
from ..valkey import PIPELINE_DEPTH

POINT = struct.Struct("<qdd")
CALLS_IN_TRANSACTION = 1000


def seconds_each(log, flush, values, calls):
    start = time.perf_counter()
    for step in range(calls):
        log(values, step)
    flush()
    return (time.perf_counter() - start) / calls


def check(points, value, calls):
    """`points` has the step and value of each call, for one key."""
    assert np.array_equal(points, np.column_stack([np.arange(calls), np.full(calls, value)]))


def to_tensord(td, values, calls, key_by_key):
    def log_each(values, step):
        for key, value in values.items():
            run.log({key: value}, step)

    run = td.run("run")
    seconds = seconds_each(log_each if key_by_key else run.log, run.flush, values, calls)
    for key, value in values.items():
        rows = run[key].values
        check(np.column_stack([rows["step"], rows["value"]]), value, calls)
    td.delete_run("run")
    return seconds


def to_tensorboard(site, values, calls):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
    from torch.utils.tensorboard import SummaryWriter

    def log(values, step):
        for key, value in values.items():
            writer.add_scalar(key, value, step)

    folder = site.folder()
    with SummaryWriter(folder, max_queue=1000) as writer:
        seconds = seconds_each(log, writer.flush, values, calls)
    [path] = folder.iterdir()
    points = {key: [] for key in values}
    for event in LegacyEventFileLoader(str(path)).Load():
        for scalar in event.summary.value:
            points[scalar.tag].append((event.step, scalar.simple_value))
    for key, value in values.items():
        check(points[key], value, calls)
    return seconds


def to_valkey_strings(valkey, values, calls):
    pipeline = valkey.client.pipeline(transaction=False)

    def log(values, step):
        now = time.time()
        for key, value in values.items():
            pipeline.execute_command("APPEND", key, POINT.pack(step, now, value))
        if len(pipeline) >= PIPELINE_DEPTH:
            pipeline.execute()

    seconds = seconds_each(log, pipeline.execute, values, calls)
    for key, value in values.items():
        check([point[::2] for point in POINT.iter_unpack(valkey.client.getdel(key))], value, calls)
    return seconds


def to_valkey_stream(valkey, values, calls):
    pipeline = valkey.client.pipeline(transaction=False)

    def log(values, step):
        pipeline.xadd("run", {"step": step, **values})  # an entry's id holds the time
        if len(pipeline) >= PIPELINE_DEPTH:
            pipeline.execute()

    seconds = seconds_each(log, pipeline.execute, values, calls)
    entries = [fields for _, fields in valkey.client.xrange("run")]
    valkey.client.delete("run")
    for key, value in values.items():
        check([(int(e[b"step"]), float(e[key.encode()])) for e in entries], value, calls)
    return seconds


def to_sqlite(site, persist, values, calls):
    def log(values, step):
        now = time.time()
        for key, value in values.items():
            cursor.execute("INSERT INTO points VALUES (?, ?, ?, ?)", (key, step, now, value))
        if step % CALLS_IN_TRANSACTION == CALLS_IN_TRANSACTION - 1:
            database.commit()

    with closing(sqlite3.connect(site.folder() / "run.db")) as database:
        cursor = database.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = {"NORMAL" if persist else "OFF"};
            CREATE TABLE points (key TEXT, step INTEGER, time REAL, value REAL);
        """)
        seconds = seconds_each(log, database.commit, values, calls)
        for key, value in values.items():
            points = cursor.execute("SELECT step, value FROM points WHERE key = ?", [key])
            check(points.fetchall(), value, calls)
    return seconds


def log_scalars(site, persist, keys, key_by_key=False):
    td, valkey = site.client(persist), site.valkey(persist)
    values = {f"metric{index}": index + 0.5 for index in range(keys)}

    def calls(scalars):
        return site.size(scalars) // keys

    sides = {
        OURS: partial(to_tensord, td, values, calls(1_000_000), key_by_key),
        "SQLite": partial(to_sqlite, site, persist, values, calls(100_000)),
        "Valkey APPEND": partial(to_valkey_strings, valkey, values, calls(20_000)),
        "Valkey XADD": partial(to_valkey_stream, valkey, values, calls(20_000)),
        "TensorBoard": partial(to_tensorboard, site, values, calls(2000)),
    }
    return Figures.of(site.alternate(sides, rounds=3))


LINES = [
    line
    for keys, what, target in [
        (1, "1 scalar", Target(0.1, first=0.2)),
        (10, "10 scalars", Target(0.2)),
    ]
    for line in small_write_lines(
        f"py.log.keys{keys}",
        f"Python: log {what}",
        target,
        "Time for each call, the final flush included and with fewer calls for the slower sides, "
        "against PyTorch's TensorBoard writer, Valkey in pipelines of 1,000, and SQLite in WAL "
        "mode with no index and 1,000 calls a transaction",
        partial(log_scalars, keys=keys),
    )
]
LINES.append(
    Line(
        "py.log.turns",
        "Python: log 10 scalars in turn, journal on",
        Target(0.08),
        "As 10 scalars with the journal on, but we get a call for each key, as TensorBoard does.",
        partial(log_scalars, persist=True, keys=10, key_by_key=True),
    )
)
