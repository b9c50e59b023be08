"""Keeps the benchmarks running. Their figures are no test's concern."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

from support.places import ROOT


def bench(folder, *arguments):
    command = [sys.executable, "-m", "tests.bench", "--quick", "--output", folder / "out"]
    env = {**os.environ, "TMPDIR": str(folder)}
    return subprocess.run([*command, *arguments], cwd=ROOT, env=env, capture_output=True, text=True)


def test_partial_runs_merge_into_one_report_and_leave_nothing_behind(folder):
    for names in (["query.series", "query.latency"], ["query.sum.width3.axis1"]):
        done = bench(folder, *names)
        assert done.returncode == 0, done.stderr
    assert [path.name for path in folder.iterdir()] == ["out"]

    lines = json.loads((folder / "out/results.json").read_text())["lines"]
    assert list(lines) == ["query.sum.width3.axis1", "query.series", "query.latency"]
    markdown = (folder / "out/results.md").read_text()
    labels = list(ElementTree.parse(folder / "out/results.svg").getroot().itertext())
    for entry in lines.values():
        assert entry["ratio"] == entry["ours"] / min(entry["peers"].values())
        assert entry["met"] == (entry["ratio"] <= entry["target"])
        assert entry["method"] in markdown and entry["title"] in labels


def test_an_unknown_name_is_refused(folder):
    done = bench(folder, "apend")
    assert done.returncode == 2 and "no line matches apend" in done.stderr
