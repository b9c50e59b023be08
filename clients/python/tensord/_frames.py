"""Runs and their metrics as pandas DataFrames."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord import _older
from tensord._errors import InvalidError, NotFoundError

if TYPE_CHECKING:
    from tensord._methods import Methods

_Map = dict[str, Any]
_SUMMARIES = [f"{which}_{part}" for which in ("last", "min", "max") for part in ("mean", "step")]

ROW_DTYPES = {"step": "int64", "time": "float64", "worker": "int32", "value": "float64"}


def import_pandas() -> Any:
    try:
        import pandas  # type: ignore[import-untyped, unused-ignore]  # its stubs are optional
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}; in tensord's source directory, run: pip install '.[pandas]'", name=error.name
        ) from error
    return pandas


class Runs(list[_Map]):
    """The result of `Client.runs`."""

    def to_pandas(self, value: str = "last_mean") -> Any:
        """A row for each run, indexed by name, with its status, attrs and metrics.

        `value` is what is shown of a metric: the `last_mean`, `min_mean` or `max_mean` of a step,
        or that `last_step`, `min_step` or `max_step`.
        """
        if value not in _SUMMARIES:
            raise InvalidError(f"value is one of {', '.join(_SUMMARIES)}, got {value!r}")
        pandas = import_pandas()
        columns = _columns([run["columns"] if "columns" in run else _attrs(run) for run in self])
        metrics = [
            {key: _older.with_means(each)[value] for key, each in run.get("metrics", {}).items()}
            for run in self
        ]
        dtype = "float64" if value.endswith("mean") else "Int64"
        for key in sorted({key for each in metrics for key in each}):
            cells = np.array([each.get(key) for each in metrics], object)
            label = f"{key} (metric)" if key in columns else key
            columns[label] = pandas.Series(cells).astype(dtype).array
        index = pandas.Index([run["name"] for run in self], name="run")
        return pandas.DataFrame(columns, index=index)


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


def _columns(rows: list[_Map]) -> _Map:
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: _column([row.get(key) for row in rows]) for key in keys}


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
