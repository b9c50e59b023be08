"""What the text of a CSV cell means, and how text is kept from meaning anything else."""

import re
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


class Cell(IntEnum):
    EMPTY = 0
    INTEGER = 1
    POINT_OR_THOUSANDS = 2
    POINT = 3
    COMMA_OR_THOUSANDS = 4
    COMMA = 5
    FLOAT = 6
    BOOLEAN = 7
    MISSING = 8
    ODD_NUMBER = 9
    ODD_NEGATIVE = 10
    TEXT = 11


_EXPONENT = r"(e[+-]?\d+)?"
# An address or a version, which would pass for a number with thousands.
_DOTTED = r"\d+(\.\d+)+\.\d\d?|((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d)"
# The first that matches counts.
_PATTERNS = {
    Cell.EMPTY: "",
    Cell.INTEGER: r"[+-]?\d+",
    Cell.POINT_OR_THOUSANDS: r"[+-]?[1-9]\d{0,2}\.\d{3}",
    Cell.POINT: rf"[+-]?(\d+\.\d*|\.\d+){_EXPONENT}",
    Cell.COMMA_OR_THOUSANDS: r"[+-]?[1-9]\d{0,2},\d{3}",
    Cell.COMMA: rf"[+-]?\d*,\d+{_EXPONENT}",
    Cell.FLOAT: r"[+-]?(\d+e[+-]?\d+|nan|inf|infinity)",
    Cell.BOOLEAN: "true|false",
    Cell.MISSING: r"na|n/a|#n/a|null|none|-|\[(n/a|not supported|unknown error)\]",
    Cell.TEXT: _DOTTED,
    Cell.ODD_NUMBER: r"[+-]?\d{1,3}([., '\xa0]\d{3})+([.,]\d+)?",
    Cell.ODD_NEGATIVE: r"\(\d[\d.,]*\)|\d[\d.,]*-",
}
_NOT_TEXT = re.compile(
    "|".join(f"(?:{each})" for kind, each in _PATTERNS.items() if kind != Cell.TEXT), re.IGNORECASE
)
_FORMULA_STARTS = tuple("=+-@＝＋－＠−")
_GUARD = "'"


def tidy(cells: list[str], decimal: str | None) -> Any:
    """Without padding, and without thousands separators once the decimal mark is known."""
    array = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
    array = pc.replace_substring(array, "−", "-")
    if decimal is None:
        return array
    separator = rf"[{',' if decimal == '.' else '.'} '\x{{a0}}\x{{202f}}]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal}]\d*)?$"
    plain = pc.replace_substring_regex(array, separator, "")
    return pc.if_else(pc.match_substring_regex(array, grouped), plain, array)


def classify(array: Any) -> NDArray[np.uint8]:
    kinds = np.full(len(array), Cell.TEXT, np.uint8)
    left = np.arange(len(array))
    for kind, pattern in _PATTERNS.items():
        found = pc.match_substring_regex(array, f"^(?:{pattern})$", ignore_case=True)
        matched = found.to_numpy(zero_copy_only=False)
        kinds[left[matched]] = kind
        left, array = left[~matched], array.filter(pc.invert(found))
    return kinds


def is_number(kinds: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return (kinds >= Cell.INTEGER) & (kinds <= Cell.BOOLEAN)


def _needs_guard(text: str) -> bool:
    bare = text.lstrip(_GUARD)
    return (
        bare != bare.strip() or bare.startswith(_FORMULA_STARTS) or bool(_NOT_TEXT.fullmatch(bare))
    )


def guard(text: str) -> str:
    """An apostrophe goes before text that would be read as a formula or a number, or trimmed."""
    return _GUARD + text if _needs_guard(text) else text


def unguard(cell: str) -> str:
    if cell.startswith(_GUARD) and _needs_guard(cell[1:]):
        return cell[1:]
    return cell.strip()
