"""The cost of an operation at ten times the rows, buffers or clients."""

from functools import partial

import numpy as np

import tensord

from ..data import ROW, curve, numbered_rows
from ..line import OURS, Figures, Line, Target
from ..site import native, timed
from .c_clients import load_tensord

MILLION = 1_000_000


def fill_rows(td, count):
    piece = numbered_rows(min(count, MILLION // 10))
    for _ in range(count // len(piece)):
        td.extend("rows", piece)
    return td["rows"]


def fill_buffers(td, count):
    names = [f"buffer/{index:07}" for index in range(count)]
    for name in names:
        td.append(name, ROW, wait=False)
    assert td.stats()["buffers"] == count
    return names


def appends(site, td):
    def side():
        before, count = td.info("rows")["total"], site.size(5000)
        [seconds] = native("tensord", "append", td.address, "rows", count)
        assert td.info("rows")["total"] == before + count
        return seconds

    return side


def append_to_rows(site, td, count):
    fill_rows(td, count)
    return appends(site, td)


def read_last_rows(site, td, count):
    rows = fill_rows(td, count)
    check = partial(np.array_equal, rows.values[-100:].copy())
    return partial(timed, lambda: rows[-100:], check, site.size(2000))


def sample_rows(site, td, count):
    def check(batch):
        return len(batch) == 256 and (batch[:, 1:] == ROW[1:]).all()

    return partial(timed, partial(fill_rows(td, count).sample, 256), check, site.size(2000))


def sum_rows(site, td, count):
    rows = fill_rows(td, count)
    return lambda: timed(rows.sum, lambda sums: np.allclose(sums[1:], len(rows) * ROW[1:])) / count


def series_of_rows(site, td, count):
    td.log_rows("run", "loss", curve(count))
    work = partial(td.series, "run/loss")
    return lambda: timed(work, lambda result: result["count"].sum() == count) / count


def create_buffers(site, td, count):
    def side():
        seconds = timed(partial(fill_buffers, td, count), bool)
        assert td.delete_matching("buffer/*") == count
        return seconds / count

    return side


def append_to_buffers(site, td, count):
    names, random = fill_buffers(td, count), np.random.default_rng(0)

    def side():
        drawn = [names[index] for index in random.integers(count, size=site.size(5000))]
        upcoming = iter(drawn)
        return timed(lambda: td.append(next(upcoming), ROW), lambda size: size > 1, len(drawn))

    return side


def list_buffers(site, td, count):
    names = fill_buffers(td, count)[count // 2 :]

    def check(page):
        return [info["name"] for info in page] == names[1:101]

    return partial(timed, partial(td.list, after=names[0], limit=100), check, site.size(200))


def busy_clients(site, td, count):
    return partial(load_tensord, td, count, max(1, site.size(10_000) // count))


def quiet_clients(site, td, count):
    others = [site.enter_context(tensord.connect(td.address)) for _ in range(count)]
    td.append("rows", ROW)
    measure = appends(site, td)

    def side():
        for other in others:
            other.append("others", ROW, wait=False)
        return measure()

    return side


def tenfold(site, prepare, count):
    """`prepare` fills a daemon to a count, and returns what measures it."""
    small = site.size(count)
    sides = {
        OURS: prepare(site, site.client(), 10 * small),
        f"at {small:,}": prepare(site, site.client(), small),
    }
    return Figures.of(site.alternate(sides))


CASES = [
    ("rows.append", append_to_rows, MILLION, "An acknowledged append from C"),
    ("rows.read", read_last_rows, MILLION, "Reading the last 100 rows"),
    ("rows.sample", sample_rows, MILLION, "Sampling 256 rows"),
    ("rows.sum", sum_rows, MILLION, "Each row's share of a sum"),
    ("rows.series", series_of_rows, MILLION, "Each row's share of a `series`"),
    ("buffers.create", create_buffers, 5000, "Each buffer that a no-wait append creates"),
    ("buffers.append", append_to_buffers, 10_000, "An acknowledged append to a random buffer"),
    ("buffers.list", list_buffers, 10_000, "Listing 100 buffers from the middle"),
    ("clients.busy", busy_clients, 50, "Each append, when every client has 64 in flight"),
    ("clients.quiet", quiet_clients, 30, "An append from C, just after each client used its ring"),
]


def line(name, prepare, count, operation):
    things, what = name.split(".")
    return Line(
        f"scale.{name}",
        f"Ten times the {things}: {what}",
        Target(1.2),
        f"{operation}, at {10 * count:,} {things} and at {count:,}, with no journal.",
        partial(tenfold, prepare=prepare, count=count),
    )


LINES = [line(*case) for case in CASES]
