"""The attrs of runs, as further columns of an exported table."""

import json
from fnmatch import fnmatchcase
from typing import Any

from tensord._errors import NotFoundError
from tensord._files import columns, headings
from tensord._frames import flatten


class AttrColumns:
    """`cells` has each run's, without those that it lacks."""

    def __init__(self, runs: dict[str, dict[str, Any]], patterns: list[str]) -> None:
        self.specs: dict[str, columns.Spec] = {}
        self.cells: dict[str, dict[str, Any]] = {run: {} for run in runs}
        by_name: dict[str, dict[str, Any]] = {}
        for run, attrs in runs.items():
            for name, value in flatten(attrs):
                if value is not None:
                    by_name.setdefault(name, {})[run] = value
        for pattern in patterns:
            names = [name for name in by_name if name == pattern or fnmatchcase(name, pattern)]
            if not names and pattern != "*":
                raise NotFoundError(f"no run has the attr {pattern!r}, only {list(by_name)[:30]}")
            for name in names:
                self._add(name, by_name[name])

    def _add(self, name: str, values: dict[str, Any]) -> None:
        is_taken = headings.folded(name) in headings.LONG_COLUMNS or headings.holds_values(name)
        heading = name + headings.ATTR_MARK if is_taken else name
        dtype = _dtype(list(values.values()))
        self.specs[heading] = {"dtype": dtype, "shape": []}
        for run, value in values.items():
            as_text = dtype == "string" and not isinstance(value, str)
            self.cells[run][heading] = json.dumps(value, default=repr) if as_text else value


def _dtype(values: list[Any]) -> str:
    types = set(map(type, values))
    if types == {bool}:
        return "bool"
    is_huge = any(type(v) is int and abs(v) > columns.EXACT_IN_FLOAT for v in values)
    if types - {int, float} or is_huge:
        return "string"
    return "float64" if float in types else "int64"
