"""How a run with `on_error="warn"` keeps its troubles from the training loop."""

import re
import warnings
from typing import TYPE_CHECKING

from tensord import _exit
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

    def add(self, error: Exception) -> None:
        self.count += max(_refusals(error), 1)
        self._warn_if_due(error)

    def note(self, error: Exception) -> None:
        """For a failure that is not itself a `log`, though it may tell of refused ones."""
        self.count += _refusals(error)
        self._warn_if_due(error)

    def _warn_if_due(self, error: Exception) -> None:
        if self.count < self._next_warning and type(error) in self._kinds:
            return
        self._kinds.add(type(error))
        self._next_warning = max(10 * self.count, 1)
        text = f"run {self.run!r} goes on, with {self.count} log calls dropped so far: {error}"
        try:
            warnings.warn(text, RuntimeWarning, stacklevel=3)
        except RuntimeWarning as warning:
            _exit.report(warning)


def _refusals(error: Exception) -> int:
    if not str(error).startswith("a no-wait write was refused"):
        return 0
    counted = re.search(r"\((\d+) refusals in all\)$", str(error))
    return int(counted[1]) if counted else 1


def companion(client: "Client", drops: Drops) -> Methods:
    """A connection for one run, so that its refusals are not raised by the client's other users."""
    own = Methods(client.address, token=client._token, retry=min(client._retry, _WAIT_SECONDS))
    own._wait_limit = _WAIT_SECONDS
    own._report = drops.note
    client._companions.add(own)
    return own
