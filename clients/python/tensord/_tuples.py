"""A tuple may be a row's members or an array's elements. The buffer's spec tells which."""

import functools
import time
from typing import Any

from tensord._connection import Connection
from tensord._definition import DefinedName
from tensord._errors import NotFoundError, ShapeError

_Map = dict[str, Any]

# Another process may delete a buffer, so what is known of one is soon asked again.
_REMEMBER_SECONDS = 1.0
_REMEMBER_NAMES = 1024


class TupleRows(Connection):
    @functools.cached_property
    def _settled(self) -> dict[str, tuple[float, _Map]]:
        return {}

    def _settled_spec(self, name: str) -> _Map | None:
        """The buffer's spec, once its nesting is settled.

        The extension asks on meeting a tuple, which is a tuple unless the spec says array.
        """
        if (known := self._settled.get(name)) and time.monotonic() < known[0]:
            return known[1]
        try:
            spec: _Map = self._call("info", (name,), {})["spec"]
        except NotFoundError:
            return (name.spec or None) if isinstance(name, DefinedName) else None
        if not spec:
            return None
        if len(self._settled) >= _REMEMBER_NAMES:
            self._settled.clear()
        self._settled[name] = time.monotonic() + _REMEMBER_SECONDS, spec
        return spec

    def _as_columns(self, name: str, rows: Any) -> Any:
        if type(rows) is list and rows and isinstance(rows[0], tuple):
            spec = self._settled_spec(name)
            if spec is None or "tuple" in spec:
                return _columns(rows, spec)
        return rows


def _columns(rows: list[Any], spec: _Map | None) -> tuple[Any, ...]:
    """Rows that are tuples, as the tuple of columns that the protocol takes."""
    width = len(spec["tuple"] if spec else rows[0])
    if any(not isinstance(row, tuple | list) or len(row) != width for row in rows):
        raise ShapeError(f"inconsistent shape: expected every row to be a tuple of {width}")
    columns: list[Any] = [list(column) for column in zip(*rows, strict=True)]
    for index, column in enumerate(columns):
        member = spec["tuple"][index] if spec else None
        if "tuple" in member if member else isinstance(column[0], tuple):
            columns[index] = _columns(column, member)
    return tuple(columns)
