"""Small rows from Python."""

import struct
import time
from functools import partial
from multiprocessing.managers import SyncManager

import tensord

from ..data import ROW, as_rows, remove_rows
from ..line import OURS, Figures, Line, Target, small_write_lines
from ..site import timed
from ..team import FORK, start_manager, together
from ..valkey import APPENDS, PIPELINE_DEPTH


def check(rows, count):
    assert len(rows) == count and (rows == ROW).all()


def append(site, persist):
    td, valkey, count = site.client(persist), site.valkey(persist), site.size(5000)
    manager = start_manager(site, SyncManager)

    def ours():
        write = td.buffer("rows").append
        start = time.perf_counter()
        for _ in range(count):
            write(ROW)
        seconds = time.perf_counter() - start
        check(remove_rows(td, "rows"), count)
        return seconds / count

    def as_bytes(write, read):
        start = time.perf_counter()
        for _ in range(count):
            write(ROW.tobytes())
        seconds = time.perf_counter() - start
        check(as_rows(read()), count)
        return seconds / count

    def managed():
        rows = manager.list()
        return as_bytes(rows.append, lambda: b"".join(rows[:]))

    sides = {OURS: ours, "Manager": managed}
    for command in APPENDS:
        sides[f"Valkey {command}"] = partial(
            as_bytes,
            partial(valkey.client.execute_command, command, "rows"),
            partial(valkey.remove_rows, "rows", command),
        )
    return Figures.of(site.alternate(sides), floor=site.round_trip_floor())


def stream_to_tensord(td, processes, each):
    def writer(clock):
        with tensord.connect(td.address) as own:
            write = own.buffer("rows").append
            with clock:
                for _ in range(each):
                    write(ROW, wait=False)
                own.flush()

    seconds = together([writer] * processes)
    check(remove_rows(td, "rows"), processes * each)
    return seconds / (processes * each)


def stream_to_valkey(valkey, command, processes, each):
    def writer(clock):
        pipeline = valkey.connect().pipeline(transaction=False)
        with clock:
            for start in range(0, each, PIPELINE_DEPTH):
                for _ in range(min(PIPELINE_DEPTH, each - start)):
                    pipeline.execute_command(command, "rows", ROW.tobytes())
                pipeline.execute()

    seconds = together([writer] * processes)
    check(as_rows(valkey.remove_rows("rows", command)), processes * each)
    return seconds / (processes * each)


def stream_to_queue(processes, each):
    queue = FORK.Queue()

    def writer(clock):
        with clock:
            for _ in range(each):
                queue.put(ROW.tobytes())

    def reader(clock):
        with clock:
            rows = [queue.get() for _ in range(processes * each)]
        check(as_rows(b"".join(rows)), processes * each)

    return together([reader, *[writer] * processes]) / (processes * each)


def stream(site, persist, processes):
    td, valkey = site.client(persist), site.valkey(persist)
    each = site.size(40_000) // processes
    sides = {
        OURS: partial(stream_to_tensord, td, processes, 10 * each),
        "Queue": partial(stream_to_queue, processes, each),
    }
    for command in APPENDS:
        sides[f"Valkey {command}"] = partial(stream_to_valkey, valkey, command, processes, each)
    return Figures.of(site.alternate(sides, rounds=3))


def stream_records(site):
    td, valkey, count = site.client(persist=True), site.valkey(persist=True), site.size(40_000)
    pack = struct.Struct("<qd").pack

    def ours():
        write = td.buffer("replay").append
        for action in range(count):
            write({"obs": ROW, "action": action, "reward": 0.5}, wait=False)
        td.flush()

    def theirs():
        pipeline = valkey.client.pipeline(transaction=False)
        for action in range(count):
            pipeline.execute_command("APPEND", "replay", ROW.tobytes() + pack(action, 0.5))
            if len(pipeline) >= PIPELINE_DEPTH:
                pipeline.execute()
        pipeline.execute()

    def we_hold_all(_):
        return remove_rows(td, "replay")["action"].tolist() == list(range(count))

    def they_hold_all(_):
        packed = struct.iter_unpack(f"<{ROW.nbytes}xq8x", valkey.client.getdel("replay"))
        return [action for (action,) in packed] == list(range(count))

    sides = {
        OURS: lambda: timed(ours, we_hold_all) / count,
        "Valkey APPEND": lambda: timed(theirs, they_hold_all) / count,
    }
    return Figures.of(site.alternate(sides, rounds=3))


LINES = small_write_lines(
    "py.append",
    "Python: acknowledged append",
    Target(0.5),
    "One process appends a NumPy row of 16 float32 and waits for each reply, where Valkey and a "
    "`multiprocessing.Manager` list get the row's bytes",
    append,
)
for processes in (1, 4):
    LINES += small_write_lines(
        f"py.nowait.from{processes}",
        f"Python: no-wait rows from {processes}",
        Target(0.2),
        "Time for each row of 16 float32 until all have arrived, from that many processes, of "
        "400,000 rows for us and 40,000 for Valkey, in pipelines of 1,000, and for a "
        "`multiprocessing.Queue` with one reader",
        partial(stream, processes=processes),
    )
LINES.append(
    Line(
        "py.nowait.records",
        "Python: no-wait records, journal on",
        Target(0.08),
        "Time for each dict of 16 float32, an integer and a float until all have arrived, against "
        "the same packed by hand, in pipelines of 1,000, with `appendfsync everysec`.",
        stream_records,
    )
)
