"""Sees to it that no process ends with a refused no-wait write or unfetched rows untold."""

import atexit
import os
import sys
import weakref
from collections.abc import Callable
from multiprocessing import util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensord._connection import Connection


class Connections:
    """A weak set that, unlike WeakSet, may be read while another thread adds to it."""

    def __init__(self) -> None:
        self._references: set[weakref.ref[Connection]] = set()

    def add(self, connection: "Connection") -> None:
        self._references.add(weakref.ref(connection, self._references.discard))

    def alive(self) -> "list[Connection]":
        if not self._references:
            return []
        return [each for reference in self._references.copy() if (each := reference()) is not None]


connections = Connections()
last_steps: list[Callable[[], None]] = []

# multiprocessing runs finalizers of negative priority after it has joined its children.
_FLUSH_PRIORITY = -100


def report(error: BaseException) -> None:
    """For an error that nobody is left to catch."""
    print(f"tensord: {error}", file=sys.stderr, flush=True)


def flush_all(address: str | None = None) -> None:
    for connection in connections.alive():
        if address in (None, connection.address):
            connection._settle()


def _finish_all() -> None:
    flush_all()
    for connection in connections.alive():
        connection._tell_of_kept()
    for step in last_steps:
        step()


def after_flushing(action: Callable[[], None]) -> util.Finalize:
    """Runs `action` as this process ends, and not as its children do."""
    return util.Finalize(None, action, exitpriority=_FLUSH_PRIORITY - 1)


def _forget_parents_writes() -> None:
    for connection in connections.alive():
        connection._unflushed = False


def _flush_as_child_ends(_: object = None) -> None:
    # A child of multiprocessing skips atexit, and drops the finalizers that it inherited.
    util.Finalize(None, _finish_all, exitpriority=_FLUSH_PRIORITY)


atexit.register(_finish_all)
os.register_at_fork(after_in_child=_forget_parents_writes)
_flush_as_child_ends()
util.register_after_fork(flush_all, _flush_as_child_ends)
