"""What users of similar systems ran into."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord
from support.places import FULL_SIZE


def test_a_value_outlives_its_writer_and_readers(script):
    value = "np.arange(2**23)"
    script(f"tensord.connect().append('w', {value})")
    for _ in range(2):
        script(f"assert (tensord.connect()['w'][0] == {value}).all()")


def test_killing_everything_leaves_nothing_behind(start_daemon, start_script):
    source = """
        td = tensord.connect()
        if reader := os.fork():
            td.run("r").log({"a": 1})
        else:
            td.extend("big", np.ones((4, 100_000)))
            held = td.values("big")
        os.write(1, b"ready\\n")
        sys.stdin.read()
    """
    daemon = start_daemon(persist=True)
    for _ in range(20 if FULL_SIZE else 3):
        process = start_script(source, TENSORD_ADDRESS=daemon.address)
        assert [process.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
        # Other tests use /dev/shm meanwhile, so this looks at what these processes have from it.
        for pid in (process.pid, daemon.process.pid):
            assert "/dev/shm" not in Path(f"/proc/{pid}/maps").read_text()
        os.killpg(process.pid, signal.SIGKILL)
        daemon.kill()
        daemon.start()


def test_a_thousand_held_slices_need_no_descriptors(start_daemon, script):
    daemon = start_daemon(prefix=["prlimit", "--nofile=256"])
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        buffer = tensord.connect().buffer("b")
        buffer.extend(np.arange(2048, dtype=np.int32).repeat(256).reshape(2048, 256))
        held = [buffer[start : start + 1024] for start in range(1000)]
        for start, rows in enumerate(held):
            assert rows.nbytes == 2**20 and (rows[::64, 0] == range(start, start + 1024, 64)).all()
    """
    script(source, TENSORD_ADDRESS=daemon.address)


@pytest.mark.parametrize(
    ("ending", "status"), [("pass", 0), ("os._exit(0)", 0), ("os.kill(os.getpid(), 9)", -9)]
)
def test_scalars_arrive_however_the_script_ends(td, script, ending, status):
    source = f"""
        writer = tensord.SummaryWriter("r")
        for step in range(500):
            writer.add_scalar("loss", 1 / (step + 1), step)
        {ending}
    """
    script(source, status=status)
    td.tail("r/loss", 499, timeout=60)
    assert td["r/loss"]["step"].tolist() == list(range(500))


def test_forked_children_log_through_an_inherited_run(td, script):
    script("""
        import multiprocessing
        run = tensord.connect().run("r")
        run.log({"x": -1}, 0)

        def work(child):
            for step in range(10_000):
                run.log({"x": child}, step)

        context = multiprocessing.get_context("fork")
        children = [context.Process(target=work, args=[child]) for child in range(4)]
        for child in children:
            child.start()
        for child in children:
            child.join()
        run.log({"x": -1}, 1)
    """)
    rows = td.values("r/x")
    assert len(rows["step"]) == 40_002
    for child in range(4):
        assert_array_equal(rows["step"][rows["value"] == child], np.arange(10_000))


def test_values_that_are_not_finite(td):
    values = [1, np.nan, np.inf, -np.inf, 3]
    run = td.run("r")
    for step, value in enumerate(values):
        run.log({"x": value}, step)
    assert_array_equal(run["x"]["value"], values)
    series = {key: column.item() for key, column in run["x"].series(1).items()}
    assert series == {"x": 0, "mean": 2, "min": 1, "max": 3, "count": 2, "nonfinite": 3}


def test_a_spike_survives_downsampling(td):
    run = td.run("r")
    for step in range(1_000_000):
        run.log({"x": 1000.0 if step == 654_321 else 1.0}, step)
    series = td.series("r/x", points=100)
    assert (series["max"][65], series["count"].sum()) == (1000, 1_000_000)
    narrow = td.series("r/x", points=100, start=654_300, stop=654_400)
    assert_array_equal(narrow["x"], np.arange(654_300, 654_400))


@pytest.mark.parametrize(("resume_step", "repeated"), [(None, 2), (10, 1)])
def test_a_resumed_run_keeps_its_steps(td, daemon, resume_step, repeated):
    with tensord.connect(daemon.address) as first:
        for step in range(16):
            first.run("r").log({"x": step}, step)
    run = td.run("r", resume_step=resume_step)
    for step in range(10, 100):
        run.log({"x": step}, step)
    assert_array_equal(run["x"]["step"], run["x"]["value"])
    series = run["x"].series()
    assert series["x"].tolist() == series["mean"].tolist() == list(range(100))
    assert series["count"].tolist() == [1] * 10 + [repeated] * 6 + [1] * 84


def test_keys_keep_their_exact_names(start_daemon):
    keys = ["recall@5", "loss[beta=0.5]", "time (s): load, 50%", "../up", "损失"]
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address) as td:
        with td.run("r") as run:
            run.log(dict.fromkeys(keys, 1))
        daemon.restart()
        assert set(td) == {f"r/{key}" for key in keys}
        assert len(td.list("r/loss[beta=0.5]")) == 1
    files = [path.name for path in daemon.folder.rglob("*")]
    assert not [name for name in files for key in keys if Path(key).name in name]


def test_a_process_out_of_descriptors_is_told_so_at_once(script):
    script("""
        import resource, pytest
        td = tensord.connect(retry=1000)
        td.append("b", 1)
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (4, limits[1]))
        for needs_one in (tensord.connect, lambda: td.append("b", 2, wait=False)):
            with pytest.raises(tensord.LimitError, match="ulimit -n"):
                needs_one()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        td.append("b", 3, wait=False)
        assert td.values("b").tolist() == [1, 3]
    """)
