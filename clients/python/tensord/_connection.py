"""A client's life: opening, flushing and closing."""

import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from tensord import _exit, _native
from tensord._errors import Error

DAEMON = Path(__file__).parent / "bin" / "tensord"


class Connection(_native.Connection):
    """It connects at its first call."""

    _closed = True

    def __init__(
        self,
        address: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        retry: float = 30,
        deadline: float | None = None,
    ) -> None:
        super().__init__(address, token, retry, math.inf if deadline is None else deadline, DAEMON)
        self._deadline = deadline
        self._token = token
        self._retry = retry
        self._report: Callable[[Error], None] = _exit.report
        # Those whose writes this one's requests must see.
        self._companions = _exit.Connections()
        self._closed = False
        _exit.connections.add(self)

    def call(self, method: str, /, *arguments: Any, wait: bool = True, **options: Any) -> Any:
        """Any method of the protocol. With `wait=False` a write returns None at once."""
        return self._call(method, arguments, options, wait)

    def _call(
        self, method: str, arguments: tuple[Any, ...], options: Mapping[str, Any], wait: bool = True
    ) -> Any:
        if wait:
            for companion in self._companions.alive():
                companion._settle()
        return self._request(method, arguments, options, wait)

    def flush(self, *, sync: bool = False) -> None:
        """Waits until every no-wait write is applied, or on disk with `sync`.

        Raises the error of the first that was refused.
        """
        self._unflushed = False
        try:
            self._call("flush", (), {"sync": sync or None})
        except Error:
            raise
        except BaseException:  # Ctrl-C, or a task that is cancelled
            self._unflushed = True
            raise

    def _settle(self) -> None:
        """Flushes where an error cannot be raised."""
        if self._unflushed and not self._closed:
            try:
                self.flush()
            except Error as error:
                self._report(error)

    def _tell_of_kept(self) -> None:
        """Reports what an interrupted `take` or `drain` left, where an error cannot be raised."""
        try:
            self._report_kept()
        except Error as error:
            self._report(error)

    def close(self) -> None:
        """Flushes and disconnects. Its handles close with it."""
        self._end(patient=True)

    def _end(self, *, patient: bool) -> None:
        if self._closed:
            return
        for companion in self._companions.alive():
            companion._abandon()
        self._closed = True
        self._close(patient)

    def _abandon(self) -> None:
        """Closes where an error cannot be raised."""
        self._settle()
        self._tell_of_kept()
        # What could be flushed has been, and what could not has been reported.
        try:  # noqa: SIM105, as contextlib may be gone when the interpreter ends
            self._end(patient=False)
        except Error:
            pass

    def __del__(self) -> None:
        if not self._closed:
            self._abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.close()
        except Error as failure:
            if error is None:
                raise
            self._report(failure)
