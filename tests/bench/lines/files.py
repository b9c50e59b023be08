"""The memory that import and export need."""

import re
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

from support.places import BIN

from ..data import GIB, MIB, matrix
from ..line import BYTES, Figures, Line, Target
from ..memory import held_bytes
from ..site import running


def unshared_bytes(process):
    """What it maps from the daemon is counted there. A process that has ended has none."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"Rss(?:Anon|File):\s*(\d+)", status)))


def peak_bytes(daemon, *arguments):
    """Of the daemon and one tensorctl command together."""
    command, peak = [BIN / "tensorctl", "-a", daemon.address, *arguments], 0
    with running(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, held_bytes(daemon) + unshared_bytes(process))
            time.sleep(0.002)
        assert process.returncode == 0, process.stderr.read()
    return peak


def round_trip(site, suffix):
    daemon, path = site.daemon(), site.folder() / f"large.{suffix}"
    td, piece, pieces = site.connect(daemon), matrix(site.size(GIB // 16)), 16
    for _ in range(pieces):
        td.extend("large", piece)
    peaks = {"export": peak_bytes(daemon, "export", "large", path)}
    daemon.restart()
    peaks["import"] = peak_bytes(daemon, "import", path, "large")
    rows = site.connect(daemon).values("large")
    assert all(np.array_equal(part, piece) for part in np.split(rows, pieces))
    beyond = {name: peak - rows.nbytes for name, peak in peaks.items()}
    return Figures(max(beyond.values()), {"allowed": 256 * MIB}, context=beyond)


LINES = [
    Line(
        f"files.{suffix}",
        f"Memory: 1 GiB to and from {suffix}",
        Target(1, unit=BYTES),
        "Peak resident memory of `tensorctl` and the daemon together, less the data, sampled "
        "every 2 ms through an export of float32 rows and their import.",
        partial(round_trip, suffix=suffix),
    )
    for suffix in ("npy", "npz", "safetensors", "parquet")
]
