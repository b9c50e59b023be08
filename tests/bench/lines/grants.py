"""What grants cost the smallest writes, on which they weigh most."""

import os
from functools import partial

import numpy as np

from support.grants import Guarded

from ..data import numbered_rows, remove_rows
from ..line import OURS, Figures, Line, Target
from ..site import native
from .c_clients import load_tensord

TEAM = "".join(
    f"[job-{n}]\ntoken = token-{n}\nwrite = job-{n}/*\nmax-memory = 1G\nmax-disk = 10G\n"
    for n in range(100)
)
OWN = f"""[bench]
user = {os.geteuid()}
read = shared/*
write = inbox/*
administer = rows*
max-memory = 4G
max-disk = 100G
"""


def write_rows(job, count, td):
    [seconds] = native("tensord", job, td.address, "rows", count)
    assert np.array_equal(remove_rows(td, "rows"), numbered_rows(count))
    return seconds


def compare(site, work):
    """Many rounds on several daemons, since two that are alike differ by more than the target."""
    sides = []
    for _ in range(3):
        guarded = site.enter_context(Guarded(site.folder(), TEAM + OWN, persist=True))
        sides += [(OURS, site.connect(guarded)), ("no grants", site.client(persist=True))]
    taken = [(work(td), name) for _ in range(1 if site.quick else 10) for name, td in sides]
    ranked = {name: sorted(each for each, side in taken if side == name) for name, _ in sides}
    return Figures.of({name: seconds[len(seconds) // 4] for name, seconds in ranked.items()})


def line(name, title, load, work):
    return Line(
        f"grants.{name}",
        f"Grants: {title}",
        Target(1.03),
        f"{load}, with the journal on, as a user with three patterns and both caps among 100 other "
        "grants, or to a daemon with none. Both time their calls. Lower quartiles of 30 rounds.",
        lambda site: compare(site, partial(work, site)),
    )


LINES = [
    line(
        "append",
        "acknowledged append",
        "One C client appends 16 float32 and waits for each reply",
        lambda site, td: write_rows("append", site.size(8000), td),
    ),
    line(
        "pipelined",
        "50 clients, 64 in flight",
        "50 connections each send 64 appends of 16 float32 and wait for their replies",
        lambda site, td: load_tensord(td, 50, site.size(30)),
    ),
    line(
        "nowait",
        "no-wait appends",
        "One C client appends 300,000 rows of 16 float32 and waits until all are applied",
        lambda site, td: write_rows("stream", site.size(300_000), td),
    ),
]
