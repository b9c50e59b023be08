"""This process's holds on runs, and how they end if the program does not end them."""

import operator
import os
import sys
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from tensord import _exit, _native, _older
from tensord._errors import ConnectionError, Error, InvalidError

if TYPE_CHECKING:
    from tensord._run import Run

Ending = BaseException | str | None

_LEASE_SECONDS = 45
_LONGEST_TEXT = 1024


class Hold:
    """It outlives a run that is dropped unclosed, since how the process ends still counts."""

    def __init__(self, run: "Run", attr: bool) -> None:
        self.run = weakref.ref(run)
        self.client = run._client
        self.writer = run._writer
        self._name = run._name
        self._worker = operator.index(run._options["worker"] or 0)
        self._launch = run._launch
        self._attr = attr
        self._holder: object = None
        self._due_in: int | None = os.getpid()  # the process that has yet to take it

    def take(self) -> None:
        end_where(lambda hold: hold.run() is None)
        try:
            self._holder = _native.hold(
                self.writer, self._name, self._worker, self._launch, self._attr, _LEASE_SECONDS
            )
        except InvalidError as error:
            if not _older.is_outdated(error):
                raise
            self._tell_older_daemon("running")
        self._due_in = None
        _holds[self] = True

    def _tell_older_daemon(self, status: str) -> None:
        if self._attr:
            self.writer.set_run(self._name, {"status": status})

    @property
    def is_held(self) -> bool:
        return self in _holds

    def end(self, error: Ending, *, patient: bool = True) -> None:
        """Without patience, it does not wait for a daemon that is away."""
        if patient and self._due_in == os.getpid():
            self.take()
        if not _holds.pop(self, False):
            return
        kind, message = describe(error)
        if self._holder is not None:
            _native.leave(self._holder, kind, message, patient)
        elif patient or not isinstance(error, ConnectionError):
            self._tell_older_daemon("failed" if kind else "finished")

    def end_quietly(self, error: Ending) -> None:
        try:
            self.end(error, patient=False)
        except Error as failure:
            _exit.report(failure)


_holds: dict[Hold, bool] = {}


def describe(error: Ending) -> tuple[str, str] | tuple[None, None]:
    """Its type and message, unless it is no error."""
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return None, None
    message = ""
    with suppress(Exception):
        message = str(error)[:_LONGEST_TEXT]
    kind = "Error" if isinstance(error, str) else type(error).__name__
    return kind, message.replace("\0", "?").encode(errors="replace").decode()


def end_where(chosen: Callable[[Hold], bool], error: Ending = None) -> None:
    for hold in [*_holds]:
        if chosen(hold):
            if hold.writer is not hold.client:  # The client's own refusals are raised later.
                hold.writer._settle()
            hold.end_quietly(error)


def _end_with_process() -> None:
    """Otherwise libtensord ends them as the process exits, when its status is known."""
    if not _holds:
        return
    # A child of multiprocessing may leave by os._exit. From Python 3.13 it has by now dealt with
    # its exception, and only the function that forked it knows its status.
    callers = {
        frame.f_code.co_name: frame
        for frame, _ in traceback.walk_stack(sys._getframe())
        if frame.f_globals.get("__package__") == "multiprocessing"
    }
    if "_bootstrap" in callers:
        end_where(lambda _: True, sys.exception())
    elif fork := callers.get("_launch") or callers.get("main"):
        end_where(lambda _: True, SystemExit(fork.f_locals.get("code")))
    elif not hasattr(sys, "ps1") and (error := getattr(sys, "last_value", None)):
        end_where(lambda _: True, error)


os.register_at_fork(after_in_child=_holds.clear)
_exit.last_steps.append(_end_with_process)
