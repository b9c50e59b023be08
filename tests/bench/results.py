"""results.json: the latest figures of each line, and what they were measured on."""

import json
import os
import platform
import re
import shutil
import sqlite3
import subprocess
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from support.places import BIN

from .line import RATE

PROGRAMS = {
    "tensord": [BIN / "tensord", "--version"],
    "Valkey": ["valkey-server", "--version"],
    "hiredis": ["pkg-config", "--modversion", "hiredis"],
    "nats-server": ["nats-server", "--version"],
    "Chromium": ["chromium", "--version"],
}
PACKAGES = {
    "NumPy": "numpy",
    "valkey-py": "valkey",
    "libvalkey-py": "libvalkey",
    "PyTorch": "torch",
    "TensorBoard": "tensorboard",
    "PyArrow": "pyarrow",
    "DuckDB": "duckdb",
    "TorchRL": "torchrl",
}


def judge(line, figures, seconds):
    """A line's entry in the file."""
    higher_wins = line.target.unit == RATE
    peer = (max if higher_wins else min)(figures.peers, key=figures.peers.get)
    ratio = figures.ours / figures.peers[peer]

    def meets(bound):
        return None if bound is None else bool(ratio >= bound if higher_wins else ratio <= bound)

    return {
        "title": line.title,
        "method": line.method,
        "unit": line.target.unit,
        **asdict(figures),
        "peer": peer,
        "ratio": ratio,
        "target": line.target.bound,
        "met": meets(line.target.bound),
        "first_target": line.target.first,
        "first_met": meets(line.target.first),
        "measured": datetime.now(UTC).isoformat(timespec="seconds"),
        "took": round(seconds, 1),
    }


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "kernel": platform.release().partition("-")[0],
    }


def versions():
    """Of those that are installed."""
    found = {}
    for name, command in PROGRAMS.items():
        if shutil.which(command[0]):
            output = subprocess.run(command, capture_output=True, text=True).stdout
            if version := re.search(r"\d+(\.\d+)+", output):
                found[name] = version[0]
    found |= {"SQLite": sqlite3.sqlite_version, "Python": platform.python_version()}
    for name, package in PACKAGES.items():
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(package)
    return found


def save(path, entries, order):
    """Keeps the earlier entries of lines that did not run, and returns all that it wrote."""
    lines = (json.loads(path.read_text())["lines"] if path.exists() else {}) | entries
    results = {
        "machine": machine(),
        "versions": versions(),
        "lines": {name: lines[name] for name in order if lines.get(name)},
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=2) + "\n")
    return results
