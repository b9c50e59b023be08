"""What the trainers' loggers share: a run that never stops the training."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tensord._client import Client, connect
from tensord._errors import Error
from tensord._run import Run

# All attrs share 64 KiB, and one long list, of labels say, should not crowd out the rest.
_LONGEST_ATTR = 1000


def open_run(client: Client | None, name: str) -> Run:
    if client is None:
        try:
            client = connect()
        except Error as error:
            warnings.warn(f"run {name!r} goes on without a daemon: {error}", RuntimeWarning, 2)
            client = Client()
    return client.run(name, on_error="warn")


def rewind(run: Run, step: int) -> None:
    """Removes what a job logged after the checkpoint from which it resumes."""
    run._attempt(lambda: run._writer.rewind(run.name, step))


def finish(run: Run, status: str) -> None:
    run._finish(status)


def to_attrs(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Nested settings are flattened with "/", and what an attr cannot be becomes text."""
    return dict(_flatten(settings, ""))


def _flatten(settings: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and len(value) < _LONGEST_ATTR // 4:
            yield from _flatten(value, f"{prefix}{key}/")
        else:
            plain = _plain(value)
            text = str(plain)
            yield f"{prefix}{key}", plain if len(text) <= _LONGEST_ATTR else text[:_LONGEST_ATTR]


def _plain(value: Any) -> Any:
    if getattr(value, "shape", None) == ():
        with suppress(AttributeError, RuntimeError):
            value = value.item()
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if value is None or type(value) in (bool, float, str):
        return value
    if type(value) is int and abs(value) < 1 << 63:
        return value
    return getattr(value, "__name__", None) or str(value)
