"""Bringing job directories home."""

import subprocess

import tensord
from support.places import BIN

from ..data import curve
from ..line import Figures, Line, Target
from ..site import timed

KEYS, STEPS = 10, 2000


def idle_pass(site):
    root, count, rows = site.folder(), max(site.size(100), 2), curve(STEPS)
    for job in range(count):
        daemon = site.daemon(persist=True)
        with tensord.connect(daemon.address) as td, td.run(f"job{job}"):
            for key in range(KEYS):
                td.log_rows(f"job{job}", f"metric{key}", rows)
        daemon.stop()
        daemon.data_dir.rename(root / f"node-job-{job}")
    home = site.daemon(persist=True)
    command = [BIN / "tensorctl", "-a", home.address, "sync", root]

    def sync():
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    first = timed(sync, lambda said: said.count(f": {KEYS * STEPS} rows") == count)
    idle = timed(sync, lambda said: said == "no new rows\n", repeats=5)
    return Figures(idle, {"the first pass": first})


LINES = [
    Line(
        "sync.idle",
        "Sync 100 job directories with nothing new",
        Target(0.05),
        f"The whole command `tensorctl sync`. Each job has {KEYS} metrics of {STEPS:,} rows.",
        idle_pass,
    )
]
