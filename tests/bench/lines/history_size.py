"""What a long history takes: memory, disk, and time to start."""

import itertools
import time
from functools import partial

import numpy as np

import tensord

from ..data import GIB, MIB, matrix
from ..history import (
    KEYS,
    disk_bytes,
    log_runs,
    repeating,
    resting_daemon,
    small_daemon,
    training_curve,
    wait_for_rest,
)
from ..line import BYTES, OURS, Figures, Line, Target
from ..memory import own_bytes

LIMIT = 256 * MIB
SLACK = 64 * MIB


def memory(site):
    daemon = small_daemon(site, LIMIT)
    td, rows, runs = site.connect(daemon), training_curve(2000), site.size(5000)
    piece = matrix(8 * MIB)
    pieces = site.size(8 * GIB) // piece.nbytes
    with repeating(partial(own_bytes, daemon), pause=0.01) as of_runs:
        log_runs(td, range(runs), rows)
    with repeating(partial(own_bytes, daemon), pause=0.01) as of_buffer:
        for _ in range(pieces):
            td.extend("large", piece)
        assert np.allclose(td.reduce("large", "sum"), pieces * piece.sum(0, np.float64))
    held = [metric["count"] for run in td.runs() for metric in run["metrics"].values()]
    assert held == [2000] * (runs * len(KEYS))
    assert np.array_equal(td.values("run00000/metric00")["value"], rows["value"])
    peaks = {"runs": max(of_runs), "buffer": max(of_buffer)}
    return Figures(max(peaks.values()), {"the limit": LIMIT}, context=peaks)


def parquet_bytes(rows, path):
    """With the best encoding for each column."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def write(columns, encodings):
        plain = {name: each for name, each in encodings.items() if each != "dictionary"}
        pq.write_table(
            pa.table(columns),
            path,
            compression="zstd",
            use_dictionary=[name for name in encodings if name not in plain],
            column_encoding=plain,
            write_statistics=False,
        )
        return path.stat().st_size

    def best(name, column):
        choices = ["dictionary", "PLAIN", "BYTE_STREAM_SPLIT"]
        choices += ["DELTA_BINARY_PACKED"] * (column.dtype.kind == "i")
        return min(choices, key=lambda each: write({name: column}, {name: each}))

    columns = {**rows, "value": rows["value"].astype(np.float32)}
    return write(columns, {name: best(name, column) for name, column in columns.items()})


def duckdb_bytes(rows, path):
    import duckdb

    with duckdb.connect(path) as database:
        database.register("given", {**rows, "value": rows["value"].astype(np.float32)})
        database.execute("CREATE TABLE points AS FROM given; CHECKPOINT")
    return path.stat().st_size


def disk_for_scalar(site):
    daemon, count = resting_daemon(site), site.size(4_000_000)
    td, rows = site.connect(daemon), training_curve(count)
    for start in range(0, count, 10_000):
        td.log_rows(
            "run", "loss", {k: column[start : start + 10_000] for k, column in rows.items()}
        )
    wait_for_rest(td)
    size = disk_bytes(daemon.data_dir / "rows")
    back = td.values("run/loss")
    assert all(np.array_equal(back[name], column) for name, column in rows.items())
    peers = {
        "Parquet": parquet_bytes(rows, site.folder() / "points.parquet") / count,
        "DuckDB": duckdb_bytes(rows, site.folder() / "points.duckdb") / count,
    }
    return Figures(size / count, peers)


def disk_in_turnover(site):
    daemon, piece = small_daemon(site), matrix(MIB)
    td, pieces = site.connect(daemon), site.size(512)
    td.create("capped", {"dtype": "float32", "shape": [1024]}, max_rows=pieces * len(piece))
    with repeating(partial(disk_bytes, daemon.data_dir), pause=0.02) as sizes:
        for _ in range(11 * pieces):
            td.extend("capped", piece)
    assert np.allclose(td.reduce("capped", "sum"), pieces * piece.sum(0, np.float64))
    live = pieces * piece.nbytes
    return Figures(max(sizes), {"allowed": 1.5 * live + SLACK}, context={"live": live})


def start(site, end):
    """`end` is how the daemon goes: "stop" or "kill"."""
    runs, newest = range(site.size(100)), training_curve(500)

    def side(steps):
        daemon, totals = small_daemon(site), itertools.count(steps + 500, 500)
        with tensord.connect(daemon.address) as td:
            log_runs(td, runs, training_curve(steps))
        daemon.stop()

        def seconds_to_start():
            daemon.start()
            with tensord.connect(daemon.address) as td:
                log_runs(td, runs, newest)
            getattr(daemon, end)()
            began = time.perf_counter()
            daemon.start()
            seconds = time.perf_counter() - began
            with tensord.connect(daemon.address) as td:
                assert {info["size"] for info in td.list()} == {next(totals)}
            daemon.stop()
            return seconds

        return seconds_to_start

    return Figures.of(site.alternate({OURS: side(50_000), "a tenth": side(5000)}, rounds=9))


LINES = [
    Line(
        "history.memory",
        "Memory: 5,000 runs, then 8 GiB",
        Target(1, unit=BYTES),
        "Peak resident memory, less clean file pages and sampled every 10 ms, under "
        "`--max-memory 256M`, through 5,000 runs of 20 metrics and 2,000 steps, and then one "
        "buffer of 8 GiB and its sum. Nothing may be refused.",
        memory,
    ),
    Line(
        "history.disk.scalar",
        "Disk: a scalar at rest",
        Target(1, unit=BYTES),
        "Each of 4 million rows of a noisy float32 loss with clock times, in the folder `rows`, "
        "against Parquet with zstd and the best encoding for each column, and a DuckDB file.",
        disk_for_scalar,
    ),
    Line(
        "history.disk.turnover",
        "Disk: a capped buffer turns over",
        Target(1, unit=BYTES),
        "The most that the data directory takes, sampled every 20 ms, while a buffer capped at "
        "512 MiB turns over ten times under `--max-memory 256M`. Allowed are 1.5 times the live "
        "data, and the slack.",
        disk_in_turnover,
    ),
    *(
        Line(
            f"history.start.{end}",
            f"Ten times the rows: start after a {end}",
            Target(1.2),
            "From starting the daemon to its first answer, with 2,000 metrics of 50,000 rows and "
            "of 5,000, each of which gained 500 more just before it went.",
            partial(start, end=end),
        )
        for end in ("stop", "kill")
    ),
]
