"""Runs as a table of Arrow's, though an attr may have another type in each."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

_Map = dict[str, Any]
_OWN_TYPES = {"name": pa.string(), "created": pa.float64(), "updated": pa.float64()}
_ALIKE: list[set[type]] = [{bool}, {int, float}, {str}, {bytes}]


def table(runs: list[_Map], own: tuple[str, ...], attrs: _Map, metrics: _Map, value: str) -> Any:
    columns = {key: pa.array([run[key] for run in runs], _OWN_TYPES[key]) for key in own}
    columns |= {key: _column(cells) for key, cells in (attrs if runs else {"status": []}).items()}
    kind = pa.float64() if value.endswith("mean") else pa.int64()
    return pa.table(columns | {key: pa.array(cells, kind) for key, cells in metrics.items()})


def _is_uniform(cells: list[Any]) -> bool:
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {list}:
        return _is_uniform([item for cell in cells for item in cell or ()])
    return any(kinds <= alike for alike in _ALIKE)


def _column(cells: list[Any]) -> Any:
    """Where no one type holds them all exactly they are text: in JSON, unless they were text."""
    if _is_uniform(cells) and any(cell is not None for cell in cells):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    return pa.array([_as_text(cell) for cell in cells], pa.string())


def _as_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    try:
        return json.dumps(cell, ensure_ascii=False)
    except TypeError:  # It has bytes.
        return repr(cell)
