"""What a backup costs writers, and what repeating it costs."""

import shutil
import subprocess

import numpy as np

from support.daemon import wait_until
from support.places import BIN

from ..data import GIB, MIB
from ..history import append_percentile, repeating, resting_daemon, wait_for_rest
from ..line import Figures, Line, Target
from ..site import timed

ROW = 16 << 10


def filled(site, size):
    """A daemon with that much at rest, a client, and a function that adds a hundredth."""
    daemon = resting_daemon(site)
    td = site.connect(daemon)
    rows = np.random.default_rng(0).integers(0, 256, (size // 100 // ROW, ROW), np.uint8)
    for _ in range(100):
        td.extend("replay", rows)
    wait_for_rest(td)
    return daemon, td, lambda: td.extend("replay", rows)


def latency(site):
    daemon, td, _ = filled(site, site.size(512 * MIB))
    target = site.folder() / "backup"

    def back_up_afresh():
        shutil.rmtree(target, ignore_errors=True)
        command = [BIN / "tensorctl", "-a", daemon.address, "backup", target]
        subprocess.run(command, check=True, capture_output=True)

    idle = np.median([append_percentile(site, td) for _ in range(3)])
    with repeating(back_up_afresh):
        wait_until(target.exists)
        during = np.median([append_percentile(site, td) for _ in range(3)])
    return Figures(during, {"idle + 1 ms": idle + 1e-3}, context={"idle": idle})


def repeat(site):
    size = site.size(2 * GIB)
    _, td, add = filled(site, size)
    target = site.folder() / "backup"
    first = timed(lambda: td.backup(target), lambda done: done["copied"] > 0.9 * size)

    def again():
        add()
        return timed(lambda: td.backup(target), lambda done: done["copied"] > 0.009 * size)

    return Figures(np.median([again() for _ in range(3)]), {"the first backup": first})


LINES = [
    Line(
        "backup.latency",
        "Append's 99th percentile during a backup",
        Target(1),
        "A C client appends every half millisecond, while `tensorctl backup` copies 512 MiB to an "
        "empty directory on the same disk, over and over.",
        latency,
    ),
    Line(
        "backup.repeat",
        "A backup after 1% of new data",
        Target(0.1),
        "`td.backup` of 2 GiB to the same disk, straight after the new rows were written.",
        repeat,
    ),
]
