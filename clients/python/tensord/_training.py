"""What the trainers' loggers share: a run that never stops the training."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tensord import _settings
from tensord._client import Client, connect
from tensord._errors import Error
from tensord._run import Run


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
    run.close(None if status == "finished" else status)


def to_attrs(settings: Any) -> dict[str, Any]:
    """Nested settings are flattened with "/", and a long one, of labels say, is cut short."""
    return dict(_flatten(_settings.to_attrs(settings), ""))


def _flatten(settings: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    longest = _settings.LONGEST_TEXT
    for key, value in settings.items():
        if isinstance(value, dict) and len(value) < longest // 4:
            yield from _flatten(value, f"{prefix}{key}/")
        else:
            text = str(value)
            yield f"{prefix}{key}", value if len(text) <= longest else text[:longest]
