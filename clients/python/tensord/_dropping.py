"""How a run with `on_error="warn"` keeps its troubles from the training loop."""

import functools
import warnings
from typing import TYPE_CHECKING

from tensord import _exit, _native
from tensord._errors import ConnectionError, Error
from tensord._methods import Methods

if TYPE_CHECKING:
    from tensord._client import Client

_WAIT_SECONDS = 2.0


class Drops:
    """Counts what a run drops. It warns of each new kind of error, and then ever more rarely."""

    def __init__(self, run: str) -> None:
        self.run = run
        self.count = 0
        self._next_warning = 1
        self._kinds: set[type[Exception]] = set()

    def add(self, errors: list[Exception], own: bool) -> None:
        """For one `log`. Unless all are its `own`, an error with a count tells of earlier ones."""
        counts = [_refusals(error) for error in errors]
        lost = sum(count or 0 for count in counts) + (None in counts)
        self.count += min(lost, 1) if own else lost
        for error in errors:
            self._warn_if_due(error)

    def note(self, error: Exception) -> None:
        """For a failure that is not itself a `log`, though it may tell of refused ones."""
        self.count += _refusals(error) or 0
        self._warn_if_due(error)

    def lose(self, count: int) -> None:
        self.count += count
        self._warn_if_due(ConnectionError(f"the daemon was away when the last {count} were due"))

    def _warn_if_due(self, error: Exception) -> None:
        if self.count < self._next_warning and type(error) in self._kinds:
            return
        self._kinds.add(type(error))
        self._next_warning = max(10 * self.count, 1)
        text = f"run {self.run!r} goes on, with {self.count} log calls dropped so far: {error}"
        warn(text, 3)


def _refusals(error: Exception) -> int | None:
    return int(error.data["count"]) if isinstance(error, Error) and "count" in error.data else None


def warn(text: str, stacklevel: int) -> None:
    """It never raises, even where warnings are errors."""
    try:
        warnings.warn(text, RuntimeWarning, stacklevel=stacklevel + 1)
    except RuntimeWarning as warning:
        _exit.report(warning)


@functools.cache
def warn_once(text: str) -> None:
    """For the caller's caller."""
    warn(text, 3)


class Companion(Methods):
    """A connection for one run, so that its refusals are not raised by the client's other users."""

    def __init__(self, client: "Client", drops: Drops, patient: bool) -> None:
        retry, deadline = client._retry, client._deadline
        if patient:  # a full disk is silence to a no-wait write
            deadline = deadline or max(retry, _WAIT_SECONDS)
        else:
            retry = min(retry, _WAIT_SECONDS)
            deadline = min(deadline or _WAIT_SECONDS, _WAIT_SECONDS)
        super().__init__(client.address, token=client._token, retry=retry, deadline=deadline)
        if patient:
            _native.follow(self, client)
        self._drops = drops
        self._report = drops.note
        client._companions.add(self)

    def _abandon(self) -> None:
        self._settle()
        if lost := _native.count_undelivered(self):
            self._drops.lose(lost)
        self._unflushed = False
        super()._abandon()
