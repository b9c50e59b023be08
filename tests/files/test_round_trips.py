import contextlib
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tensord

EXACT = ["npz", "safetensors", "parquet"]
TEXTS = ["plain", "", "=1+1", "-2", "007", " pad ", "'@x", "'q", 'a,"b";\r\nc', "损失", "NA", "nan"]
GRID = np.arange(24).reshape(4, 2, 3)

# The spec, the rows, and the formats beyond EXACT that hold them.
BUFFERS = {
    "floats": (("float32", []), [0.1, np.nan, -np.inf, 1e-30], "npy csv tsv jsonl"),
    "grid": (("int16", [2, 3]), GRID, "npy csv jsonl"),
    "halves": (("float16", [2, 3]), GRID / 7, "npy csv jsonl"),
    "huge": (("uint64", []), np.array([0, 2**64 - 1], np.uint64), "npy csv jsonl"),
    "flags": (("bool", [2]), [[True, False], [False, False]], "npy csv jsonl"),
    "brain": (("bfloat16", [2]), [[1.5, -2], [0.15625, 3]], "csv jsonl"),
    "complex": (("complex128", [2]), np.array([[1 + 2j, 3j]]), "npy"),
    "text": (("string", []), TEXTS, "npy csv jsonl"),
    "bytes": (("bytes", []), [b"\xff\x00", b""], ""),
    "hollow": (("float32", [0, 2]), np.zeros((3, 0, 2)), "npy jsonl"),
    "ragged": (("int32", [None]), [[1, 2], [], [3]], "jsonl"),
    "deep": (("int8", [2, None, 2]), [[[[1, 2]], []], [[], [[3, 4], [5, 6]]]], "jsonl"),
    "words": (("string", [None]), [["a", "b"], [], ["é"]], "jsonl"),
    "record": (
        {"obs": ("float32", [2]), "=名": ("string", []), "n": ("int64", [])},
        {"obs": [[1.5, 2], [3, 4]], "=名": ["a", "12"], "n": [1, 2]},
        "npy csv jsonl",
    ),
    "named": (
        {"tokens": ("int32", ["T"]), "inner": {"v": ("float16", ["T", 2])}},
        {"tokens": [[1], [2, 3]], "inner": {"v": [[[1, 2]], [[3, 4], [5, 6]]]}},
        "jsonl",
    ),
    "tuple": ([("int8", []), ("float64", [2])], ([1, 2], [[1, 2], [3, 4.5]]), "csv jsonl"),
}


@pytest.mark.parametrize("kind", BUFFERS)
def test_buffer_comes_back_the_same_or_is_refused(td, folder, plain, kind):
    spec, rows, others = BUFFERS[kind]
    td.buffer("b", spec, attrs={"unit": "m", "raw": b"\xff"}).extend(rows)
    for suffix in [*EXACT, "npy", "csv", "jsonl", *(["tsv"] if "tsv" in others else [])]:
        path = folder / f"out.{suffix}"
        if suffix not in [*EXACT, *others.split()]:
            with pytest.raises(tensord.DTypeError, match="cannot hold"):
                td.export("b", path)
            assert not path.exists()
            continue
        assert td.export("b", path) == {"b": len(td["b"])}
        assert td.import_file(path, "back") == {"back": len(td["b"])}
        assert plain(td.values("back")) == plain(td.values("b")), suffix
        if suffix in [*EXACT, "npy"]:
            assert td.info("back")["spec"] == td.info("b")["spec"], suffix
        if suffix in EXACT:
            assert td.info("back")["attrs"] == td.info("b")["attrs"]
        td.delete("back")


@pytest.mark.parametrize("suffix", [*EXACT, "npy"])
def test_empty_buffer_keeps_its_spec(td, folder, suffix):
    td.buffer("b", shape=(3,), dtype="uint8")
    td.export("b", folder / f"e.{suffix}")
    assert td.import_file(folder / f"e.{suffix}", "back") == {"back": 0}
    assert td.info("back")["spec"] == {"dtype": "uint8", "shape": [3]}


@pytest.mark.parametrize("suffix", [*EXACT, "jsonl"])
def test_rows_cross_pages(td, folder, suffix):
    random = np.random.default_rng(1)
    lengths = random.integers(0, 2000, 200 if suffix == "jsonl" else 3000)
    rows = tensord.Ragged(random.random(lengths.sum()), [np.cumsum([0, *lengths])])
    td.extend("b", rows)
    td.export("b", folder / f"big.{suffix}")
    td.import_file(folder / f"big.{suffix}", "back")
    assert np.array_equal(td.values("back").flat_values, rows.flat_values)
    assert np.array_equal(td.values("back").nested_row_splits, rows.nested_row_splits)


def log_run(td, name, rich):
    td.set_run(name, {"lr": 0.1})
    for step, loss in enumerate([0.1, np.nan, 1e300, 2.0]):
        td.log(name, {"loss": loss, "../up": 1, "note": TEXTS[step]}, step=step, worker=step % 2)
    if rich:
        with contextlib.chdir(Path(td.address).parent):
            writer = tensord.SummaryWriter(name, client=td)
        writer.add_histogram("weights", np.arange(50.0), 3)
        writer.add_image("picture", np.ones((3, 4, 5)), 3)


@pytest.mark.parametrize("suffix", [*EXACT, "tfevents", "csv", "jsonl"])
def test_run_comes_back_the_same(td, folder, plain, suffix):
    log_run(td, "r", rich := suffix not in ("csv", "jsonl"))
    written = td.export("r", folder / f"r.{suffix}")
    td.import_file(folder / f"r.{suffix}", run="copy")
    assert len(written) == len(td.list("copy/*")) == (5 if rich else 3)
    for name in written:
        copy = td.info("copy" + name[1:])
        assert plain(td.values(copy["name"])) == plain(td.values(name))
        assert copy["spec"] == td.info(name)["spec"]
        assert copy["attrs"] == {**td.info(name)["attrs"], "run": "copy"}
    assert td.run("copy").attrs == ({"lr": 0.1} if rich else {})


@pytest.mark.parametrize("target", ["all.npz", "all.parquet", "all.csv", "logs/"])
def test_runs_keep_names_that_never_become_paths(td, folder, target):
    names = ["../../escape", "/abs", "a", "a/b"]
    for name in names:
        log_run(td, name, rich=False)
    (out := folder / "x" / "y").mkdir(parents=True)
    written = td.export("*", f"{out}/{target}")
    assert [path.name for path in (folder / "x").iterdir()] == ["y"]
    assert [path.name for path in out.iterdir()] == [target.rstrip("/")]
    if target == "all.npz":
        members = zipfile.ZipFile(out / target).namelist()
        assert not any(part in ("", "..") for name in members for part in name.split("/"))
    for name in names:
        td.delete_run(name)
    assert td.import_file(out / target) == written
    assert [run["name"] for run in td.runs()] == names


def test_exports_open_in_their_own_libraries(td, folder):
    td.extend("a/x", GRID)
    td.extend("a/h", GRID.astype(ml_dtypes.bfloat16))
    td.extend("t", {"n": [1, -2], "s": ["=cmd()", "ok"]})
    td.accumulate("sum", GRID)
    for name in ("x.npy", "x.parquet"):
        td.export("a/x", folder / name)
    for name in ("a.npz", "a.safetensors"):
        td.export("a/*", folder / name)
    for name in ("t.csv", "t.jsonl", "t.parquet"):
        td.export("t", folder / name)
    td.export("sum", folder / "sum.npy")
    assert np.array_equal(np.load(folder / "x.npy"), GRID)
    assert np.array_equal(np.load(folder / "sum.npy"), GRID)
    assert pq.read_table(folder / "x.parquet")["value"].to_pylist() == GRID.tolist()
    with np.load(folder / "a.npz") as arrays:
        assert {k: v.tolist() for k, v in arrays.items()} == dict.fromkeys(
            ["a/h", "a/x"], GRID.tolist()
        )
    tensors = safetensors.numpy.load_file(folder / "a.safetensors")
    assert tensors["a/h"].dtype == ml_dtypes.bfloat16
    assert np.array_equal(tensors["a/x"], GRID)
    table = {"n": [1, -2], "s": ["=cmd()", "ok"]}
    assert pd.read_parquet(folder / "t.parquet").to_dict("list") == table
    assert pd.read_json(folder / "t.jsonl", lines=True).to_dict("list") == table
    assert pd.read_csv(folder / "t.csv").to_dict("list") == {**table, "s": ["'=cmd()", "ok"]}


def test_tensorboard_reads_an_export(td, folder):
    log_run(td, "r", rich=True)
    td.export("r/*", f"{folder}/logs/")
    events = EventAccumulator(str(folder / "logs")).Reload()
    assert [(e.step, e.value) for e in events.Scalars("loss")][2:] == [(2, np.inf), (3, 2.0)]
    assert (events.Images("picture")[0].width, events.Images("picture")[0].height) == (5, 4)
    assert events.Tensors("note")[0].tensor_proto.string_val == [b"plain"]
    assert events.SummaryMetadata("weights").plugin_data.plugin_name == "histograms"


def test_a_long_manifest_fits_in_npz(td, folder):
    for name in "ab":
        td.extend(name, [1], attrs={"long": "x" * 40_000})
    td.export("*", folder / "f.npz")
    assert td.import_file(folder / "f.npz", "c") == {"c/a": 1, "c/b": 1}
    assert td.info("c/b")["attrs"] == td.info("b")["attrs"]
