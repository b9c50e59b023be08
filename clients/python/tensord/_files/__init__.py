"""Import and export. Each format is a module with `read`, `write` or both, loaded on demand."""

import errno
import importlib
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType

from tensord._client import Client
from tensord._errors import ConnectionError, Error, InvalidError, NotFoundError, StorageError
from tensord._files.options import Options
from tensord._files.output import filling, replacing
from tensord._files.progress import Progress
from tensord._files.sink import Sink
from tensord._files.source import select

_MODULES = {
    "npy": "npy",
    "npz": "npz",
    "safetensors": "safetensors",
    "csv": "csv_format",
    "tsv": "csv_format",
    "jsonl": "jsonl",
    "parquet": "parquet",
    "tensorboard": "events",
    "trainer_state": "trainer_state",
}
_EXPORTED = [name for name in _MODULES if name != "trainer_state"]
_SUFFIXES = {"ndjson": "jsonl", "pq": "parquet", "json": "trainer_state"}
_LFS_POINTER = b"version https://git-lfs."
_Path = str | os.PathLike[str]


def import_file(
    client: Client,
    path: _Path,
    name: str | None = None,
    *,
    run: str | None = None,
    format: str | None = None,
    step_column: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
) -> dict[str, int]:
    """Returns the rows of each buffer that it made. After a failure none is left."""
    file = Path(path)
    if name is not None and run is not None:
        raise InvalidError("import into a buffer's name or into a run, not both")
    with _blaming(file):
        _check_readable(file)
        format = _known(format or _format_of(file), _MODULES)
        options = Options(format, step_column, delimiter, decimal, header_line)
        module = _load(options.format)
        with Progress(file.name) as progress, Sink(client, file, name, run, progress) as sink:
            module.read(file, sink, options)
        return sink.made


def export(
    client: Client, pattern: str, path: _Path, *, format: str | None = None
) -> dict[str, int]:
    """Returns the rows written of each buffer. After a failure the old file is still there."""
    file = Path(path)
    with _blaming(file):
        is_folder = os.fspath(path).endswith("/") or file.is_dir()
        format = format or ("tensorboard" if is_folder else _format_of(file))
        if format == "trainer_state":
            raise InvalidError("this format is only imported; for JSON, export to .jsonl")
        module = _load(_known(format, _EXPORTED))
        if format == "tensorboard":
            is_folder = module.writes_folder(file, is_folder)
        elif is_folder:
            raise InvalidError(f"this names a directory, and {format} is one file; name the file")
        with Progress(file.name) as progress, ExitStack() as pinned:
            sources = select(client, pattern, progress, pinned)
            with (filling if is_folder else replacing)(file) as draft:
                module.write(draft, sources, Options(format))
        return {source.name: source.written for source in sources}


def _check_readable(file: Path) -> None:
    file.stat()
    if file.is_dir():
        return
    if not file.is_file():
        raise InvalidError("expected a file or a directory, as it is read more than once")
    with file.open("rb") as opened:
        if opened.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InvalidError("this is Git LFS's pointer to the data; fetch that: git lfs pull")


def _format_of(file: Path) -> str:
    if file.is_dir() or "tfevents" in file.name:
        return "tensorboard"
    suffix = file.suffix.lower().removeprefix(".")
    return _SUFFIXES.get(suffix, suffix)


def _known(format: str, among: Collection[str]) -> str:
    if format not in among:
        cause = f"{format!r} is not a known format" if format else "its name has no suffix"
        raise InvalidError(f"{cause}; use the suffix, or --format, of one of {', '.join(among)}")
    return format


def _load(format: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{_MODULES[format]}")


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    """Makes each failure one of tensord's errors, with the file's name in front."""
    try:
        yield
    except ConnectionError:
        raise
    except Error as error:
        raise type(error)(f"{file}: {error}") from None
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        package = "protobuf" if module == "google" else module
        raise Error(
            f"{file}: this needs {package}; "
            "in tensord's source directory, run: pip install '.[files]'"
        ) from None
    except UnicodeDecodeError as error:
        raise InvalidError(
            f"{file}: this is not UTF-8 text ({error.reason}); save it so, or first decompress it"
        ) from None
    except OSError as error:
        kind = NotFoundError if error.errno == errno.ENOENT else StorageError
        raise kind(f"{file}: {error.strerror or error}") from None
    except (ValueError, OverflowError, EOFError, RecursionError) as error:
        # These are how the formats' libraries refuse a damaged file.
        raise InvalidError(f"{file}: {error}") from error
