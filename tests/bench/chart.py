"""The ratios as one SVG bar chart, in colours that read on a light page and on a dark one."""

import math
from html import escape

from .line import RATE
from .text import number

WIDTH, LABELS, RIGHT, TOP, ROW = 860, 310, 60, 62, 19
INK, MET, MISSED = "#768390", "#2f8fdd", "#e0702a"
TICKS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]


def cost(entry, key):
    """A rate's ratio is turned over, so that further left is better on every line."""
    return 1 / entry[key] if entry["unit"] == RATE else entry[key]


def x_of(ratio):
    low, high = TICKS[0], TICKS[-1]
    share = math.log(min(max(ratio, low), high) / low, high / low)
    return round(LABELS + RIGHT + share * (WIDTH - LABELS - 2 * RIGHT), 1)


def label(x, y, words, anchor="start"):
    return f'<text x="{x:g}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x, y, width, height, colour, opacity=1):
    return (
        f'<rect x="{x:g}" y="{y}" width="{width:g}" height="{height}" fill="{colour}" '
        f'opacity="{opacity}"/>'
    )


def legend():
    yield label(10, 18, "tensord's cost over its best peer's or its reference; left is better")
    for x, width, colour, words in [
        (560, 12, MET, "met"),
        (630, 12, MISSED, "missed"),
        (725, 2, INK, "target"),
    ]:
        yield box(x, 8, width, 12, colour)
        yield label(x + width + 6, 18, words)


def grid(height):
    for tick in TICKS:
        yield label(x_of(tick), TOP - 12, f"{tick:g}", "middle")
        yield box(x_of(tick) - 0.5, TOP - 6, 1, height - TOP, INK, 0.9 if tick == 1 else 0.2)


def bar(y, entry):
    ratio = cost(entry, "ratio")
    end, one, goal = x_of(ratio), x_of(1), x_of(cost(entry, "target"))
    yield label(LABELS, y + 11, entry["title"], "end")
    yield box(min(end, one), y + 1, max(abs(end - one), 1), 12, MET if entry["met"] else MISSED)
    yield box(goal - 1, y - 1, 2, 16, INK)
    yield label(WIDTH - 10, y + 11, number(ratio), "end")


def svg(results):
    # A target of zero has no place on a logarithmic axis.
    entries = [entry for entry in results["lines"].values() if entry["target"]]
    height = TOP + ROW * len(entries) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        f'font-family="system-ui, sans-serif" font-size="12" fill="{INK}" role="img">',
        "<title>Benchmark ratios, on a logarithmic axis</title>",
        *legend(),
        *grid(height),
        *(part for i, entry in enumerate(entries) for part in bar(TOP + ROW * i, entry)),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"
