"""Runs and their metrics as pandas DataFrames."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord import _older
from tensord._errors import InvalidError, NotFoundError
from tensord._extras import need
from tensord._pages import named_columns, split_rows
from tensord._showing import Listing

if TYPE_CHECKING:
    from tensord._methods import Methods

_Map = dict[str, Any]
_SUMMARIES = [f"{which}_{part}" for which in ("last", "min", "max") for part in ("mean", "step")]

ROW_DTYPES = {"step": "int64", "time": "float64", "worker": "int32", "value": "float64"}


def import_pandas() -> Any:
    return need("pandas", "pandas")


def as_column(values: Any) -> Any:
    """A vector, of objects unless each row is one element."""
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return values.astype(np.float32) if values.dtype.name == "bfloat16" else values
    return np.fromiter(split_rows(values), object)


def from_rows(rows: Any) -> Any:
    columns = {name: as_column(part) for name, part in named_columns(rows).items()}
    return import_pandas().DataFrame(columns, copy=False)


class Runs(Listing):
    """The result of `Client.runs`."""

    _noun = "run"

    def to_pandas(self, value: str = "last_mean") -> Any:
        """A row for each run, indexed by name, with its status, attrs and metrics.

        `value` is what is shown of a metric: the `last_mean`, `min_mean` or `max_mean` of a step,
        or that `last_step`, `min_step` or `max_step`.
        """
        attrs, metrics = _cells(self, value)
        pandas = import_pandas()
        columns = {key: _column(cells) for key, cells in attrs.items()}
        dtype = "float64" if value.endswith("mean") else "Int64"
        for key, cells in metrics.items():
            columns[key] = pandas.Series(np.array(cells, object)).astype(dtype).array
        index = pandas.Index([run["name"] for run in self], name="run")
        return pandas.DataFrame(columns, index=index)

    def to_arrow(self, value: str = "last_mean") -> Any:
        """A pyarrow Table of `name`, `created` and `updated`, and the columns of `to_pandas`."""
        own = ("name",) if self and "columns" in self[0] else ("name", "created", "updated")
        attrs, metrics = _cells(self, value, own)
        return need("tensord._query.runs", "arrow").table(self, own, attrs, metrics, value)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """That of `to_arrow()`."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _tabulate(self, entries: list[_Map]) -> _Map:
        attrs, metrics = _cells(entries, "last_mean", ("name",))
        # Where there are too many columns, the attrs that differ tell the most.
        same = {key: cells for key, cells in attrs.items() if len(set(map(repr, cells))) == 1}
        first = {key: cells for key, cells in attrs.items() if key == "status" or key not in same}
        return {"name": [run["name"] for run in entries], **first, **metrics, **same}


def _cells(runs: list[_Map], value: str, taken: tuple[str, ...] = ()) -> tuple[_Map, _Map]:
    """The columns of attrs and those of metrics, each a list, under labels that differ."""
    if value not in _SUMMARIES:
        raise InvalidError(f"value is one of {', '.join(_SUMMARIES)}, got {value!r}")
    used = set(taken)

    def columns(rows: list[_Map], keys: Iterable[str], kind: str) -> _Map:
        found = {}
        for key in keys:
            label = key
            while label in used:
                label += f" ({kind})"
            used.add(label)
            found[label] = [row.get(key) for row in rows]
        return found

    attrs = [run["columns"] if "columns" in run else _attrs(run) for run in runs]
    metrics = [
        {key: _older.with_means(each)[value] for key, each in run.get("metrics", {}).items()}
        for run in runs
    ]
    return (
        columns(attrs, dict.fromkeys(key for row in attrs for key in row), "attr"),
        columns(metrics, sorted({key for row in metrics for key in row}), "metric"),
    )


def flatten(attrs: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in attrs.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def _attrs(run: _Map) -> _Map:
    return {"status": run.get("status"), **dict(flatten(run["attrs"]))}


def _hashable(value: Any) -> Any:
    """So that a frame can be grouped by it."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _column(cells: list[Any]) -> Any:
    pandas = import_pandas()
    series = pandas.Series(np.fromiter(map(_hashable, cells), object, len(cells)))
    # Beside a gap, pandas would round integers to floats.
    if {type(cell) for cell in cells} == {int, type(None)}:
        return series.array if series.dropna().max() >= 2**63 else pandas.array(cells, "Int64")
    return series.infer_objects().array


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _read(client: "Methods", name: str, summary: _Map, wanted: bool) -> _Map | None:
    """The rows of a metric of numbers or text. Any other is an error if it is `wanted`."""
    if isinstance(summary["last"], float):
        rows = client.values(name)
        return {**rows, "value": rows["value"].astype("float64").reshape(-1)}
    spec = client.info(name)["spec"]["record"]["value"]
    if spec.get("dtype") == "string" and spec.get("shape") == []:
        rows = client.values(name)
        return {**rows, "text": rows["value"], "value": np.full(len(rows["step"]), np.nan)}
    if wanted:
        raise InvalidError(f"{name!r} holds neither single numbers nor text; read it with values")
    return None


def history(
    client: "Methods",
    runs: list[_Map],
    keys: str | Iterable[str] | None,
    attrs: str | Iterable[str] | None,
) -> Any:
    pandas = import_pandas()
    wanted = None if keys is None else _listed(keys)
    places, found_keys, parts = [], [], []
    for place, run in enumerate(runs):
        for key in run["metrics"] if wanted is None else wanted:
            if (summary := run["metrics"].get(key)) and summary["count"]:
                with suppress(NotFoundError):  # It was deleted since it was listed.
                    if rows := _read(client, f"{run['name']}/{key}", summary, wanted is not None):
                        places.append(place)
                        found_keys.append(key)
                        parts.append(rows)
    sizes = np.array([len(rows["step"]) for rows in parts], "int64")
    run_of_row = np.repeat(np.array(places, "int64"), sizes)
    columns = {
        "run": _column([run["name"] for run in runs]).take(run_of_row),
        "key": _column(found_keys).repeat(sizes),
    }
    for member, dtype in ROW_DTYPES.items():
        columns[member] = np.concatenate([np.empty(0, dtype), *(rows[member] for rows in parts)])
    if any("text" in rows for rows in parts):
        texts = (rows.get("text", [None] * len(rows["step"])) for rows in parts)
        columns["text"] = np.concatenate([np.array(each, object) for each in texts])
    settings = [_attrs(run) for run in runs]
    for name in _listed(() if attrs is None else attrs):
        label = f"{name} (attr)" if name in columns else name
        columns[label] = _column([each.get(name) for each in settings]).take(run_of_row)
    return pandas.DataFrame(columns)
