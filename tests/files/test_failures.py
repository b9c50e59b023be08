import json
import os
import pickle
import pty
import random
import subprocess
import sys
import termios
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import tensord


def test_import_never_touches_what_existed(td, folder):
    np.savez(folder / "f.npz", a=[1], b=[2])
    td.extend("f/b", [7])
    with pytest.raises(tensord.ExistsError, match="f/b"):
        td.import_file(folder / "f.npz")
    assert (list(td), td.values("f/b").tolist()) == (["f/b"], [7])

    (folder / "m.csv").write_text("step,new,old\n1,2,3\n")
    td.log("r", {"old": 9})
    td.set_run("r", {"lr": 1})
    with pytest.raises(tensord.ExistsError, match="r/old"):
        td.import_file(folder / "m.csv", run="r")
    assert td.run("r").attrs == {"lr": 1}
    assert {key: m["last"] for key, m in td.run("r").info["metrics"].items()} == {"old": 9}


def test_import_past_the_memory_limit_leaves_nothing(start_daemon, folder):
    np.save(folder / "big.npy", np.zeros((64, 1 << 20), np.uint8))
    with tensord.connect(start_daemon("--max-memory", "40M").address) as td:
        with pytest.raises(tensord.LimitError):
            td.import_file(folder / "big.npy")
        assert td.list() == []


def test_failed_export_leaves_the_old_file(td, folder):
    (out := folder / "out").mkdir()
    (out / "t.npy").write_text("old")
    td.extend("t", ["fine", "ends in\0"])
    with pytest.raises(tensord.DTypeError, match="zero byte"):
        td.export("t", out / "t.npy")
    with pytest.raises(tensord.ExistsError, match="not empty"):
        td.export("t", out)
    with pytest.raises(tensord.NotFoundError, match="no buffer matches"):
        td.export("nothing*", out / "t.npy")
    assert [(path.name, path.read_text()) for path in out.iterdir()] == [("t.npy", "old")]


def test_nothing_is_unpickled(td, folder):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(folder / "sprung"),)

    np.save(folder / "a.npy", np.array([Trap()]))
    np.savez(folder / "b.npz", fine=[1], trap=np.array([Trap()]))
    (folder / "c.npy").write_bytes(pickle.dumps(Trap()))
    for name in ("a.npy", "b.npz", "c.npy"):
        with pytest.raises(tensord.Error, match=r"never unpickled|magic"):
            td.import_file(folder / name)
    assert not (folder / "sprung").exists()
    assert td.list() == []


@pytest.mark.parametrize("suffix", ["npy", "npz", "safetensors", "parquet", "tfevents", "jsonl"])
def test_damage_is_an_error_that_leaves_nothing(td, folder, suffix):
    for step in range(20):
        td.log("r", {"loss": step / 3}, time=step)
    td.export("r", path := folder / f"f.{suffix}")
    whole, draw, refused = path.read_bytes(), random.Random(3), 0
    for _ in range(60):
        td.delete_matching("*")
        at = draw.randrange(len(whole))
        path.write_bytes(whole[:at] + draw.choice([b"", draw.randbytes(1) + whole[at + 1 :]]))
        try:
            td.import_file(path)
        except tensord.Error:
            refused += 1
            assert td.list() == []
    assert refused > 10


def test_unfinished_event_file_imports_and_a_damaged_one_does_not(td, folder):
    for step in range(10):
        td.log("r", {"loss": step})
    td.export("r", path := folder / "f.tfevents")
    whole = path.read_bytes()
    for cut in (1, 5, 20, 35):
        path.write_bytes(whole[:-cut])
        assert td.import_file(path, run=f"cut{cut}") == {f"cut{cut}/loss": 9}
    path.write_bytes(whole[:-100] + bytes([whole[-100] ^ 1]) + whole[-99:])
    with pytest.raises(tensord.InvalidError, match="checksum"):
        td.import_file(path, run="damaged")
    assert td.runs("damaged") == []


def test_other_programs_files(td, folder, plain):
    array = np.random.default_rng(0).random((700, 50, 40))
    np.savez_compressed(folder / "f.npz", f=np.asfortranarray(array), one=3, text=["a", "bc"])
    td.import_file(folder / "f.npz")
    assert np.array_equal(td.values("f/f"), array)
    assert (plain(td.values("f/one")), plain(td.values("f/text"))) == ([3], ["a", "bc"])

    frame = {
        "n": pd.array([1, None], "Int64"),
        "when": pd.to_datetime([1, 2], unit="s"),
        "kind": pd.Categorical(["a", "b"]),
        "pair": [[1, 2], [3, 4]],
    }
    pd.DataFrame(frame, index=[5, 9]).to_parquet(folder / "p.parquet")
    td.import_file(folder / "p.parquet")
    expected = {"n": [1, "NaN"], "when": [1, 2], "kind": ["a", "b"], "pair": [[1, 2], [3, 4]]}
    assert plain(td.values("p")) == {**expected, "index": [5, 9]}
    assert td.shape("p", field="pair") == [2, 2]


@pytest.mark.parametrize(
    ("file", "module", "package"),
    [("f.parquet", "pyarrow", "pyarrow"), ("f.tfevents", "google", "protobuf")],
)
def test_missing_library_names_the_extra(daemon, folder, file, module, package):
    (folder / file).touch()
    script = f"import sys, tensord; sys.modules['{module}'] = None; "
    script += "tensord.connect(sys.argv[1]).import_file(sys.argv[2])"
    command = [sys.executable, "-c", script, daemon.address, folder / file]
    assert f"{package}; in tensord's source directory, run: pip install '.[files]'" in (
        subprocess.run(command, capture_output=True, text=True).stderr
    )


def test_tensorctl(daemon, folder):
    def tensorctl(*words, stderr=subprocess.PIPE):
        command = ["tensorctl", "-a", daemon.address, *words]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=stderr, text=True)

    (folder / "log").write_text("n;loss\n4;1,500\n")
    flags = ["--format", "csv", "--decimal", ",", "--step-column", "N"]
    done = tensorctl("import", "log", "--run", "r", *flags)
    assert (done.returncode, done.stdout, done.stderr) == (0, "r/loss  1 row\n", "")

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    done = tensorctl("--json", "export", "r/*", "out.npy", stderr=terminal)
    os.close(terminal)
    with suppress(OSError), open(screen, "rb", buffering=0) as shown:
        bar = shown.read(4096)
    assert b"%|" in bar
    assert json.loads(done.stdout) == {"r/loss": 1}
    assert np.load(folder / "out.npy")[["step", "value"]].tolist() == [(4, 1.5)]

    done = tensorctl("import", "missing.npy", "m")
    assert (done.returncode, done.stderr) == (
        1,
        "tensorctl: missing.npy: No such file or directory\n",
    )
