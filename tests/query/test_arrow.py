"""A buffer's Arrow stream, held to pyarrow, DuckDB and Polars."""

import gc
import subprocess
import sys

import duckdb
import ml_dtypes
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import tensord
from tensord._query import streams

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = {name: pa.type_for_alias(name) for name in ["bool", *INTEGERS, "float32", "float64"]} | {
    "float16": pa.float32(),
    "bfloat16": pa.float32(),
    "complex64": pa.list_(pa.float32(), 2),
    "complex128": pa.list_(pa.float64(), 2),
    "string": pa.string(),
    "bytes": pa.binary(),
}
SHAPES = [[], [1], [3], [2, 3], [0], [2, 0], [None], [None, 2], [2, None], [None, None]]


def element(rng, dtype):
    if dtype in ("string", "bytes"):
        text = "".join(rng.choice(["a", "é", "\n", "語", "'"], rng.integers(4)))
        return text if dtype == "string" else text.encode() + b"\xff\0"
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return [limits.min, limits.max, int(rng.integers(100))][rng.integers(3)]
    number = int(rng.integers(-64, 64)) / 4
    return number > 0 if dtype == "bool" else complex(number, 1) if "complex" in dtype else number


def nested(rng, dtype, shape):
    if not shape:
        return element(rng, dtype)
    size = rng.integers(4) if shape[0] is None else shape[0]
    return [nested(rng, dtype, shape[1:]) for _ in range(size)]


def as_sent(rows, dtype, shape):
    rank = max((at + 1 for at, size in enumerate(shape) if size is None), default=0)
    splits = []
    for _ in range(rank):
        splits.append(np.cumsum([0, *map(len, rows)]))
        rows = [each for row in rows for each in row]
    kind = {"string": object, "bytes": object, "bfloat16": ml_dtypes.bfloat16}.get(dtype, dtype)
    flat = np.array(rows, kind).reshape(len(rows), *shape[rank:])
    flat = flat.astype("S1") if dtype == "bytes" and not flat.size else flat
    return tensord.Ragged(flat, splits) if rank else flat


def plain(value):
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def check_readers(buffer, expected):
    table = pa.table(buffer)
    table.validate(full=True)
    assert table.schema == pa.schema(buffer)
    assert table.to_pydict() == expected
    assert pl.DataFrame(buffer).to_dict(as_series=False) == expected
    found = duckdb.sql("from buffer")
    assert found.columns == list(expected)
    assert plain(found.fetchall()) == plain(list(zip(*expected.values(), strict=True)))
    return table


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_ROWS", 3)
    monkeypatch.setattr(streams, "_MAPPED_PAGE_BYTES", 1024)
    monkeypatch.setattr(streams.columns, "PAGE_BYTES", 1024)


def test_every_dtype_in_every_shape(td, small_batches):
    for seed, (dtype, leaf) in enumerate(TYPES.items()):
        rng = np.random.default_rng(seed)
        shapes = {f"c{index}": shape for index, shape in enumerate(SHAPES)}
        buffer = td.buffer(dtype, {name: (dtype, shape) for name, shape in shapes.items()})
        rows = {name: nested(rng, dtype, [8, *shape]) for name, shape in shapes.items()}
        buffer.extend({name: as_sent(rows[name], dtype, shapes[name]) for name in rows})
        table = check_readers(buffer, plain(rows))
        for shape, found in zip(SHAPES, table.schema.types, strict=True):
            kind = leaf
            for size in reversed(shape):
                kind = pa.list_(kind, size) if size else pa.large_list(kind)
            assert found == kind, (dtype, shape)


def test_nesting_and_plain_arrays(td, small_batches):
    rows = [{"obs": {"at": [i, 0], "tag": f"t{i}"}, "pair": (i, 0.5)} for i in range(5)]
    td.extend("nested", rows)
    pairs = [{"0": i, "1": 0.5} for i in range(5)]
    check_readers(td["nested"], {"obs": [row["obs"] for row in rows], "pair": pairs})
    td.append("tuple", (1, "a"))
    check_readers(td["tuple"], {"0": [1], "1": ["a"]})
    grids = np.arange(24).reshape(4, 2, 3)
    fortran = td.buffer("fortran", shape=[2, 3], dtype="int64", layout=[0, 1])
    fortran.extend(grids)
    check_readers(fortran, {"value": grids.tolist()})
    td.append("long", np.ones(100_001, "int8"))
    check_readers(td["long"], {"value": [[1] * 100_001]})


def test_buffers_with_no_rows(td):
    check_readers(td.buffer("open"), {"value": []})
    check_readers(td.buffer("some", {"a": "string", "b": ("int8", [None])}), {"a": [], "b": []})
    td.delete("open")
    with pytest.raises(tensord.NotFoundError):
        pa.table(tensord.Buffer(td, "open"))


def test_a_stream_is_the_rows_held_when_it_opened(td, small_batches):
    window = td.buffer("window", max_rows=1000)
    window.extend(np.arange(1000))
    reader = pa.RecordBatchReader.from_stream(window)
    window.extend(np.zeros(700, int))
    first = reader.read_next_batch()
    window.delete()
    assert first["value"].to_pylist() + reader.read_all()["value"].to_pylist() == [*range(1000)]


def test_a_view_ends_with_its_stream_however_little_was_read(
    td, losses, small_batches, monkeypatch
):
    losses.extend({"id": range(50), "loss": np.ones(50), "note": ["x"] * 50})
    pins, pin = [], td.pin
    monkeypatch.setattr(td, "pin", lambda name: pins.append(pin(name)) or pins[-1])
    losses.__arrow_c_stream__()
    pa.RecordBatchReader.from_stream(losses).read_next_batch()
    pa.table(losses)
    gc.collect()
    assert [td.unpin(each["view"]) for each in pins] == [False] * 3


def test_columns_are_not_copied(td, monkeypatch):
    count = 100_000
    tokens = tensord.Ragged(np.arange(2 * count, dtype="int32"), [np.arange(count + 1) * 2])
    td.extend("b", {"x": np.ones(count), "v": np.ones((count, 3), "complex64"), "t": tokens})
    pages, values = [], td.values
    monkeypatch.setattr(td, "values", lambda *a, **k: pages.append(values(*a, **k)) or pages[-1])
    (batch,) = pa.table(td["b"]).to_batches()
    (page,) = pages
    found = [batch[name].buffers()[-1].address for name in "xvt"]
    assert found == [each.ctypes.data for each in (page["x"], page["v"], page["t"].flat_values)]


SCAN = """
import sys, duckdb, tensord
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) << 10
tensord._pages.PAGE_BYTES = 2 << 20
duckdb.execute("set threads = 2; set enable_progress_bar = false")
td = tensord.connect(sys.argv[1])
for rows in td["few"], td["many"]:
    print(duckdb.sql("select sum(value) from rows").fetchall()[0][0], peak())
"""


@pytest.mark.unsanitized
def test_a_buffer_larger_than_the_daemons_memory_is_read_in_little(start_daemon):
    daemon = start_daemon("--max-memory", "48M", persist=True)
    with tensord.connect(daemon.address) as td:
        td.extend("few", np.ones(1 << 19, int))
        for _ in range(32):
            td.extend("many", np.ones(1 << 19, int))
    printed = subprocess.check_output([sys.executable, "-c", SCAN, daemon.address])
    _, before, total, after = map(int, printed.split())
    assert total == 32 << 19
    assert after - before < 48 << 20


def test_pages_shrink_to_fit_a_message(start_daemon):
    with tensord.connect(start_daemon("--max-message", "64K").address) as td:
        for _ in range(8):
            td.extend("b", ["x" * 100] * 300)
        assert pa.table(td["b"]).to_pydict() == {"value": ["x" * 100] * 2400}


def test_runs(td, sweep):
    td.set_run("a", {"name": "first", "mixed": "x", "loss": True, "seed": 2**64 - 1})
    td.set_run("b", {"mixed": [1, {"k": None}], "seed": 1})
    runs = td.runs()
    expected = {
        "name": ["a", "b"],
        "status": ["finished", "finished"],
        "lr": [0.1, 1],
        "net/widths": [[8, 4], [8, 4]],
        "name (attr)": ["first", None],
        "mixed": ["x", '[1, {"k": null}]'],
        "seed": [str(2**64 - 1), "1"],
        "loss": [True, None],
        "loss (metric)": [0.1, 1],
        "one": [None, 7],
    }
    table = runs.to_arrow()
    assert pa.RecordBatchReader.from_stream(runs).read_all() == table
    assert table["created"].to_pylist() == [run["created"] for run in runs]
    for read in table, pl.DataFrame(table).to_arrow(), pa.table(duckdb.sql('from "table"')):
        assert read.select(list(expected)).to_pydict() == expected
    assert runs.to_arrow("max_step")["loss (metric)"].to_pylist() == [0, 0]
    assert td.runs(columns="lr").to_arrow().to_pydict() == {"name": ["a", "b"], "lr": [0.1, 1]}
    assert td.runs("none").to_arrow().column_names == ["name", "created", "updated", "status"]
