"""Parquet and safetensors, as other tools write and rewrite them."""

import datetime
from decimal import Decimal

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors
import safetensors.numpy

import tensord

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
POINT = pa.struct([("x", pa.int8()), ("tags", pa.list_(pa.string()))])
CUBES = np.arange(48).reshape(2, 2, 3, 4)


def tensors(rows, shape, permutation=None):
    kind = pa.fixed_shape_tensor(pa.int64(), shape, permutation=permutation)
    return pa.ExtensionArray.from_storage(kind, pa.array(rows, kind.storage_type))


def decimals(precision, scale, *texts):
    return pa.array([text and Decimal(text) for text in texts], pa.decimal128(precision, scale))


COLUMNS = {
    "structs": (
        pa.array([[{"x": 1, "tags": ["a"]}, {"x": 2, "tags": []}], None], pa.list_(POINT)),
        {"x": [[1, 2], []], "tags": [[["a"], []], []]},
    ),
    "map": (
        pa.array([{"a": 1, "b": 2}, {}], pa.map_(pa.string(), pa.int32())),
        {"key": [["a", "b"], []], "value": [[1, 2], []]},
    ),
    "time32": (pa.array([datetime.time(0, 1, 2), None], pa.time32("ms")), [62, "NaN"]),
    "time64": (pa.array([[datetime.time(1, 0, 0, 500_000)]] * 2), [[3600.5]] * 2),
    "string view": (pa.array(["a" * 20, None], pa.string_view()), ["a" * 20, ""]),
    "binary view": (pa.array([b"\xff", b""], pa.binary_view()), [b"\xff", b""]),
    "list view": (pa.array([[1], [2, 3]], pa.list_view(pa.int8())), [[1], [2, 3]]),
    "tensor": (tensors(CUBES.reshape(2, -1).tolist(), [2, 3, 4]), CUBES.tolist()),
    "permuted tensor": (
        tensors(CUBES.reshape(2, -1).tolist(), [2, 3, 4], [2, 0, 1]),
        CUBES.transpose(0, 3, 1, 2).tolist(),
    ),
    "short decimals": (decimals(38, 18, "0.3", "1234.56", None), [0.3, 1234.56, "NaN"]),
    "whole decimals": (decimals(20, 0, "1", "9007199254740993"), [1, 2**53 + 1]),
}


@pytest.mark.parametrize(("column", "expected"), COLUMNS.values(), ids=COLUMNS)
def test_each_type_of_column(td, folder, plain, column, expected):
    pq.write_table(pa.table({"c": column}), folder / "t.parquet", row_group_size=1)
    td.import_file(folder / "t.parquet")
    assert plain(td.values("t")) == {"c": expected}


def test_decimals_that_no_number_keeps_are_text(td, folder, plain):
    texts = ["0.50", "12345678901234567890.01"]
    pq.write_table(pa.table({"c": decimals(30, 2, *texts)}), folder / "t.parquet", row_group_size=1)
    with pytest.warns(RuntimeWarning, match="'c' is text"):
        td.import_file(folder / "t.parquet")
    assert plain(td.values("t")) == {"c": texts}


@pytest.mark.parametrize(
    ("index", "stored", "expected"),
    [
        (pd.RangeIndex(2), None, {}),
        (pd.RangeIndex(2), True, {}),
        (pd.RangeIndex(2, name="step"), None, {"step": [0, 1]}),
        (pd.RangeIndex(10, 30, 10), None, {"index": [10, 20]}),
        (pd.Index(["a", "b"]), None, {"index": ["a", "b"]}),
        (pd.to_datetime([1, 2], unit="s"), None, {"index": [1, 2]}),
        (pd.MultiIndex.from_arrays([[0, 1], [7, 8]]), None, {"level_0": [0, 1], "level_1": [7, 8]}),
    ],
)
def test_a_pandas_index_is_a_column(td, folder, plain, index, stored, expected):
    pd.DataFrame({"x": [3, 4]}, index).to_parquet(folder / "t.parquet", index=stored)
    td.import_file(folder / "t.parquet")
    assert plain(td.values("t")) == {"x": [3, 4], **expected}


def test_a_partitioned_folder_is_one_table(td, folder, plain):
    rows = {"x": [1, 2, 3], "lr": [0.1, 0.1, 0.5], "id": ["007", "010", "a/b"], "n": [2, 10, None]}
    pq.write_to_dataset(pa.table(rows), folder / "parts", ["lr", "id", "n"])
    (folder / "parts" / "_SUCCESS").touch()
    td.import_file(folder / "parts")
    assert plain(td.values("parts")) == {**rows, "n": [2, 10, "NaN"]}


def test_parts_are_in_order_and_may_differ(td, folder, plain):
    (parts := folder / "parts").mkdir()
    pq.write_table(pa.table({"x": [1]}), parts / "part-2.parquet")
    pq.write_table(pa.table({"x": [2.5], "y": ["new"]}), parts / "part-10.parquet")
    td.import_file(parts)
    assert plain(td.values("parts")) == {"x": [1, 2.5], "y": ["", "new"]}
    (parts / "other").mkdir()
    pq.write_table(pa.table({"x": [1]}), parts / "other" / "part-1.parquet")
    with pytest.raises(tensord.InvalidError, match="COLUMN=VALUE"):
        td.import_file(parts, "again")


def test_a_regrouped_export_has_all_its_rows(td, folder):
    td.extend("b", rows := np.arange(2000, dtype="int16").reshape(-1, 2), attrs={"unit": "m"})
    td.export("b", path := folder / "b.parquet")
    pq.write_table(pq.read_table(path), path, row_group_size=100)
    td.import_file(path, "back")
    assert np.array_equal(td.values("back"), rows)
    assert td["back"].attrs == {"unit": "m"}


@pytest.mark.parametrize("partitions", [[], ["run"], ["run", "key"]])
def test_metrics_follow_their_rows_through_a_rewrite(td, folder, plain, partitions):
    for run in "abc":
        td.set_run(run, {"name": run})
        for step in range(8):
            td.log(run, {"loss": step + ord(run), "note": f"{run}{step}"}, step=step)
    td.export("*", folder / "all.parquet")
    table = pq.read_table(folder / "all.parquet")
    table = table.filter(pa.compute.field("run") != "b").sort_by("step")
    pq.write_to_dataset(table, folder / "new", partitions, row_group_size=5)
    made = td.import_file(folder / "new", run="back")
    assert sorted(made) == ["back/a/loss", "back/a/note", "back/c/loss", "back/c/note"]
    for name in made:
        assert plain(td.values(name)) == plain(td.values(name.removeprefix("back/")))
    assert td.run("back/c").attrs == {"name": "c"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda t: t.append_column("y", [[7, 8]]), {"x": [1, 2], "y": [7, 8]}),
        (lambda t: t.set_column(0, "x", [[0.5, 1.5]]), {"x": [0.5, 1.5]}),
        (lambda t: pa.concat_tables([t, t]), {"x": [1, 2, 1, 2]}),
    ],
)
def test_an_export_that_was_changed_is_a_plain_table(td, folder, plain, change, expected):
    td.extend("b", {"x": [1, 2]})
    td.set_max_rows("b", 2)
    td.export("b", path := folder / "t.parquet")
    metadata = pq.read_metadata(path).metadata
    pq.write_table(change(pq.read_table(path)).replace_schema_metadata(metadata), path)
    with pytest.warns(RuntimeWarning, match="changed since its export"):
        td.import_file(path)
    assert plain(td.values("t")) == expected


@pytest.mark.parametrize(
    "changed", [np.arange(9), np.arange(2), np.arange(4) / 3, np.arange(8).reshape(4, 2)], ids=str
)
def test_safetensors_that_were_changed_are_plain_arrays(td, folder, plain, changed):
    td.extend("x", np.arange(4))
    td.extend("words", ["a", "bc"])
    td.export("*", path := folder / "f.safetensors")
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    arrays = {**safetensors.numpy.load_file(path), "x": changed, "more": np.ones(1)}
    safetensors.numpy.save_file(arrays, path, metadata)
    with pytest.warns(RuntimeWarning, match="'x' has changed"):
        made = td.import_file(path, "new")
    expected = {"new/words": ["a", "bc"], "new/x": changed.tolist(), "new/more": [1]}
    assert {name: plain(td.values(name)) for name in made} == expected


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_float8_widens(td, folder, dtype):
    every = np.arange(256, dtype=np.uint8).view(dtype).reshape(-1, 4)
    safetensors.numpy.save_file({"w": every}, folder / "f.safetensors")
    td.import_file(folder / "f.safetensors")
    np.testing.assert_array_equal(td.values("f/w"), every.astype(np.float32), strict=True)
