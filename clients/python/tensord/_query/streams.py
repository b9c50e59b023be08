"""Buffers and metrics as streams of Arrow's batches."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from tensord import _older
from tensord._client import Client
from tensord._errors import NotFoundError
from tensord._files import arrow, columns
from tensord._files.table import VALUE
from tensord._frames import ROW_DTYPES
from tensord._pages import HeldRows, named_columns

# Each mapping has a price, and one of a local daemon's memory takes no more of the machine's.
_MAPPED_PAGE_BYTES = 256 << 20
_MOST_MAPPED_COLUMNS = 16  # as a response has few descriptors
# An engine gives each batch to one thread.
_BATCH_ROWS = 1 << 20

METRICS = pa.schema({"run": "string", "key": "string", **ROW_DTYPES, "text": "string"})


def schema_of(spec: columns.Spec) -> Any:
    specs = columns.named_specs(columns.settled(spec))
    return pa.schema({name: arrow.type_of(each) for name, each in specs.items()})


def _page_bytes(client: Client, name: str, spec: columns.Spec) -> int:
    if columns.has_text(spec := columns.settled(spec)):
        return columns.TEXT_PAGE_BYTES
    leaves = [leaf for _, leaf in columns.leaves(spec)]
    is_local = not client.address.startswith(("tcp://", "tls://"))
    if is_local and len(leaves) <= _MOST_MAPPED_COLUMNS and all(map(arrow.is_shared, leaves)):
        with suppress(NotFoundError):
            if (info := client.info(name)).get("memory", 0) >= info["bytes"]:
                return _MAPPED_PAGE_BYTES
    return columns.PAGE_BYTES


def read_buffer(client: Client, name: str) -> Any:
    """A reader of the rows held now. Their view ends with it, whether or not it is read."""

    def schema_then_batches() -> Iterator[Any]:
        with closing(HeldRows(client, name)) as held:
            yield (schema := schema_of(held.info["spec"]))
            size, budget = held.info["size"], _page_bytes(client, name, held.info["spec"])
            limit = columns.rows_per_page(held.info["bytes"], size, budget)
            for page in held.pages(size, limit, {}, shrink=True):
                arrays = list(map(arrow.to_arrow, named_columns(page).values(), schema.types))
                batch = pa.RecordBatch.from_arrays(arrays, schema=schema)
                for start in range(0, len(batch), _BATCH_ROWS):
                    yield batch.slice(start, _BATCH_ROWS)

    stream = schema_then_batches()
    return pa.RecordBatchReader.from_batches(next(stream), stream)


def read_metrics(client: Client) -> Any:
    """A reader of every single number and text that was logged, a metric at a time."""

    def batches() -> Iterator[Any]:
        for info in client.list():
            if info["kind"] == "metric" and info["size"] and _holder(info["spec"]):
                with suppress(NotFoundError):  # It was deleted since it was listed.
                    yield from _metric_batches(client, info)

    return pa.RecordBatchReader.from_batches(METRICS, batches())


def _holder(spec: columns.Spec) -> str | None:
    """The column for a metric's values, if there is one."""
    value = spec["record"][VALUE]
    dtype, shape = value.get("dtype", "bytes"), value.get("shape", [])
    if dtype.startswith(("bytes", "complex")) or any(size != 1 for size in shape):
        return None
    return "text" if dtype == "string" else VALUE


def _metric_batches(client: Client, info: dict[str, Any]) -> Iterator[Any]:
    run, key = (pa.scalar(each, pa.string()) for each in _older.run_and_key(client, info))
    with closing(HeldRows(client, info["name"], info)) as held:
        if not (holder := _holder(held.info["spec"])):
            return
        # Each row gets a copy of the names.
        width = len(info["name"]) + math.ceil(held.info["bytes"] / max(held.info["size"], 1))
        for page in held.pages(held.info["size"], columns.rows_per_page(width, 1), {}, shrink=True):
            values = page.pop(VALUE).reshape(-1)
            page[holder] = values.astype(np.float64, copy=False) if holder == VALUE else values
            arrays = [pa.repeat(run, len(values)), pa.repeat(key, len(values))]
            arrays += arrow.to_arrays(page, list(METRICS)[len(arrays) :])
            yield pa.RecordBatch.from_arrays(arrays, schema=METRICS)
