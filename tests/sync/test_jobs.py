"""Runs that are spread over the data directories of several jobs."""

import itertools
import random
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import tensord
from support.daemon import Daemon, wait_until
from support.sync import rows_of

JOB = """
import sys, tensord
job, resume = int(sys.argv[1]), int(sys.argv[2]) or None
td = tensord.connect()
with td.run("fit", attrs={"job": job}, resume_step=resume) as run:
    for line in sys.stdin:
        for step in range(*map(int, line.split())):
            run.log({"loss": 1000 * job + step}, step=step)
        td.flush()
        print(flush=True)
"""


def test_three_slurm_jobs_give_one_curve_while_sync_is_killed(folder, home, follow, monkeypatch):
    chance = random.Random(16)
    syncing = follow(home.address)

    def work(job, start, stop, killed):
        nonlocal syncing
        with ExitStack() as stack, monkeypatch.context() as inside:
            inside.setenv("SLURM_JOB_ID", str(job))
            node = Daemon(folder)
            node.command = node.command[:1]  # so it takes the job's default socket and directory
            node.address = str(folder / f"run/job-{job}/tensord.sock")
            stack.callback(node.stop)
            node.start()
            command = [sys.executable, "-c", JOB, str(job), str(start)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            script = stack.enter_context(subprocess.Popen(command, **pipes))
            inside.undo()
            for step in range(start, stop, 10):
                print(step, step + 10, file=script.stdin, flush=True)
                assert script.stdout.readline()
                syncing.kill()
                syncing = follow(home.address)
                time.sleep(chance.uniform(0, 0.03))
            if killed:
                node.kill()
                script.kill()
            else:
                script.stdin.close()
                assert script.wait() == 0

    def status():
        return [run["status"] for run in home.runs("fit")]

    work(1, 0, 100, killed=False)
    work(2, 100, 200, killed=True)
    wait_until(lambda: status() == ["crashed"], "the crash to show")
    work(3, 150, 250, killed=False)
    spans = {1: range(100), 2: range(100, 150), 3: range(150, 250)}
    curve = [(step, 0, 1000 * job + step) for job, steps in spans.items() for step in steps]
    wait_until(lambda: rows_of(home, "fit/loss") == curve and status() == ["finished"], "the curve")
    assert home.sync() == {}
    assert rows_of(home, "fit/loss") == curve
    run = home.get_run("fit").info
    assert run["attrs"] == {"job": 3, "status": "finished"}
    assert [each["step"] for each in run["resumes"]] == [100, 150]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_order_of_the_sources_does_not_matter(start_host, start_daemon):
    jobs = [start_host() for _ in range(3)]
    plans = [(None, 10, {"a": 1, "b": 1}), (6, 12, {"b": 2, "c": 2}), (3, 8, {"c": 3})]
    for number, (job, (resume, stop, attrs)) in enumerate(zip(jobs, plans, strict=True)):
        with job.td.run("fit", attrs=attrs, resume_step=resume) as run:
            for step in range(resume or 0, stop):
                run.log({"loss": number, f"only{number}": step}, step=step)
            run.close("out of memory" if number < 2 else None)
    seen = []
    for order in itertools.permutations(jobs):
        with tensord.connect(start_daemon().address) as td:
            for job in order:
                td.sync(job.data_dir)
            [run] = td.runs()
            metrics = {key: sorted(rows_of(td, f"fit/{key}")) for key in run["metrics"]}
            seen.append([metrics, *(run[key] for key in ("attrs", "status", "error", "origin"))])
            assert [each["step"] for each in run["resumes"]] == [6, 3]
    assert all(each == seen[0] for each in seen)
    metrics, attrs, status, error, _ = seen[0]
    assert metrics["loss"] == [(step, 0, 0 if step < 3 else 2) for step in range(8)]
    assert (len(metrics["only0"]), metrics["only1"]) == (3, [])
    assert (attrs, status, error) == (
        {"a": 1, "b": 2, "c": 3, "status": "finished"},
        "finished",
        None,
    )


def test_a_resume_takes_only_the_rows_of_its_own_workers(start_host, home):
    old, first, second = start_host(), start_host(), start_host()
    for step, worker in itertools.product(range(6), range(3)):
        old.td.call("log", "fit", {"loss": 0}, step=step, worker=worker)
    for worker, node in enumerate([first, second]):
        node.td.run("fit", resume_step=4)
        node.td.call("log", "fit", {"loss": 1}, step=4, worker=worker)
    home.sync(second.data_dir, first.data_dir, old.data_dir)
    late = [row for row in sorted(rows_of(home, "fit/loss")) if row[0] >= 4]
    assert late == [(4, 0, 1), (4, 1, 1), (4, 2, 0), (5, 2, 0)]


def test_a_resume_here_abandons_rows_that_come_later(start_host, home):
    job = start_host()
    for step in range(5):
        job.td.call("log", "fit", {"loss": 0}, step=step)
    with home.run("fit", resume_step=3) as run:
        run.log({"loss": 1}, step=3)
    home.sync(job.data_dir)
    assert sorted(rows_of(home, "fit/loss")) == [(0, 0, 0), (1, 0, 0), (2, 0, 0), (3, 0, 1)]


def test_the_hosts_of_one_job_share_a_status(start_host, home):
    nodes = [start_host(), start_host()]
    runs = [node.td.run("fit", worker=rank).__enter__() for rank, node in enumerate(nodes)]
    home.sync(*(node.data_dir for node in nodes))
    assert home.get_run("fit").info["status"] == "running"
    runs[0].close(ValueError("NaN"))
    runs[1].close()
    home.sync(*(node.data_dir for node in nodes))
    info = home.get_run("fit").info
    assert (info["status"], info["error"]["message"]) == ("failed", "NaN")


def test_a_run_that_was_deleted_stays_so_until_it_gets_new_rows(start_host, home):
    job = start_host()
    job.td.set_run("fit", {"lr": 1})
    job.td.call("log", "fit", {"loss": 0, "other": 0}, step=0)
    job.td.append("points", 1)
    home.sync(job.data_dir)
    home.delete_run("fit")
    home.delete("points")
    job.td.set_attrs("points", {"unit": "m"})
    job.td.set_run("fit", {"note": "x"})
    job.td.set_attrs("fit/loss", {"unit": "nats"})
    assert home.sync(job.data_dir) == {} and home.runs() == [] and "points" not in home
    job.td.call("log", "fit", {"loss": 1}, step=1)
    home.sync(job.data_dir)
    [run] = home.runs()
    assert (run["attrs"], list(run["metrics"])) == ({"lr": 1, "note": "x"}, ["loss"])
    assert rows_of(home, "fit/loss") == [(1, 0, 1)]


def test_an_attr_that_was_changed_here_stays_until_its_source_changes_it(start_host, home):
    job = start_host()
    job.td.set_run("fit", {"tag": "a", "lr": 1})
    home.sync(job.data_dir)
    home.set_run("fit", {"tag": "best"})
    job.td.set_run("fit", {"lr": 2})
    home.sync(job.data_dir)
    assert home.runs()[0]["attrs"] == {"tag": "best", "lr": 2}
