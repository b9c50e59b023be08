"""Times as logs have them, in Unix seconds."""

import math
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In seconds this is the year 5138, and in milliseconds 1973.
_TOO_LATE = 1e11
_YEAR_FIRST = re.compile(r"^(\d{4})[/.](\d\d)[/.](\d\d)")
# 01/02/2024 is not among them: it is in January or February.
_DAYS = ("%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y")
_CLOCKS = (" %H:%M:%S.%f", " %H:%M:%S", " %H:%M", "")


def from_numbers(values: NDArray[Any]) -> NDArray[np.float64]:
    """Their size tells seconds from milli-, micro- and nanoseconds."""
    found = values.astype(np.float64)
    thousands = sum(np.abs(found) >= _TOO_LATE * 1000**power for power in range(3))
    return found / 1000.0**thousands


def may_be_days(values: NDArray[Any]) -> bool:
    """Whether a spreadsheet would take them all for dates of this century."""
    return len(values) > 0 and values.min() >= 36526 and values.max() < 73051


def from_text(text: str) -> float:
    """NaN for what is not clearly a date. With no zone, it is in this machine's."""
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}\D", text):
            return datetime.fromisoformat(_YEAR_FIRST.sub(r"\1-\2-\3", text)).timestamp()
    for form in (day + clock for day in _DAYS for clock in _CLOCKS):
        with suppress(ValueError, OverflowError):
            return datetime.strptime(text, form).timestamp()
    return math.nan
