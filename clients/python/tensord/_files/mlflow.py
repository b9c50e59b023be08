"""MLflow's file store: `mlruns`, an experiment or a run in it, or the file of one metric."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tensord._errors import InvalidError
from tensord._files import columns, log_folders
from tensord._files.options import Options
from tensord._files.sink import Sink
from tensord._files.unpacking import unpacked

_META = "meta.yaml"
_STATUSES = {3: "finished", 4: "failed", 5: "crashed"}
_WORDS = {"True": True, "False": False}
_LINE = re.compile(r"\d{13} (-?inf|nan|-?\d[\d.e+-]*)( -?\d+( .+)?)?")
_PAGE_LINES = 50_000


def claims(folder: Path) -> bool:
    return bool(_run_folders(folder))


def is_metric(lines: list[str]) -> bool:
    """Milliseconds, a value and a step, and perhaps the name and digest of a data set."""
    return all(_LINE.fullmatch(line.strip()) for line in lines)


def read(path: Path, sink: Sink, options: Options) -> None:
    if not path.is_dir():
        if sink.name is None:
            _read_metric(path, path.name, sink.base, sink)
        else:
            sink.buffer(sink.name, columns.spec_of(_page([])), _pages(path))
        return
    if not (folders := _run_folders(path)):
        raise InvalidError("expected MLflow's mlruns, or an experiment or a run in it")
    metas = {folder: log_folders.settings(folder / _META) for folder in folders}
    deleted = [f for f, meta in metas.items() if meta.get("lifecycle_stage") == "deleted"]
    deleted += sorted(path.glob(f".trash/*/*/{_META}"))
    names = {f: _name(f, meta, path) for f, meta in metas.items() if f not in deleted}
    uses = Counter(names.values())
    sink.progress.start(len(names), " runs")
    for folder, name in names.items():
        unique = name if uses[name] == 1 else f"{name}-{folder.name[:8]}"
        _read_run(folder, metas[folder], sink.run_for(unique, len(names) == 1), sink)
        sink.progress.advance(1)
    if deleted:
        sink.note(f"skipped the runs that were deleted in MLflow: {len(deleted)}")
    if any(any(folder.glob("artifacts/*")) for folder in names):
        sink.note("skipped the runs' artifacts")


def _run_folders(folder: Path) -> list[Path]:
    """An experiment has a meta.yaml too, and so have models and data sets."""
    for depth in ("", "*/", "*/*/"):
        metas = sorted(folder.glob(depth + _META))
        if found := [m.parent for m in metas if re.search(rb"(?m)^run_(uu)?id:", m.read_bytes())]:
            return found
    return []


def _name(folder: Path, meta: dict[str, Any], root: Path) -> str:
    name = meta.get("run_name") or _texts(folder / "tags").get("mlflow.runName") or folder.name
    if len(folder.relative_to(root).parts) < 2:
        return str(name)
    return f"{log_folders.settings(folder.parent / _META).get('name', folder.parent.name)}/{name}"


def _read_run(folder: Path, meta: dict[str, Any], run: str, sink: Sink) -> None:
    params = {key: _typed(text) for key, text in _texts(folder / "params").items()}
    sink.run_attrs(run, {**_texts(folder / "tags"), "mlflow.runId": folder.name, **params})
    if status := _STATUSES.get(meta.get("status", 0)):
        sink.run_status(run, status)
    for key, file in _files(folder / "metrics"):
        with log_folders.naming(file), unpacked(file) as plain:
            _read_metric(plain, key if plain == file else key.removesuffix(".gz"), run, sink)


def _files(folder: Path) -> list[tuple[str, Path]]:
    """A key with slashes is a path."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return [(str(file.relative_to(folder)), file) for file in files if file.name != ".DS_Store"]


def _texts(folder: Path) -> dict[str, str]:
    return {key: file.read_text(encoding="utf-8") for key, file in _files(folder)}


def _typed(text: str) -> Any:
    """MLflow keeps a parameter as `str` gives it. Only what would give that text is a number."""
    with suppress(ValueError):
        number = json.loads(text)
        if type(number) in (int, float) and str(number) == text and abs(number) < 1 << 63:
            return number
    return _WORDS.get(text, text)


def _read_metric(file: Path, key: str, run: str, sink: Sink) -> None:
    for page in _pages(file):
        sink.metric(run, key, page)


def _pages(file: Path) -> Iterator[dict[str, Any]]:
    with file.open(encoding="utf-8-sig") as text:
        rows = (_row(number, line) for number, line in enumerate(text, 1) if line.strip())
        while batch := list(itertools.islice(rows, _PAGE_LINES)):
            yield _page(batch)


def _row(number: int, line: str) -> tuple[int, float, int]:
    try:
        time, value, *rest = line.split()
        return int(time), float(value), int(rest[0]) if rest else 0
    except ValueError:
        raise InvalidError(
            f"line {number}: expected milliseconds, a value and a step, got {line.strip()[:60]!r}"
        ) from None


def _page(rows: list[tuple[int, float, int]]) -> dict[str, Any]:
    found = np.array(rows, [("time", np.int64), ("value", np.float64), ("step", np.int64)])
    return {
        "step": found["step"].copy(),
        "time": found["time"] / 1000,
        "worker": np.zeros(len(rows), np.int32),
        "value": found["value"].copy(),
    }
