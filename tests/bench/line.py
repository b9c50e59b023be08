"""What a line of the benchmark is, and what measuring it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

OURS = "tensord"
SECONDS, RATE, BYTES = "seconds", "per second", "bytes"


@dataclass(frozen=True)
class Target:
    """A bound on the ratio: from below for a rate, else from above. `first` is a looser one."""

    bound: float
    first: float | None = None
    unit: str = SECONDS


@dataclass(frozen=True)
class Figures:
    """The ratio is `ours` over the best of `peers`. `floor` and `context` only inform."""

    ours: float
    peers: dict[str, float]
    floor: dict[str, float] = field(default_factory=dict)
    context: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, measured, **rest):
        peers = dict(measured)
        return cls(peers.pop(OURS), peers, **rest)


@dataclass(frozen=True)
class Line:
    """`measure` takes a Site and returns Figures."""

    name: str
    title: str
    target: Target
    method: str
    measure: Callable

    def matches(self, selector):
        """A selector is any run of the name's dotted parts: `c`, `append`, `c.append.journal`."""
        return f".{selector}." in f".{self.name}."


def small_write_lines(name, title, target, method, measure):
    """The line with neither side persisting, and with both. `measure` also takes `persist`."""
    return [
        Line(
            f"{name}.volatile",
            title,
            target,
            f"{method}; neither server persists.",
            partial(measure, persist=False),
        ),
        Line(
            f"{name}.journal",
            f"{title}, journal on",
            target,
            f"{method}; our journal is on, and Valkey has `appendfsync everysec`.",
            partial(measure, persist=True),
        ),
    ]


def rates(seconds_each):
    return {name: 1 / seconds for name, seconds in seconds_each.items()}
