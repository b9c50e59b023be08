"""The memory that import and export need, and the time that TensorBoard's logs take."""

import itertools
import re
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np

from support.places import BIN, FULL_SIZE

from ..data import GIB, MIB, curve, matrix
from ..line import BYTES, OURS, Figures, Line, Target
from ..memory import held_bytes
from ..site import running, timed

# These formats take minutes at full size. Each has its file's size, and about how long a row is.
SLOW = {
    "csv": (GIB if FULL_SIZE else 128 * MIB, 156),
    "jsonl": (GIB if FULL_SIZE else 128 * MIB, 213),
    "tfevents": (100 * MIB if FULL_SIZE else 32 * MIB, 69),
}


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


def round_trip(daemon, path, data_bytes, *destination):
    """Exports `large`, and imports it into an empty daemon."""
    peaks = {"export": peak_bytes(daemon, "export", "large", path)}
    daemon.restart()
    peaks["import"] = peak_bytes(daemon, "import", path, *destination)
    beyond = {name: peak - data_bytes for name, peak in peaks.items()}
    return Figures(max(beyond.values()), {"allowed": 256 * MIB}, context=beyond)


def of_array(site, suffix):
    daemon, path = site.daemon(), site.folder() / f"large.{suffix}"
    td, piece, pieces = site.connect(daemon), matrix(site.size(GIB // 16)), 16
    for _ in range(pieces):
        td.extend("large", piece)
    figures = round_trip(daemon, path, pieces * piece.nbytes, "large")
    rows = site.connect(daemon).values("large")
    assert all(np.array_equal(part, piece) for part in np.split(rows, pieces))
    return figures


def of_records(site, suffix):
    daemon, path = site.daemon(), site.folder() / f"large.{suffix}"
    size, row_bytes = SLOW[suffix]
    count = site.size(size) // row_bytes
    if suffix == "tfevents":
        name, columns, destination = "large/loss", curve(count), ["--run", "large"]
        site.connect(daemon).log_rows("large", "loss", columns)
    else:
        draw, name, destination = np.random.default_rng(0), "large", ["large"]
        columns = {f"c{index}": draw.normal(size=count) for index in range(8)}
        site.connect(daemon).extend(name, columns)
    figures = round_trip(daemon, path, sum(c.nbytes for c in columns.values()), *destination)
    rows = site.connect(daemon).values(name)
    assert all(np.array_equal(rows[member], column) for member, column in columns.items())
    assert site.quick or path.stat().st_size >= size
    return figures


def tensorboard_import(site):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    td, folder, losses = site.client(persist=True), site.folder(), curve(site.size(1000))["value"]
    runs, tags = range(10), range(10)
    for run in runs:
        (folder / str(run)).mkdir()
        with (folder / str(run) / "events.out.tfevents.0").open("wb") as file:
            for (step, loss), tag in itertools.product(enumerate(losses), tags):
                summary = {"value": [{"tag": f"train/loss{tag}", "simple_value": loss}]}
                event = Event(wall_time=1.7e9 + step, step=step, summary=summary)
                RecordWriter(file).write(event.SerializeToString())
    names = (f"copy{number}" for number in itertools.count())

    def ours():
        return sum(td.import_file(folder, run=next(names)).values())

    def theirs():
        loaders = (LegacyEventFileLoader(str(path)) for path in folder.glob("*/events.*"))
        return sum(len(event.summary.value) for loader in loaders for event in loader.Load())

    def is_all(count):
        return count == len(runs) * len(tags) * len(losses)

    sides = {OURS: ours, "TensorBoard": theirs}
    timings = {name: partial(timed, side, is_all) for name, side in sides.items()}
    return Figures.of(site.alternate(timings, rounds=3))


METHOD = (
    "Peak resident memory of `tensorctl` and the daemon together, less the data, sampled "
    "every 2 ms through an export of {} and their import."
)
LINES = [
    Line(
        f"files.{suffix}",
        f"Memory: 1 GiB to and from {suffix}",
        Target(1, unit=BYTES),
        METHOD.format("float32 rows"),
        partial(of_array, suffix=suffix),
    )
    for suffix in ("npy", "npz", "safetensors", "parquet")
] + [
    Line(
        f"files.{suffix}",
        f"Memory: to and from {size // MIB:,} MiB of {suffix}",
        Target(1, unit=BYTES),
        METHOD.format("one metric's values" if suffix == "tfevents" else "records of 8 float64"),
        partial(of_records, suffix=suffix),
    )
    for suffix, (size, _) in SLOW.items()
]
LINES.append(
    Line(
        "files.tensorboard",
        "Import a TensorBoard directory",
        Target(1),
        "10 runs of 10 tags and 1,000 steps go into a daemon with its journal on. TensorBoard's "
        "`LegacyEventFileLoader`, its quickest that parses, only reads them, without TensorFlow.",
        tensorboard_import,
    )
)
