"""What the trainers' loggers share: a run that never stops the training."""

import os
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tensord import _exit, _settings
from tensord._client import Client, connect
from tensord._errors import Error
from tensord._run import Run

_CUT_SHORT = "the training did not reach its end"


def launch_stamp() -> str:
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}"


def open_run(client: Client | None, name: str, system: bool = False) -> Run:
    if client is None:
        try:
            client = connect()
        except Error as error:
            warnings.warn(f"run {name!r} goes on without a daemon: {error}", RuntimeWarning, 2)
            client = Client()
    return client.run(name, on_error="warn", system=system)


class Hook:
    """For a trainer that tells of a training's start and end, but not of an exception.

    A training that has not ended has failed, once the next begins or the process exits.
    """

    def __init__(self, client: Client | None, system: bool) -> None:
        self._client = client
        self._system = system
        self._run: Run | None = None

    def _open(self, name: str) -> Run:
        if self._run is None or self._run.name != name:
            self._run = open_run(self._client, name, self._system)
        return self._run

    def _begin(self, name: str) -> Run:
        self._end(_CUT_SHORT)
        run = _unended[self] = self._open(name).__enter__()
        return run

    def _end(self, error: BaseException | str | None = None) -> None:
        if run := _unended.pop(self, None):
            run.close(error)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_run": None}


_unended: dict[Hook, Run] = {}


def _fail_unended() -> None:
    for hook in [*_unended]:
        hook._end(sys.exception() or getattr(sys, "last_value", None) or _CUT_SHORT)


os.register_at_fork(after_in_child=_unended.clear)
_exit.last_steps.insert(0, _fail_unended)  # before the holds end as finished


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
