"""Reading rows at rest, and what that and writing them costs other clients."""

import itertools
from functools import partial

import numpy as np

import tensord

from ..data import GIB, MIB, matrix
from ..history import (
    append_percentile,
    images,
    log_runs,
    make_cold,
    repeating,
    resting_daemon,
    small_daemon,
    training_curve,
    wait_for_rest,
)
from ..line import OURS, Figures, Line, Target
from ..site import timed
from .dashboard import compile_package, our_first_chart, start_browser

POINTS = 1000
BATCH = 32


def pieces_of_curve(count):
    size = count // POINTS * 10
    return (training_curve(size, first) for first in range(0, count, size))


def log_curve(td, run, count):
    """Returns the mean, minimum, maximum and count that each point should have."""
    groups = []
    for rows in pieces_of_curve(count):
        td.log_rows(run, "loss", rows)
        values = rows["value"].reshape(10, -1)
        groups.append([values.mean(1), values.min(1), values.max(1), [values.shape[1]] * 10])
    return np.concatenate(groups, axis=1)


def our_series(td, run, expected):
    def work():
        result = td.series(f"{run}/loss", points=POINTS)
        return [result[name] for name in ("mean", "min", "max", "count")]

    return timed(work, partial(np.allclose, expected))


def series_in_memory(site):
    td, short = site.client(), POINTS * site.size(1000)
    sides = {
        name: partial(our_series, td, name, log_curve(td, name, count))
        for name, count in {OURS: 100 * short, "1 million": short}.items()
    }
    return Figures.of(site.alternate(sides, rounds=15))


def series_at_rest(site):
    """Each short metric is read once, since one that is read often comes back into memory."""
    td, short = site.connect(resting_daemon(site)), POINTS * site.size(1000)
    of_long = log_curve(td, "long", 100 * short)
    unread = [(f"short{i}", log_curve(td, f"short{i}", short)) for i in range(10)]
    wait_for_rest(td)
    sides = {
        OURS: partial(our_series, td, "long", of_long),
        "1 million": lambda: our_series(td, *unread.pop()),
    }
    return Figures.of(site.alternate(sides, rounds=9))


def series_beside_duckdb(site):
    import duckdb

    td, count = site.connect(small_daemon(site)), POINTS * site.size(100_000)
    expected = log_curve(td, "long", count)
    database = site.enter_context(duckdb.connect(site.folder() / "points.duckdb"))
    database.execute("CREATE TABLE points (step BIGINT, value FLOAT)")
    for rows in pieces_of_curve(count):
        database.register("given", rows)
        database.execute("INSERT INTO points SELECT step, value FROM given")
    database.execute("CHECKPOINT")
    query = f"""SELECT avg(value), min(value), max(value), count(*) FROM points
        GROUP BY step // {count // POINTS} ORDER BY step // {count // POINTS}"""

    def theirs():
        return list(database.execute(query).fetchnumpy().values())

    sides = {
        OURS: partial(our_series, td, "long", expected),
        "DuckDB": partial(timed, theirs, partial(np.allclose, expected)),
    }
    return Figures.of(site.alternate(sides))


def first_chart(site):
    old, in_memory, rows = resting_daemon(site), site.client(), training_curve(site.size(100_000))
    with tensord.connect(old.address) as td:
        for client, run in itertools.product((td, in_memory), range(8)):
            client.log_rows(f"run{run}", "loss", rows)
        wait_for_rest(td)
    compile_package()
    browser = start_browser(site)

    def cold():
        old.restart()
        with tensord.connect(old.address) as td:
            wait_for_rest(td)
        make_cold(old.data_dir)
        return our_first_chart(browser, old.address)

    sides = {OURS: cold, "in memory": partial(our_first_chart, browser, in_memory.address)}
    return Figures.of(site.alternate(sides, rounds=3))


def read_whole(path):
    with path.open("rb", buffering=0) as file:
        return sum(iter(partial(file.readinto, bytearray(MIB)), 0))


def cold_sum(site):
    daemon, piece, folder = resting_daemon(site), matrix(8 * MIB), site.folder()
    pieces = site.size(2 * GIB) // piece.nbytes
    with tensord.connect(daemon.address) as td, (folder / "plain").open("wb") as file:
        for _ in range(pieces):
            td.extend("large", piece)
            file.write(piece.data)
        wait_for_rest(td)
    check = partial(np.allclose, pieces * piece.sum(0, np.float64))

    def prepare(files):
        make_cold(files)
        np.ones(site.size(3 * GIB), np.uint8)

    def ours():
        daemon.restart()  # pages that it still maps would stay in the cache
        prepare(daemon.data_dir)
        with tensord.connect(daemon.address) as td:
            return timed(partial(td.reduce, "large", "sum"), check)

    def plain():
        prepare(folder)
        return timed(partial(read_whole, folder / "plain"), (pieces * piece.nbytes).__eq__)

    return Figures.of(site.alternate({OURS: ours, "reading a file": plain}))


def sample_images(site):
    import torch
    from torchrl.data import LazyMemmapStorage, ReplayBuffer

    td, piece, pieces = site.connect(resting_daemon(site)), images(250), site.size(192)
    storage = LazyMemmapStorage(pieces * len(piece), scratch_dir=site.folder())
    replay = ReplayBuffer(storage=storage, batch_size=BATCH)
    for _ in range(pieces):
        td.extend("replay", piece)
        replay.extend(torch.from_numpy(piece))
    wait_for_rest(td)

    def ours_is_right(batch):
        return np.array_equal(batch["rows"], piece[batch["positions"] % len(piece)])

    def theirs_is_right(result):
        return np.array_equal(result[0], piece[result[1]["index"] % len(piece)])

    ours, theirs = partial(td.sample, "replay", BATCH), partial(replay.sample, return_info=True)
    sides = {
        OURS: partial(timed, ours, ours_is_right, site.size(2000)),
        "TorchRL": partial(timed, theirs, theirs_is_right, site.size(2000)),
    }
    return Figures.of(site.alternate(sides), floor=site.copy_floor(BATCH * piece[0].nbytes))


def latency(site):
    daemon = small_daemon(site)
    td, piece, rows, runs = (
        site.connect(daemon),
        matrix(MIB),
        training_curve(2000),
        itertools.count(),
    )
    td.create("capped", {"dtype": "float32", "shape": [1024]}, max_rows=site.size(512) * len(piece))
    log_curve(td, "long", POINTS * site.size(20_000))
    for _ in range(site.size(128)):
        td.extend("replay", images(250))

    def sum_cold():
        make_cold(daemon.data_dir / "rows")
        td.reduce("replay", "sum")

    def during(work):
        with repeating(work):
            return append_percentile(site, td)

    works = {
        "runs": lambda: log_runs(td, [next(runs)], rows),
        "a large buffer": partial(td.extend, "large", piece),
        "a capped one": partial(td.extend, "capped", piece),
        "series": partial(td.series, "long/loss"),
        "cold sums": sum_cold,
        "samples": lambda: td.sample("replay", BATCH)["positions"],
    }
    idle = np.median([append_percentile(site, td) for _ in range(3)])
    taken = {name: np.median([during(work) for _ in range(3)]) for name, work in works.items()}
    return Figures(
        max(taken.values()), {"idle + 1 ms": idle + 1e-3}, context={"idle": idle} | taken
    )


LINES = [
    Line(
        "history.series.memory",
        "Series: 100 million points in memory",
        Target(3),
        "To 1,000 points, against a metric of 1 million in the same daemon, with no journal.",
        series_in_memory,
    ),
    Line(
        "history.series.rest",
        "Series: 100 million points at rest",
        Target(3),
        "To 1,000 points, against a metric of 1 million that is at rest too.",
        series_at_rest,
    ),
    Line(
        "history.series.duckdb",
        "Series: 100 million, beside DuckDB",
        Target(0.05),
        "To 1,000 points under `--max-memory 256M`, against `GROUP BY` in an in-process DuckDB "
        "with all its data cached.",
        series_beside_duckdb,
    ),
    Line(
        "history.chart",
        "First chart: 8 old runs, cold",
        Target(2),
        "From starting `tensorctl web` until Chromium shows 8 runs of 100,000 points, whose files "
        "are not in the page cache, against the same runs in memory.",
        first_chart,
    ),
    Line(
        "history.sum",
        "Sum 2 GiB on disk, cold",
        Target(1.2),
        "A `reduce` just after a start, with no file in the page cache, against reading one file "
        "of that size, 1 MiB at a time. Before each side, 3 GiB is filled and freed, or else a "
        "virtual machine may have to get the pages back from its host, which takes longer than "
        "the read.",
        cold_sum,
    ),
    Line(
        "history.sample",
        "Sample 32 images on disk",
        Target(0.7),
        "A uniform batch from 48,000 rows of 4 by 84 by 84 bytes, under `--max-memory 256M`, "
        "against a `ReplayBuffer` over `LazyMemmapStorage` in the sampling process.",
        sample_images,
    ),
    Line(
        "history.latency",
        "Append's 99th percentile beside history",
        Target(1),
        "A C client appends every half millisecond under `--max-memory 256M`, while another client "
        "does one of these over and over. The figure is the worst of them.",
        latency,
    ),
]
