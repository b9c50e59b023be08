"""A run's status is true however its processes end, and its ranks meet."""

import os
import pickle
import shlex
import signal
import socket
import subprocess
import sys
import warnings

import pytest

import tensord
from support.daemon import wait_until
from tensord import _opening

WAITS = """
    tensord._holding._LEASE_SECONDS = int(os.environ.get("LEASE", 45))
    with tensord.connect(sys.argv[1]).run("r", worker=1):
        print(flush=True)
        sys.stdin.read()
"""


def status(td, name="r"):
    return td.get_run(name).info["status"]


@pytest.fixture
def hold(start_script):
    def start(address, **env):
        process = start_script(WAITS, address, **env)
        assert process.stdout.readline(), process.stderr.read()
        return process

    return start


def test_one_failure_outweighs_the_rest_until_the_run_is_opened_again(td):
    with td.run("r", worker=0) as run:
        with pytest.raises(KeyboardInterrupt), td.run("r", worker=1):
            raise KeyboardInterrupt("a\0\udcff" + "é" * 5000)
        assert status(td) == "running"
    error = run.info["error"]
    assert (status(td), run.attrs) == ("failed", {"status": "failed"})
    assert (error["worker"], error["type"], error["message"][:4]) == (
        1,
        "KeyboardInterrupt",
        "a??é",
    )
    assert status(td, td.run("r").name) == "failed"
    with run:
        assert (status(td), run.info["error"]) == ("running", None)
    assert run.attrs == {"status": "finished"}


def test_the_programs_own_status_wins(td):
    with td.run("r") as run:
        run.set_attrs({"status": "pruned"})
    assert (status(td), run.attrs["status"]) == ("finished", "pruned")
    with td.run("r"):
        assert run.attrs["status"] == "running"
    with td.run("r", attrs={"status": "baseline"}):
        pass
    assert run.attrs["status"] == "baseline"


@pytest.mark.parametrize(
    ("ending", "code", "expected", "kind"),
    [
        ("pass", 0, "finished", None),
        ("1 / 0", 1, "failed", "ZeroDivisionError"),
        ("del run; sys.exit(3)", 3, "failed", "Exit"),
        ("raise KeyboardInterrupt", -signal.SIGINT, "failed", "KeyboardInterrupt"),
        ("os.kill(os.getpid(), 15)", -signal.SIGTERM, "crashed", None),
    ],
)
def test_a_process_that_never_closes(td, script, ending, code, expected, kind):
    source = f"run = tensord.connect().run('r').__enter__(); run.log({{'a': 1}}); {ending}"
    script(source, status=code, quiet=False)
    wait_until(lambda: status(td) != "running")
    info = td.get_run("r").info
    assert (info["status"], (info["error"] or {}).get("type")) == (expected, kind)
    assert (info["attrs"], len(td["r/a"])) == ({"status": expected}, 1)


def test_children_hold_only_what_they_open(td, script):
    script(
        """
        import multiprocessing
        td = tensord.connect()
        def train():
            td.run("child").__enter__()
            raise ValueError
        with td.run("r") as run:
            if (child := os.fork()) == 0:
                sys.exit(1)
            os.waitpid(child, 0)
            (process := multiprocessing.get_context("fork").Process(target=train)).start()
            process.join()
            assert run.info["status"] == "running"
        """,
        quiet=False,
    )
    assert (status(td), status(td, "child")) == ("finished", "failed")
    with td.run("r") as run:
        pickle.loads(pickle.dumps(run)).close("not its own")
        assert (status(td), run.info["error"]) == ("running", None)


def test_closing_a_client_or_moving_on_finishes_a_run(td, daemon):
    with tensord.connect(daemon.address) as other:
        run = other.run("closed").__enter__()
    td.run("dropped").__enter__()
    with td.run("next"):
        assert (status(td, run.name), status(td, "dropped")) == ("finished", "finished")


def test_a_restart_tells_the_living_from_the_dead(start_daemon, hold):
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address) as td:
        process = hold(daemon.address)
        daemon.kill()
        daemon.start()
        assert status(td) == "running"
        daemon.stop()
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # It stays as a zombie.
        daemon.start()
        assert (status(td), td.run("r").attrs) == ("crashed", {"status": "crashed"})


def test_a_holder_over_tcp_is_missed_and_comes_back(start_daemon, tcp_address, hold):
    token = {"TENSORD_TOKEN": "a token of sixteen bytes or more"}
    with tensord.connect(start_daemon("--listen", tcp_address, env=token).address) as td:
        process = hold(tcp_address, LEASE="2", **token)
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status(td) == "crashed")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: status(td) == "running")
        process.communicate(timeout=200)
        assert status(td) == "finished"


@pytest.mark.parametrize("layout", ["loose", "packed", "worktree", "detached"])
def test_the_origin(td, folder, monkeypatch, layout):
    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@b", "-C", folder, *words]
        return subprocess.check_output(command, text=True, stderr=subprocess.PIPE).strip()

    git("init")
    git("commit", "--allow-empty", "--no-gpg-sign", "-m", "first")
    git(
        *{
            "loose": ["status"],
            "packed": ["pack-refs", "--all"],
            "worktree": ["worktree", "add", "inner"],
            "detached": ["checkout", "--detach"],
        }[layout]
    )
    (folder / "inner" / "deep").mkdir(parents=True)
    monkeypatch.chdir(folder / "inner" / "deep")
    with td.run("r") as run:
        origin = run.info["origin"]
    assert (origin["host"], origin["pid"], origin["end"]) == (
        socket.gethostname(),
        os.getpid(),
        None,
    )
    assert origin["commit"] == git("rev-parse", "HEAD")
    assert shlex.split(origin["command"].split(" ")[0]) == sys.orig_argv[:1]
    assert run.info["origin"]["end"] >= origin["start"] > 0


@pytest.mark.parametrize("mode", ["append", "replace", "new"])
@pytest.mark.parametrize(
    ("rank", "launch"),
    [("RANK", "MASTER_PORT"), ("SLURM_PROCID", "SLURM_JOB_ID"), ("PMIX_RANK", "PMIX_NAMESPACE")],
)
def test_ranks_meet(td, monkeypatch, mode, rank, launch):
    for job, workers in enumerate([[2], [1, 0, 2]]):
        monkeypatch.setenv(launch, str(job))
        for worker in workers:
            monkeypatch.setenv(rank, str(worker))
            monkeypatch.setattr(_opening, "_openings", type(_opening._openings)(lambda: iter([0])))
            with td.run("r", worker="auto", mode=mode) as run:
                run.log({"a": 1})
    found = {info["name"]: td[info["name"]].values["worker"].tolist() for info in td.list()}
    assert (
        found
        == {
            "append": {"r/a": [2, 1, 0, 2]},
            "replace": {"r/a": [1, 0, 2]},
            "new": {"r/a": [2], "r-2/a": [1, 0, 2]},
        }[mode]
    )


def test_a_rerun_is_noticed(td):
    attrs = {"lr": 0.1, "sizes": (1, 2), "clip": float("nan"), "seed": 1}
    with warnings.catch_warnings(action="error"):
        td.run("r", attrs={"lr": 5})
        td.run("r", attrs=attrs).log({"a": 1})
        td.run("r", attrs={**attrs, "note": "more"})
        td.run("r", attrs={"seed": 2}, resume_step=5)
    with pytest.warns(RuntimeWarning, match=r"attrs: lr \(0.1 -> 0.2\), seed \(2 -> 1\)\.") as told:
        td.run("r", attrs={**attrs, "lr": 0.2})
    assert told[0].filename == __file__


def test_resumes_are_kept_even_if_they_remove_nothing(td):
    td.run("r", resume_step=7)
    run = td.run("r", resume_step=3, worker=2)
    assert [(each["step"], each["worker"]) for each in run.info["resumes"]] == [(7, None), (3, 2)]


def test_get_run_only_reads(td):
    with pytest.raises(tensord.NotFoundError):
        td.get_run("r*")
    before = td.run("r").info
    assert [td.get_run("r").info] == [before] == td.runs()


def test_a_rename_takes_along_what_others_have_written(td, daemon):
    with tensord.connect(daemon.address) as other:
        run = other.run("r")
        for step in range(20_000):
            run.log({f"k{step % 2}": step})
        td.rename_run("r", "s")
    td.rename("s/k1", "s/odd")
    assert [(info["name"], info["size"]) for info in td.list()] == [
        ("s/k0", 10_000),
        ("s/odd", 10_000),
    ]
    with td.run("s"), pytest.raises(tensord.InvalidError, match="held"):
        td.rename_run("s", "t")
