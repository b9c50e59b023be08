"""What other tools write, in small samples of their forms."""

import gzip
import io
import json
import os
import random
import tarfile
import warnings
from datetime import datetime

import numpy as np
import pytest

import tensord

T = 1_700_000_000
LOSS = {"r/loss": {"step": [10, 20], "value": [0.5, 0.25]}}
NUMBERED = {"r/loss": {"step": [0, 1], "value": [0.5, 0.25]}}
TIMED = {"r/loss": {**LOSS["r/loss"], "time": [T, T + 2.5]}}
NOON = datetime(2024, 1, 2, 12).timestamp()
RAY = {"loss": 0.5, "training_iteration": 10, "trial_id": "3df11_00006", "timestamp": T}
RAY_CONFIG = {"lr": 0.1, "layers": [[16, [4, 4]], {"act": "relu"}]}


def saved(**options):
    np.savetxt(text := io.StringIO(), [[10, 0.5], [20, 0.25]], **options)
    return text.getvalue()


FILES = [
    ("progress.csv", "loss,time/total_timesteps\n0.5,10\n0.25,20\n", LOSS),
    ("progress.json", '{"loss": 0.5, "time/total_timesteps": 10}\n{"time/total_timesteps": 15}\n'
     '{"loss": 0.25, "time/total_timesteps": 20}\n', LOSS),
    ("monitor.csv", f'#{{"t_start": {T}.5, "env_id": "Toy-v0"}}\nr,l,t\n7.5,12,0.25\n-2,30,1.5\n',
     {"r/r": {"value": [7.5, -2], "time": [T + 0.75, T + 2]}, "r/t": {"value": [0.25, 1.5]}}),
    ("progress.csv", "loss,epoch,done,training_iteration,node_ip\n0.5,0.5,False,10,192.168.100.12\n"
     "0.25,1.0,True,20,192.168.100.12\n", {**LOSS, "r/node_ip": {"value": ["192.168.100.12"] * 2}}),
    ("result.json", json.dumps({**RAY, "config": RAY_CONFIG, "recent": [1, 2]}),
     {"r/loss": {"step": [10], "time": [T]}, "r/config/lr": {"value": [0.1]}}),
    ("log.csv", "loss,timesteps\n0.5,0.1\n0.25,0.2\n", NUMBERED),
    ("history.json", '{"loss": [0.5, 0.25], "val_loss": [1, 2]}', NUMBERED),
    ("history.json", '{"history": {"loss": [0.5, 0.25]}, "params": {"epochs": 2}}', NUMBERED),
    ("history.json", '{"loss": {"0": 0.5, "1": 0.25}}', NUMBERED),
    ("frame.json", '{"loss": {"10": 0.5, "20": 0.25}}', LOSS),
    ("frame.json", '{"columns": ["step", "loss"], "data": [[10, 0.5], [20, 0.25]]}', LOSS),
    ("metrics.json", '{"iteration": 10, "loss": 0.5}\n\n{"iteration": 20, "loss": 0.25}', LOSS),
    ("rows.jsonl", '[\n{"step": 10, "loss": 0.5},\n{"step": 20, "loss": 0.25}\n]', LOSS),
    ("rows.log", '{\n"step": 10, "loss": 0.5}\n{\n"step": 20, "loss": 0.25}', LOSS),
    ("row.jsonl", '{"loss": [0.5, 0.25]}', {"r/loss": {"value": [[0.5, 0.25]]}}),
    ("run-a-tag-loss.json", f'[[{T}.5, 10, 0.5], [{T + 1}, 20, "NaN"]]',
     {"r/Value": {"step": [10, 20], "time": [T + 0.5, T + 1], "value": [0.5, "NaN"]}}),
    ("loss.tsv", f"timestamp\tstep\tloss\n{T}000\t10\t0.5\n{T + 2}500\t20\t0.25\n", TIMED),
    ("loss.csv", f"Wall time,step,loss\n{T}000000,10,0.5\n{T + 2}500000000,20,0.25\n", TIMED),
    ("loss.csv", "timestamp,step,loss\n2023-11-14T22:13:20Z,10,0.5\n"
     "2023-11-14 23:13:22.5+01:00,20,0.25\n", TIMED),
    ("loss.csv", "Timestamp;loss\n02.01.2024 12:00;0,5\n2 Jan 2024 12:00:01;0,25\n",
     {"r/loss": {"time": [NOON, NOON + 1]}}),
    ("loss", f"{T}000 0.5 10\n{T + 2}500 0.25 20 train 5d41402a\n", TIMED),
    ("top.1", f"{T}000 nan 10\n", {"r/top.1": {"value": ["NaN"]}}),
    ("metrics.csv", f"run_id,key,value,step,timestamp\nab,loss,0.5,10,{T}000\n"
     f"ab,loss,0.25,20,{T + 2}500", TIMED),
    ("own.csv", f"run,key,step,time,worker,value\na,loss,1,{T}000,0,1\n",
     {"r/loss": {"time": [T * 1000]}}),
    ("out.txt", saved(header="step loss"), LOSS),
    ("out.dat", saved(header="My results\nstep, loss", footer="the end of it"), LOSS),
    ("out.csv", saved(header="step,loss", delimiter=",", footer="a, b, c"), LOSS),
    ("out", saved(header="step loss", comments="", fmt="%8.3f"), LOSS),
    ("gpu.csv", "timestamp, index, driver_version, memory.used [MiB], fan.speed [%]\n"
     "2024/01/02 12:00:00.000, 0, 535.104.05, 512 MiB, 5 %\n"
     "2024/01/02 12:00:00.500, 1, 535.104.05, 64 MiB, [N/A]\n"
     "2024/01/02 12:00:01.000, 0, 535.104.05, 2048 MiB, 80 %\n",
     {"r/memory.used [MiB]": {"step": [0, 0, 1], "worker": [0, 1, 0], "value": [512, 64, 2048],
                              "time": [NOON, NOON + 0.5, NOON + 1]},
      "r/fan.speed [%]": {"value": [5, 80]}}),
    ("gpu.csv", "sep=;\n# saved\nUSED [MIB];N\n512 MiB;1\n", {"r/USED [MIB]": {"value": [512]}}),
    ("dmon.log", "# gpu   pwr mtemp\n# Idx     W     C\n    0    15     -\n    1    62     -\n" * 2,
     {"r/pwr": {"step": [0, 0, 1, 1], "worker": [0, 1, 0, 1], "value": [15, 62] * 2}}),
]  # fmt: skip


@pytest.fixture
def load(td, folder):
    """Writes the files, imports the first part of the first's path, and gives the notes."""

    def run(files, **options):
        for name, text in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            data = text.encode()
            path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            td.import_file(folder / next(iter(files)).partition("/")[0], **options)
        return "\n".join(str(note.message) for note in notes)

    return run


def curves(td):
    return {name: td.values(name)["value"].tolist() for name in td}


def clear(td):
    for run in td.runs():
        td.delete_run(run["name"])


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_files_need_no_flag(td, load, plain, suffix):
    for name, text, expected in FILES:
        load({name + suffix: text}, run="r")
        for metric, members in expected.items():
            found = plain(td.values(metric))
            assert {member: found[member] for member in members} == members, text
        clear(td)


def test_a_gzipped_file_has_the_name_and_time_of_the_plain_one(td, folder):
    np.savetxt(folder / "grid.txt.gz", [[1, 2], [3, 4]], header="x y")
    os.utime(folder / "grid.txt.gz", (T, T))
    with pytest.warns(RuntimeWarning, match="skipped lines"):
        assert td.import_file(folder / "grid.txt.gz") == {"grid": 2}
    assert td.values("grid").tolist() == [[1, 2], [3, 4]]
    with pytest.warns(RuntimeWarning, match="numbered"):
        td.import_file(folder / "grid.txt.gz", run="r")
    assert td.values("r/y")["time"].tolist() == [T, T]


def test_what_was_skipped_or_assumed_is_said(td, load):
    for name, text, says in [
        ("a.csv", "loss\n1\n", "a.csv: rows were numbered"),
        ("a.csv", "Results\n\nstep,a\n1,2\n# paused\n2,3\n", "not rows of the table: 1, 5"),
        ("a.csv", "step,a,b\n1,2,\n", "skipped empty columns: 'b'"),
        ("a.csv", "step,timestamp\n1,01/02/2024\n", "'01/02/2024' is not clearly a date"),
        ("a.csv", "key,step,value,seed\na,1,2,0\na,1,3,1\n", "vary within a run: 'seed'"),
        ("a.csv", "step,timestamp,a\n1,45313.5,2\n", "taken for seconds"),
        ("a.json", '{"loss": [1, 2], "val_loss": [3]}', "['val_loss'] are shorter"),
    ]:
        assert says in load({name: text}, run="r")
        clear(td)
    assert load({"a.csv": "\nstep,a\n1,2\n,\nstep,a\n2,3\n"}, run="r") == ""


@pytest.mark.parametrize("form", ["long", "wide"])
def test_runs_do_not_merge(td, load, form):
    draw = random.Random(16)
    for heading in ("run", "Run ID", "run_name", "RUN-NAME", "experiment", "trial_id"):
        names = draw.choice([["a", "b", "c"], ["1", "2"], ["7", "8", "best"]])
        runs = names * 2 + draw.choices(names, k=10)
        draw.shuffle(runs)
        header, row = ("key,step,value", "loss,{0},{0}") if form == "long" else ("loss", "{0}")
        rows = [f"{run},{row.format(index)}\n" for index, run in enumerate(runs)]
        load({"t.csv": f"{heading},{header}\n{''.join(rows)}"}, run="r")
        assert curves(td) == {
            f"r/{name}/loss": [i for i, run in enumerate(runs) if run == name] for name in names
        }
        if form == "wide":
            assert td.values(f"r/{names[0]}/loss")["step"].tolist()[:2] == [0, 1]
        clear(td)


def test_runs_of_one_name_are_told_apart_by_their_ids(td, load):
    rows = "a,x1,loss,0,1\na,x2,loss,0,2\nb,x3,loss,0,3\n"
    load({"chart.csv": "Run,Run ID,metric,step,value\n" + rows})
    assert curves(td) == {"a-x1/loss": [1], "a-x2/loss": [2], "b/loss": [3]}
    assert td.run("b").attrs == {"Run ID": "x3"}
    load({"runs.csv": "Run ID,Name,acc\nx1,a,0.5\nx2,b,0.75\n"}, run="r")
    assert (curves(td)["r/a/acc"], curves(td)["r/b/acc"]) == ([0.5], [0.75])


def test_a_column_that_divides_nothing_stays_a_metric(td, load):
    load({"a.csv": "run,step,loss\nx,1,2\nx,2,3\n"}, run="r")
    load({"a.csv": "trial,loss\n0,2\n1,3\n"}, run="s")
    assert curves(td) == {
        "r/run": ["x", "x"],
        "r/loss": [2, 3],
        "s/trial": [0, 1],
        "s/loss": [2, 3],
    }


def test_a_column_that_may_not_be_the_run_does_not_rename_it(td, load):
    load({"a.csv": "version,key,step,value\n3,loss,1,2\n"})
    assert (curves(td), td.run("a").attrs) == ({"a/loss": [2]}, {"version": 3})


def mlflow_run(id, name, stage="active", **files):
    meta = f"lifecycle_stage: {stage}\nrun_name: {name}\nrun_id: {id}\nstatus: 4\n"
    files = {key.replace("__", "/"): text for key, text in files.items()} | {"meta.yaml": meta}
    return {f"mlruns/7/{id}/{path}": text for path, text in files.items()}


MLRUNS = {
    "mlruns/7/meta.yaml": "experiment_id: '7'\nname: mnist\n",
    "mlruns/models/best/meta.yaml": "name: best\n",
    **mlflow_run("a1", "owl", metrics__val__loss=f"{T}000 0.5 10\n", params__lr="0.1",
                 params__version="1.10", tags__team="x", artifacts__model="weights"),
    **mlflow_run("b2", "cat", metrics__acc=f"{T}000 0.75 0\n"),
    **mlflow_run("c3", "cat", params__deep="True"),
    **mlflow_run("d4", "gone", "deleted", metrics__acc=f"{T}000 1 0\n"),
}  # fmt: skip


def test_mlruns(td, load, folder, plain):
    notes = load(MLRUNS)
    assert "deleted in MLflow: 1" in notes
    assert "artifacts" in notes
    assert {run["name"]: (run["status"], run["attrs"]) for run in td.runs()} == {
        "mnist/owl": ("failed", {"lr": 0.1, "version": "1.10", "team": "x", "mlflow.runId": "a1"}),
        "mnist/cat-b2": ("failed", {"mlflow.runId": "b2"}),
        "mnist/cat-c3": ("failed", {"deep": True, "mlflow.runId": "c3"}),
    }
    expected = {"step": [10], "time": [T], "worker": [0], "value": [0.5]}
    assert plain(td.values("mnist/owl/val/loss")) == expected
    assert td.import_file(folder / "mlruns/7/b2", run="r") == {"r/acc": 1}

    clear(td)
    with pytest.raises(tensord.InvalidError, match="c3/metrics/acc: line 1: expected milli"):
        load({"mlruns/7/c3/metrics/acc": "oops\n"})
    assert (td.list(), td.runs()) == ([], [])


def test_dvclive_folder_and_its_archive(td, load, folder):
    files = {
        "dvclive/plots/metrics/train/loss.tsv": "step\tloss\n0\t0.5\n",
        "dvclive/plots/metrics/loss.tsv.gz": "step\tloss\n0\t0.75\n",
        "dvclive/params.yaml": "lr: 0.1\n",
        "dvclive/metrics.json": '{"loss": 0.75}',
    }
    assert load(files) == "dvclive: skipped files: 'metrics.json'"
    expected = {"dvclive/train/loss": [0.5], "dvclive/loss": [0.75]}
    assert (curves(td), td.run("dvclive").attrs) == (expected, {"lr": 0.1})
    clear(td)
    with tarfile.open(folder / "logs.tar.gz", "w:gz") as archive:
        archive.add(folder / "dvclive", "../dvclive")
    with pytest.warns(RuntimeWarning, match="skipped files"):
        td.import_file(folder / "logs.tar.gz")
    assert curves(td) == expected


def test_ray_experiment_folder(td, load, folder):
    row = json.dumps({**RAY, "config": RAY_CONFIG}) + "\n"
    files = {"tune/a/result.json": row * 2, "tune/a/progress.csv": "loss\n0.5\n0.5\n"}
    (folder / "tune").mkdir()
    (folder / "tune/b").symlink_to(folder / "_elsewhere")
    load({**files, "_elsewhere/result.json": row, "tune/failed/result.json": ""})
    assert (curves(td)["tune/a/loss"], curves(td)["tune/b/loss"]) == ([0.5, 0.5], [0.5])
    assert [run["attrs"] for run in td.runs()] == [RAY_CONFIG] * 2
