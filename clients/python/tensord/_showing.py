"""Tables for a terminal and for a notebook, in which a user's text stays text."""

import html
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

SHOWN_ROWS = 10
SHOWN_COLUMNS = 12
_CELL_LETTERS = 60
# A table's columns are as wide as these first rows need, so that the rest can stream.
_MEASURED_ROWS = 1000
_WIDEST_PADDING = 80


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else "?" for each in text)


def shorten(text: str, letters: int = _CELL_LETTERS) -> str:
    return printable(text if len(text) <= letters else text[: letters - 3] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def brief(value: Any) -> str:
    """A cell of any type, on one short line."""
    if isinstance(value, np.ndarray) and value.ndim:
        if value.size > _CELL_LETTERS or value.ndim > 1:
            return f"{value.dtype}{list(value.shape)}"
        return shorten(f"[{', '.join(map(brief, value))}]")
    if isinstance(value, dict):
        return shorten(f"{{{', '.join(f'{key}: {brief(each)}' for key, each in value.items())}}}")
    if isinstance(value, tuple):
        return shorten(f"({', '.join(map(brief, value))})")
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    return "" if value is None else shorten(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(unicodedata.category(each) == "Mn" for each in text)


def align(
    header: Sequence[str], rows: Iterable[Sequence[str | None]], right: Sequence[bool]
) -> Iterator[str]:
    """The lines of a table. `right` says which columns go to the right."""
    clean = ([printable(cell or "") for cell in row] for row in itertools.chain([header], rows))
    first = list(itertools.islice(clean, _MEASURED_ROWS))
    widths = [min(max(map(_width, each)), _WIDEST_PADDING) for each in zip(*first, strict=True)]
    for row in itertools.chain(first, clean):
        cells = []
        for cell, width, is_right in zip(row, widths, right, strict=True):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if is_right else cell + padding)
        yield "  ".join(cells).rstrip()


def _clip(cells: Sequence[Any]) -> list[str]:
    return [*map(brief, cells[:SHOWN_COLUMNS]), *["..."] * (len(cells) > SHOWN_COLUMNS)]


def as_text(caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    names = _clip(header)
    return "\n".join([caption, *align(names, map(_clip, rows), [False] * len(names))])


def as_html(caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        joined = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in _clip(cells))
        return f"<tr>{joined}</tr>"

    # The classes keep a notebook from reading text between dollars as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><code>{html.escape(caption)}</code><table>'
        f"<thead>{line('th', header)}</thead>"
        f"<tbody>{''.join(line('td', row) for row in rows)}</tbody></table></div>"
    )


class Listing(list[dict[str, Any]]):
    """A list of the daemon's entries, which shows as a table of its first few."""

    _noun: str

    def _tabulate(self, entries: list[dict[str, Any]]) -> dict[str, list[Any]]:
        raise NotImplementedError

    def _table(self) -> tuple[str, list[str], list[Sequence[Any]]]:
        columns = self._tabulate(self[:SHOWN_ROWS])
        more = f", the first {SHOWN_ROWS} shown" if len(self) > SHOWN_ROWS else ""
        caption = f"<tensord: {counted(len(self), self._noun)}{more}>"
        return caption, list(columns), list(zip(*columns.values(), strict=True))

    def __repr__(self) -> str:
        try:
            return as_text(*self._table()) if self else "[]"
        except (LookupError, TypeError, AttributeError):  # It is a list, and may have been changed.
            return super().__repr__()

    def _repr_html_(self) -> str | None:
        try:
            return as_html(*self._table()) if self else None
        except (LookupError, TypeError, AttributeError):
            return None
