"""Three rates by three seeds under torchrun, where one rank raises and two jobs are killed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tensord
from support.daemon import wait_until

pytestmark = pytest.mark.heavy
GRID = [(lr, seed) for lr in (0.25, 0.5, 1.0) for seed in range(3)]
RAISED, KILLED, RESUMED = (0.5, 0), (1.0, 1), (0.25, 2)
STATUSES = dict.fromkeys(GRID, "finished") | {RAISED: "failed", KILLED: "crashed"}


def name(lr, seed):
    return f"sweep/{lr}-{seed}"


def job(lr, seed, fate, *more):
    return [f"--lr={lr}", f"--seed={seed}", f"--fate={fate}", *more]


def curve(lr, seed):
    start = {0.25: 17.25, 0.5: 16.5, 1.0: 19}[lr] + seed / 8
    return [start - 2 * step for step in range(6 if STATUSES[lr, seed] == "finished" else 4)]


def test_every_status_curve_and_ranking_is_right(daemon, folder):
    fates = dict.fromkeys(GRID, "finish") | {RAISED: "raise", KILLED: "kill", RESUMED: "kill"}
    jobs = [job(*point, fate) for point, fate in fates.items()]
    jobs.append(job(*RESUMED, "finish", "--checkpoint=2"))
    variables = {"TENSORD_ADDRESS": daemon.address, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("sweep.py"), json.dumps(jobs)],
        cwd=folder,
        env={**os.environ, **variables, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    codes = [int(fate != "finish") for fate in fates.values()]
    assert done.stdout.strip() == json.dumps([*codes, 0]), done.stderr

    with tensord.connect(daemon.address) as td:
        wait_until(lambda: not td.runs(where="status=running"))
        runs = {run["name"]: run for run in td.runs()}
        assert {key: run["status"] for key, run in runs.items()} == {
            name(*point): status for point, status in STATUSES.items()
        }
        error = runs[name(*RAISED)]["error"]
        assert (error["worker"], error["type"]) == (1, "FloatingPointError")
        for point in GRID:
            run, series = runs[name(*point)], td.series(f"{name(*point)}/loss", plain=True)
            assert run["attrs"] == {"lr": point[0], "seed": point[1], "status": STATUSES[point]}
            assert (series["mean"], set(series["count"])) == (curve(*point), {2})
            assert series["x"] == list(range(len(curve(*point))))
            assert {resume["step"] for resume in run["resumes"]} == (
                {2} if point == RESUMED else set()
            )

        ranking = sorted(GRID, key=lambda point: curve(*point)[-1])
        assert [run["name"] for run in td.runs(order="loss")] == [name(*each) for each in ranking]
        finished = td.runs(where="status=finished lr>=0.5", order="-loss")
        points = [(run["attrs"]["lr"], run["attrs"]["seed"]) for run in finished]
        assert points == [(1.0, 2), (1.0, 0), (0.5, 2), (0.5, 1)]
        history = td.history("sweep/*", attrs=["lr"])
        means = history[history.step == 3].groupby("lr").value.mean()
        assert means.to_dict() == {0.25: 11.375, 0.5: 10.625, 1.0: 13.125}
