"""Where an import goes. It only ever makes new buffers, so a failure is undone by deleting them."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from tensord import _exit, _older
from tensord._client import Client
from tensord._dropping import warn
from tensord._errors import ConnectionError, Error, ExistsError, InvalidError
from tensord._files.columns import Spec
from tensord._files.progress import Progress

_LISTED = 10


class EmptyError(InvalidError):
    """The file is sound, but has no rows, or none yet."""


class Sink:
    """`name` and `run` are as the caller gave them. `made` has the rows of each new buffer."""

    def __init__(
        self, client: Client, file: Path, name: str | None, run: str | None, progress: Progress
    ) -> None:
        self.name = name
        self.run = run
        self.progress = progress
        self.file_time = file.stat().st_mtime
        self.made: dict[str, int] = {}
        self._client = client
        whole = file.resolve() if file.is_dir() else file
        self._stem = whole.name.removesuffix(".parquet") if file.is_dir() else whole.stem
        self._run_is_new: dict[str, bool] = {}
        self._run_attrs: dict[str, dict[str, Any]] = {}
        self._run_status: dict[str, str] = {}
        self._label = whole.name
        self._notes: dict[str, None] = {}

    @property
    def base(self) -> str:
        """The name that was asked for, or else the file's."""
        return next(each for each in (self.name, self.run, self._stem) if each is not None)

    def run_for(self, recorded: str, alone: bool) -> str:
        """Where a run goes that the file names, `alone` or among others."""
        if self.name is None and self.run is None:
            return recorded
        return self.base if alone else f"{self.base}/{recorded}"

    def for_run(self, run: str, file: Path) -> Self:
        """The same import, for a file within a folder."""
        part = copy.copy(self)
        part.name, part.run, part.file_time = None, run, file.stat().st_mtime
        part._label = file.name
        return part

    def note(self, text: str) -> None:
        """Tells the user what was skipped or assumed, once the import has succeeded."""
        self._notes[f"{self._label}: {text}"] = None

    def skipped(self, what: str, which: Iterable[object]) -> None:
        if found := list(which):
            more = f" and {len(found) - _LISTED:,} more" if len(found) > _LISTED else ""
            self.note(f"skipped {what}: {', '.join(map(repr, found[:_LISTED]))}{more}")

    def buffer(self, name: str, spec: Spec, pages: Iterable[Any], **options: Any) -> None:
        if self.run is not None:
            raise InvalidError("this holds arrays, not metrics; give a name in place of a run")
        self._claim(name)
        try:
            self._client.call("create", name, spec, **options)
        except ExistsError:
            del self.made[name]
            raise
        paced = False if "samples_per_insert" in options else None
        for page in pages:
            self.made[name] = self._client.extend(name, page, create=False, paced=paced) or 0

    def metric(self, run: str, key: str, rows: dict[str, Any], **options: Any) -> None:
        """Adds rows. The options count for the first."""
        self._note_run(run)
        if (name := f"{run}/{key}") in self.made:
            options = {}
        else:
            self._claim(name)
        self.made[name] = self._client.log_rows(run, key, rows, **options) or 0

    def priorities(self, name: str, pages: Iterable[Any], highest: float) -> None:
        """Of all the rows that went in. NaN leaves a row as it is."""
        start = 0
        for page in pages:
            known = np.flatnonzero(~np.isnan(page))
            if len(known):
                # The highest that was ever seen is kept by being seen again.
                positions, values = np.append(known[0], known), np.append(highest, page[known])
                self._client.set_priorities(name, start + positions, values)
            start += len(page)

    def run_attrs(self, run: str, attrs: dict[str, Any]) -> None:
        """They are set last, and those that the run has already are kept."""
        self._run_attrs.setdefault(run, {}).update(attrs)

    def run_status(self, run: str, status: str) -> None:
        """It counts only if the run is new."""
        self._run_status[run] = status

    def _claim(self, name: str) -> None:
        if name in self._client:
            raise ExistsError(f"{name!r} exists; delete it first, or import under another name")
        self.made[name] = 0

    def _note_run(self, run: str) -> None:
        if run not in self._run_is_new:
            self._run_is_new[run] = not self._client._run_named(run)

    def _finish(self) -> None:
        if not self.made and not self._run_attrs:
            raise EmptyError("there is nothing in it to import")
        for run, attrs in self._run_attrs.items():
            self._note_run(run)
            held = self._client.set_run(run, {})
            self._client.set_run(run, {key: attrs[key] for key in attrs if key not in held})
            if run in self._run_status and self._run_is_new[run]:
                with _older.unless_outdated():
                    self._client.set_run(run, {}, status=self._run_status[run])
        for note in self._notes:
            warn(note, 5)

    def _undo(self, cause: BaseException | None) -> None:
        try:
            if isinstance(cause, ConnectionError):
                raise cause
            for name in self.made:
                if name in self._client:
                    self._client.delete(name)
            for run, is_new in self._run_is_new.items():
                found = self._client._run_named(run) if is_new else None
                if found and not found["metrics"]:
                    self._client.delete_run(run)
        except Error as error:
            if self.made:
                _exit.report(Error(f"the import may have left {list(self.made)[:10]}: {error}"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self._undo(error)
            return
        try:
            self._finish()
        except BaseException as failure:
            self._undo(failure)
            raise
