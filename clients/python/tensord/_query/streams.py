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
from tensord._frames import ROW_DTYPES, named_columns
from tensord._pages import HeldRows

# A local daemon's numbers are mapped, and each mapping has a price, so their pages are large.
_MAPPED_PAGE_BYTES = 32 << 20
# An engine gives each batch to one thread.
_BATCH_ROWS = 1 << 18

METRICS = pa.schema({"run": "string", "key": "string", **ROW_DTYPES, "text": "string"})


def _columns_of(spec: columns.Spec) -> dict[str, columns.Spec]:
    spec = columns.settled(spec)
    return columns.members(spec) or {VALUE: spec}


def schema_of(spec: columns.Spec) -> Any:
    return pa.schema({name: arrow.type_of(each) for name, each in _columns_of(spec).items()})


def _pages(held: HeldRows, client: Client) -> Iterator[Any]:
    size, leaves = held.info["size"], columns.leaves(held.info["spec"])
    if any(leaf.get("dtype") in columns.TEXT for _, leaf in leaves):
        budget = columns.TEXT_PAGE_BYTES
    else:
        budget = columns.PAGE_BYTES if client.address.startswith("tcp://") else _MAPPED_PAGE_BYTES
    return held.pages(size, columns.rows_per_page(held.info["bytes"], size, budget), {})


def read_buffer(client: Client, name: str) -> Any:
    """A reader of the rows held now. Their view ends with it, whether or not it is read."""

    def schema_then_batches() -> Iterator[Any]:
        with closing(HeldRows(client, name)) as held:
            yield (schema := schema_of(held.info["spec"]))
            for page in _pages(held, client):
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
        for page in held.pages(held.info["size"], columns.rows_per_page(width, 1), {}):
            values = page.pop(VALUE).reshape(-1)
            page[holder] = values.astype(np.float64, copy=False) if holder == VALUE else values
            arrays = [pa.repeat(run, len(values)), pa.repeat(key, len(values))]
            arrays += [
                arrow.to_arrow(page[field.name], field.type)
                if field.name in page
                else pa.nulls(len(values), field.type)
                for field in list(METRICS)[len(arrays) :]
            ]
            yield pa.RecordBatch.from_arrays(arrays, schema=METRICS)
