"""A progress bar, drawn only on a terminal and only if tqdm is installed."""

import importlib
import importlib.util
import os
import sys
from typing import IO, Any, Self

from tensord._showing import printable


class Progress:
    def __init__(self, label: str) -> None:
        self._label = printable(label)
        self._bar: Any = None

    def start(self, total: int, unit: str = "B") -> None:
        """Begins a pass over the data."""
        self._close()
        if sys.stderr and sys.stderr.isatty() and importlib.util.find_spec("tqdm"):
            self._bar = importlib.import_module("tqdm").tqdm(
                desc=self._label, total=total, unit=unit, unit_scale=True, leave=False
            )

    def advance(self, amount: int) -> None:
        if self._bar is not None:
            self._bar.update(amount)

    def follow(self, file: IO[str]) -> None:
        """Moves to how far a text file has been read."""
        if self._bar is not None:
            self._bar.update(os.lseek(file.fileno(), 0, os.SEEK_CUR) - self._bar.n)

    def _close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
