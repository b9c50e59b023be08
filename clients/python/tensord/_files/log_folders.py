"""Folders of text logs, as DVCLive, Ray Tune, Stable-Baselines3 and detectron2 leave them."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tensord import _files, _settings
from tensord._errors import InvalidError
from tensord._files.options import Options
from tensord._files.sink import Sink
from tensord._files.unpacking import plain_name, unpacked

_DVCLIVE = "plots/metrics"
# A tool writes the same rows to several of these, so only a folder's first is read.
_LOGS = ("result.json", "progress.csv", "progress.json", "metrics.csv", "metrics.json")
_MONITOR = "monitor.csv"


def claims(folder: Path) -> bool:
    """Event files come first, where a tool wrote those too."""
    if (folder / _DVCLIVE).is_dir():
        return True
    return not any(folder.rglob("*tfevents*")) and bool(_logs(folder))


def read(path: Path, sink: Sink, options: Options) -> None:
    if not (logs := _logs(path)):
        raise InvalidError(f"expected DVCLive's {_DVCLIVE}, or files such as {', '.join(_LOGS)}")
    read = {file for files in logs.values() for file in files}
    for folder, files in logs.items():
        run = "/".join((sink.base, *folder.relative_to(path).parts))
        for file, prefix in files.items():
            with naming(file), unpacked(file) as plain:
                how = dataclasses.replace(options, format=_files.format_of(plain), prefix=prefix)
                _files.read(plain, sink.for_run(run, plain), how)
        if (params := folder / "params.yaml").is_file():
            sink.run_attrs(run, settings(params))
            read.add(params)
    others = (f for f in sorted(path.rglob("*")) if f.is_file() and f not in read)
    sink.skipped("files", [str(file.relative_to(path)) for file in others])


def _logs(root: Path) -> dict[Path, dict[Path, str]]:
    """Each run's folder, with its files and what goes in front of their metrics' keys."""
    found = {}
    for folder in [root, *sorted(each for each in root.rglob("*") if each.is_dir())]:
        if (metrics := folder / _DVCLIVE).is_dir():
            tables = sorted(f for f in metrics.rglob("*") if plain_name(f).endswith(".tsv"))
            files = {
                f: "".join(f"{p}/" for p in f.parent.relative_to(metrics).parts) for f in tables
            }
        else:
            named = {plain_name(f): f for f in sorted(folder.iterdir()) if _has_rows(f)}
            files = dict.fromkeys([named[name] for name in _LOGS if name in named][:1], "")
            for name, file in named.items():
                if name.endswith(_MONITOR):
                    files[file] = name.removesuffix(".csv") + "/"
        if files:
            found[folder] = files
    return found


def _has_rows(file: Path) -> bool:
    """A trial that failed at once leaves empty logs."""
    return file.is_file() and file.stat().st_size > 0


def settings(file: Path) -> dict[str, Any]:
    import yaml

    with naming(file):
        try:
            found = yaml.safe_load(file.read_bytes()) or {}
        except yaml.YAMLError as error:
            raise InvalidError(f"this is not plain YAML: {error}") from None
        if not isinstance(found, dict):
            raise InvalidError("expected a map of settings")
    return _settings.to_attrs(found)


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Says which of a folder's files is at fault."""
    try:
        yield
    except (InvalidError, UnicodeDecodeError) as error:
        raise InvalidError(f"{Path(*file.parts[-3:])}: {error}") from None
