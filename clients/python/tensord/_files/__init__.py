"""Import and export. Each format is a module with `read`, `write` or both, loaded on demand."""

import errno
import importlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType

from tensord._client import Client
from tensord._errors import ConnectionError, Error, InvalidError, NotFoundError, StorageError
from tensord._extras import how_to_install
from tensord._files import parquet_folder
from tensord._files.options import Options
from tensord._files.output import filling, replacing
from tensord._files.progress import Progress
from tensord._files.sink import Sink
from tensord._files.source import select
from tensord._files.unpacking import unpacked

_MODULES = {
    "npy": "npy",
    "npz": "npz",
    "safetensors": "safetensors",
    "csv": "csv_format",
    "tsv": "csv_format",
    "jsonl": "json_format",
    "parquet": "parquet",
    "tensorboard": "events",
    "json": "json_format",
    "mlflow": "mlflow",
    "logs": "log_folders",
    "trainer_state": "json_format",
}
_ONLY_IMPORTED = ("json", "trainer_state", "mlflow", "logs")
_EXPORTED = [name for name in _MODULES if name not in _ONLY_IMPORTED]
_SUFFIXES = {"ndjson": "jsonl", "pq": "parquet"}
# Their modules have `claims(folder)`, and are asked in this order. Parquet and TensorBoard follow.
_FOLDERS = ("mlflow", "logs")
_HEAD_BYTES = 4096
_PACKAGES = {"google": "protobuf", "google_crc32c": "google-crc32c", "yaml": "PyYAML"}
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
        with unpacked(file) as plain:
            format = _known(format or format_of(plain), _MODULES)
            options = Options(format, step_column, delimiter, decimal, header_line)
            with Progress(file.name) as progress, Sink(client, plain, name, run, progress) as sink:
                read(plain, sink, options)
        return sink.made


def read(file: Path, sink: Sink, options: Options) -> None:
    _load(options.format).read(file, sink, options)


def export(
    client: Client,
    pattern: str,
    path: _Path,
    *,
    format: str | None = None,
    attrs: str | Iterable[str] | None = None,
) -> dict[str, int]:
    """Returns the rows written of each buffer. After a failure the old file is still there."""
    file = Path(path)
    with _blaming(file):
        is_folder = os.fspath(path).endswith("/") or file.is_dir()
        format = format or ("tensorboard" if is_folder else _format_by_name(file))
        if format in _ONLY_IMPORTED:
            raise InvalidError("this format is only imported; for JSON, export to .jsonl")
        module = _load(_known(format, _EXPORTED))
        names = attrs.split(",") if isinstance(attrs, str) else [] if attrs is None else list(attrs)
        options = Options(format, attrs=names)
        if format == "tensorboard":
            is_folder = module.writes_folder(file, is_folder)
        elif is_folder:
            raise InvalidError(f"this names a directory, and {format} is one file; name the file")
        with Progress(file.name) as progress, ExitStack() as pinned:
            sources = select(client, pattern, progress, pinned)
            with (filling if is_folder else replacing)(file) as draft:
                module.write(draft, sources, options)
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


def format_of(file: Path) -> str:
    """Of what is to be imported. Where its name does not tell, its content may."""
    if file.is_dir():
        claimed = next((format for format in _FOLDERS if _load(format).claims(file)), None)
        return claimed or ("parquet" if parquet_folder.claims(file) else "tensorboard")
    named = _format_by_name(file)
    return named if named in _MODULES and named not in _FOLDERS else _format_of_text(file) or named


def _format_of_text(file: Path) -> str | None:
    with file.open("rb") as raw:
        head = raw.read(_HEAD_BYTES)
    lines = list(filter(str.strip, head.decode("utf-8-sig", "replace").splitlines()))
    if b"\0" in head or not lines:
        return None
    if re.match(r'\s*(\{\s*"|\[\s*[\[{"\d-])', "".join(lines)):
        return "json"
    # The last line may have been cut.
    lines = lines[:-1] or lines
    if _load("mlflow").is_metric(lines):
        return "mlflow"
    return "csv" if re.search(r"(?m)(^|[\s,;|])[+-]?\.?\d", head.decode("latin-1")) else None


def _format_by_name(file: Path) -> str:
    if "tfevents" in file.name:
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
        package = _PACKAGES.get(module, module)
        raise Error(f"{file}: this needs {package}; {how_to_install('files')}") from None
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
