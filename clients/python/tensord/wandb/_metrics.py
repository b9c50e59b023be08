"""What `define_metric` says of a metric, and the summaries that it asks for."""

import math
from dataclasses import dataclass
from typing import Any

from tensord._errors import InvalidError

_SUMMARIES = ("min", "max", "mean", "first", "last", "best", "copy", "none")


@dataclass
class Metric:
    name: str
    step_metric: str | None = None
    step_sync: bool | None = None
    hidden: bool | None = None
    summary: str | None = None

    def __post_init__(self) -> None:
        if not self.name or "*" in self.name[:-1]:
            raise InvalidError(f"expected a metric's key, or its start and *, got {self.name!r}")
        if set(self.summaries) - set(_SUMMARIES):
            raise InvalidError(f"summary is one or more of {_SUMMARIES}, got {self.summary!r}")

    @property
    def summaries(self) -> list[str]:
        return self.summary.lower().replace(" ", "").split(",") if self.summary else []

    def covers(self, key: str) -> bool:
        return key.startswith(self.name[:-1]) if self.name.endswith("*") else key == self.name

    def attrs(self, key: str) -> dict[str, Any]:
        x = None if self.step_metric in (key, "_step") else self.step_metric
        return {"x": x, "hidden": self.hidden or None, "summary": self.summaries or None}


class Tally:
    """The summaries of a metric's finite values."""

    def __init__(self) -> None:
        self._count = 0
        self._found: dict[str, float] = {}

    def add(self, value: float) -> None:
        if not math.isfinite(value):
            return
        self._count += 1
        old = self._found or dict.fromkeys(("min", "max", "mean", "first"), value)
        self._found = {
            "min": min(old["min"], value),
            "max": max(old["max"], value),
            "mean": old["mean"] + (value - old["mean"]) / self._count,
            "first": old["first"],
            "last": value,
        }

    def pick(self, summaries: list[str]) -> dict[str, float]:
        return {name: self._found[name] for name in summaries if name in self._found}
