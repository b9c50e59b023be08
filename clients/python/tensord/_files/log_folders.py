"""Folders of text logs, as DVCLive, Ray Tune, Stable-Baselines3 and detectron2 leave them."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tensord import _files, _settings
from tensord._errors import InvalidError
from tensord._files.options import Options
from tensord._files.parquet_folder import files_in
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
    return not any("tfevents" in file.name for file in _visible(folder)) and bool(_logs(folder))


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
    others = (file for file in _visible(path) if file not in read)
    sink.skipped("files", [str(file.relative_to(path)) for file in others])


def _visible(root: Path) -> Iterator[Path]:
    # The folder of a trial may start with an underscore.
    return files_in(root, (".",))


def _logs(root: Path) -> dict[Path, dict[Path, str]]:
    """Each run's folder, with its files and what goes in front of their metrics' keys."""
    found: dict[Path, dict[Path, str]] = {}
    # A trial that failed at once leaves empty logs.
    files = [file for file in _visible(root) if file.stat().st_size]
    for file in files:
        name = plain_name(file)
        above, mark, below = f"/{file.parent.relative_to(root)}/".partition(f"/{_DVCLIVE}/")
        if mark and name.endswith(".tsv"):
            found.setdefault(root / above.lstrip("/"), {})[file] = below
        elif name.endswith(_MONITOR):
            found.setdefault(file.parent, {})[file] = name.removesuffix(".csv") + "/"
    # DVCLive's metrics.json only repeats the last values.
    done = {folder for folder in found if (folder / _DVCLIVE).is_dir()}
    for name in _LOGS:
        for file in files:
            if plain_name(file) == name and file.parent not in done:
                found.setdefault(file.parent, {})[file] = ""
                done.add(file.parent)
    return found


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
