"""Work inside the daemon."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np

from ..data import GIB, MIB, curve, matrix
from ..line import OURS, Figures, Line, Target
from ..site import native, timed

POINTS = 1000


def axis_sum(site, width, axis):
    td = site.client()
    values = matrix(site.size(256 * MIB), width)
    td.extend("large", values)
    expected = np.einsum(values, [0, 1], [1 - axis], dtype=np.float64).astype(np.float32)
    work = partial(td.reduce, "large", "sum", axis=axis)
    sides = {
        OURS: partial(timed, work, partial(np.array_equal, expected)),
        "memory pass": lambda: native("floor", "pass", values.nbytes)[0],
    }
    return Figures.of(site.alternate(sides))


def indexed_points(site, rows):
    database = site.enter_context(closing(sqlite3.connect(site.folder() / "points.db")))
    database.executescript("""
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = OFF;
        PRAGMA cache_size = -262144;
        PRAGMA temp_store = MEMORY;
        CREATE TABLE points (metric INTEGER, step INTEGER, time REAL, value REAL);
    """)
    columns = (rows[name].tolist() for name in ("step", "time", "value"))
    with database:
        database.executemany("INSERT INTO points VALUES (1, ?, ?, ?)", zip(*columns, strict=True))
        database.execute("CREATE INDEX covering ON points (metric, step, value)")
    return database


def series(site):
    td, width = site.client(), site.size(1000)
    rows = curve(POINTS * width)
    td.log_rows("run", "loss", rows)
    database = indexed_points(site, rows)
    groups = rows["value"].reshape(POINTS, width)
    expected = [groups.mean(1), groups.min(1), groups.max(1), np.full(POINTS, width)]
    select = "SELECT avg(value), min(value), max(value), count(*) FROM points WHERE metric = 1"

    def ours():
        result = td.series("run/loss", points=POINTS)
        return [result[name] for name in ("mean", "min", "max", "count")]

    def by_ranges():
        query = f"{select} AND step >= ? AND step < ?"
        bounds = ((i * width, (i + 1) * width) for i in range(POINTS))
        return np.transpose([database.execute(query, pair).fetchone() for pair in bounds])

    def by_groups():
        return np.transpose(database.execute(f"{select} GROUP BY step / {width}").fetchall())

    check = partial(np.allclose, expected)
    sides = {
        OURS: partial(timed, ours, check),
        "SQLite ranges": partial(timed, by_ranges, check),
        "SQLite GROUP BY": partial(timed, by_groups, check),
    }
    floor = site.pass_floor(rows["step"].nbytes + rows["value"].nbytes)
    return Figures.of(site.alternate(sides), floor=floor)


def latency(site):
    td = site.client()
    quarter = matrix(site.size(GIB // 4))
    for _ in range(4):
        td.extend("large", quarter)
    expected = 4 * quarter.sum(0, np.float64)

    def percentile():
        taken = native("tensord", "latencies", td.address, "rows", site.size(1000))
        assert len(td.drain("rows")) == len(taken)
        return np.percentile(taken, 99)

    def reduce_until(done):
        while not done.is_set():
            assert np.allclose(td.reduce("large", "sum"), expected)

    def busy():
        done = threading.Event()
        with ThreadPoolExecutor() as pool:
            reducing = pool.submit(reduce_until, done)
            try:
                return percentile()
            finally:
                done.set()
                reducing.result()

    taken = site.alternate({"idle": percentile, "busy": busy}, rounds=3)
    return Figures(
        taken["busy"], {"idle + 1 ms": taken["idle"] + 1e-3}, context={"idle": taken["idle"]}
    )


LINES = [
    *(
        Line(
            f"query.sum.width{width}.axis{axis}",
            f"Sum 256 MiB: rows of {width:,}, axis {axis}",
            Target(1.5),
            "A `reduce` of float32, until the client holds the result, against one thread that "
            "reads as many bytes with vector instructions.",
            partial(axis_sum, width=width, axis=axis),
        )
        for width in (1, 3, 64, 4096)
        for axis in (0, 1)
    ),
    Line(
        "query.series",
        "Series: 1 million points to 1,000",
        Target(0.03),
        "Mean, minimum, maximum and count of 1,000 groups, against in-process SQLite with a "
        "cached covering index, by one range scan a group or by `GROUP BY`.",
        series,
    ),
    Line(
        "query.latency",
        "Append's 99th percentile under load",
        Target(1),
        "A C client appends every half millisecond, with and without another client summing "
        "1 GiB over and over.",
        latency,
    ),
]
