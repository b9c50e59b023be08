"""Finds a CSV file's delimiter and header, and gives the rows below."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from tensord._errors import InvalidError
from tensord._files import columns, csv_cells
from tensord._files.options import Options
from tensord._files.progress import Progress

# The number of the line on which a row starts, and its cells.
Row = tuple[int, list[str]]

# On a tie the earlier wins, as a comma is also a decimal mark.
_DELIMITERS = "\t;,|"
_OPENING_COMMENT = re.compile(r'#?\s*$|# |#\{"|sep=.\s*$')
# As nvidia-smi writes a heading, and a cell.
_UNIT = re.compile(r".* \[(.+)\]")
_MEASURE = re.compile(r"\d[\d.]* (%|MiB|W|MHz)")
_SAMPLE_ROWS = 200
# Enough to pass the titles, where rows are too wide to hold many.
_FEW_ROWS = 20
_SAMPLE_CHARACTERS = 4 << 20
_PAGE_CELLS = 100_000
_LONGEST_CELL = (1 << 31) - 1
_SAY_WHICH = "say where the header is with --header-line N (0 for none), or give --delimiter"


def _rows(lines: Iterable[str], first: int, delimiter: str, strict: bool = False) -> Iterator[Row]:
    """Those that are not blank, from the line `first`. Quotes above it mean nothing."""
    below = itertools.islice(lines, first - 1, None)
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + first
    except csv.Error as error:
        raise InvalidError(f"line {line}: its quotes do not pair up ({error})") from None


def _used(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def _numbers(cells: list[str]) -> list[bool]:
    found: list[bool] = csv_cells.is_number(
        csv_cells.classify(csv_cells.tidy(cells, None))
    ).tolist()
    return found


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0].startswith("#") and _used(cells) == 1)


class Sheet:
    """`names` is None where there is no header. `passed` has the lines with other text."""

    def __init__(self, path: Path, options: Options) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self._path = path
        self._last_line: int | None = None
        with path.open(encoding="utf-8-sig", newline="") as file:
            self._head = file.read(_SAMPLE_CHARACTERS) + file.readline()
        lines = io.StringIO(self._head, newline="")
        self.comments = list(itertools.takewhile(_OPENING_COMMENT.match, lines))
        self._from = options.header_line or len(self.comments) + 1
        self.delimiter = options.delimiter or self._find_delimiter()
        if not (sample := self._sample(self.delimiter)):
            raise InvalidError("there are no rows in it")
        if options.header_line is None:
            sample, has_header = _find_header(sample, self.delimiter)
        elif (has_header := options.header_line > 0) and sample[0][0] != options.header_line:
            raise InvalidError(f"line {options.header_line} is empty, so it is not the header")
        self.header_line, first = sample[0]
        self.width = max(_used(cells) for _, cells in sample if len(cells) <= len(first))
        self._header = [cell.strip() for cell in first[: self.width]] if has_header else None
        self.names = [csv_cells.unguard(c) for c in first[: self.width]] if has_header else None
        self._first_line = self.header_line + has_header
        if has_header and _has_units(sample):
            self._first_line = sample[1][0] + 1
        # Where the rows look like the header, one that equals it is a row all the same.
        self._may_repeat = any(_numbers(sample[-1][1])) and not any(_numbers(first))
        above = itertools.islice(io.StringIO(self._head, newline=""), self._first_line - 1)
        self.passed = {
            line
            for line, text in enumerate(above, 1)
            if re.search(r"\w", text)
            and not text.startswith("sep=")
            and not (has_header and line == self.header_line)
        }
        units = (_UNIT.fullmatch(name) for name in self.names or ())
        self._units = {i: unit[1].lower() for i, unit in enumerate(units) if unit}

    def take_names_from_comment(self) -> None:
        """As numpy.savetxt writes a header. Below its own, nvidia-smi dmon has one of units."""
        for line, comment in reversed(list(enumerate(self.comments, 1))):
            for divider in (r"[,;|\t]", re.escape(self.delimiter), r"\s+"):
                names = [name.strip() for name in re.split(divider, comment[1:].strip())]
                fits = len(names) == len(set(names)) == self.width and all(names)
                if fits and "Idx" not in names and not any(_numbers(names)):
                    self.names = names
                    self.passed.discard(line)
                    return

    def _sample(self, delimiter: str) -> list[Row]:
        below = _rows(io.StringIO(self._head, newline=""), self._from, delimiter)
        if delimiter == " ":
            below = (row for row in below if row[0] == self._from or row[1][0] != "#")
        sample = list(itertools.islice(below, _FEW_ROWS))
        width = max((len(cells) for _, cells in sample), default=1)
        more = min(_SAMPLE_ROWS - _FEW_ROWS, _PAGE_CELLS // width)
        return sample + list(itertools.islice(below, more))

    def _find_delimiter(self) -> str:
        if hint := re.match(r"sep=(.)[\r\n]", self._head):
            return hint[1]
        scores = {}
        for delimiter in _DELIMITERS:
            widths = Counter(len(cells) for _, cells in self._sample(delimiter))
            agreeing = max((count for width, count in widths.items() if width > 1), default=0)
            scores[delimiter] = agreeing if 3 * agreeing > widths[1] else 0
        best = max(scores, key=scores.__getitem__)
        if scores[best]:
            return best
        last = [cell for _, cells in self._sample(" ")[-1:] for cell in cells if cell.strip("-")]
        return " " if len(last) > 1 and all(_numbers(last)) else ","

    def batches(self, progress: Progress) -> Iterator[list[Row]]:
        """Rows of `width` cells. A file that grows meanwhile gives the same ones on each pass."""
        progress.start(self._path.stat().st_size)
        batch: list[Row] = []
        with self._path.open(encoding="utf-8-sig", newline="") as file:
            size = line = 0
            for line, cells in _rows(file, self._from, self.delimiter, strict=True):
                if self._last_line is not None and line > self._last_line:
                    break
                if line < self._first_line or self._is_aside(line, cells):
                    continue
                batch.append((line, self._without_units(self._fit(line, cells))))
                size += sum(map(len, cells))
                if len(batch) * self.width >= _PAGE_CELLS or size > 2 * columns.TEXT_PAGE_BYTES:
                    progress.follow(file)
                    yield batch
                    batch, size = [], 0
        self._last_line = self._last_line or line
        if batch:
            yield batch

    def _is_aside(self, line: int, cells: list[str]) -> bool:
        """A comment, or the header again, as in a log that was appended to."""
        if cells[0].startswith("#") and (
            self.delimiter == " " or (len(cells) != self.width and _is_remark(cells))
        ):
            self.passed.add(line)
            return True
        return self._may_repeat and self._is_header(cells)

    def _is_header(self, cells: list[str]) -> bool:
        if self._header is None or cells[0].strip() != self._header[0]:
            return False
        return [cell.strip() for cell in cells[: self.width]] == self._header

    def _without_units(self, cells: list[str]) -> list[str]:
        """A cell may repeat the unit that its heading has."""
        for index, unit in self._units.items():
            if (cell := cells[index].strip().lower()).endswith(unit):
                number = cell.removesuffix(unit).rstrip()
                if re.fullmatch(r"[+-]?\d[\d.,]*", number):
                    cells[index] = number
        return cells

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        if len(cells) == self.width:
            return cells
        if len(cells) < self.width or _used(cells) > self.width:
            raise InvalidError(
                f"line {line}: expected {self.width} cells divided by {self.delimiter!r}, "
                f"as on line {self.header_line}, got {len(cells)}: "
                f"{self.delimiter.join(cells)[:60]!r}"
            )
        return cells[: self.width]


def _find_header(sample: list[Row], delimiter: str) -> tuple[list[Row], bool]:
    """The rows from the table's first, and whether that is a header."""
    rows, titles = list(sample), []
    while len(rows) > 1 and _is_title(rows):
        titles.append(rows.pop(0)[1])
    line, first = rows[0]
    kinds = csv_cells.classify(csv_cells.tidy(first, None))
    if not csv_cells.is_number(kinds).any() and not any(map(_MEASURE.fullmatch, first)):
        return rows, True
    # pandas names columns 0, 1, 2... when they have no names.
    filled = list(filter(None, first))
    counts_up = len(first) > 1 and filled == list(map(str, range(len(filled))))
    is_indices = counts_up and any("." in cell for _, cells in rows[1:2] for cell in cells)
    # "loss" above "1,5" may be a header and a decimal comma.
    is_one_column = titles and delimiter == "," and len(first) == 2
    texts = [cell for cell, kind in zip(first, kinds, strict=True) if kind == csv_cells.Cell.TEXT]
    if texts or is_indices or is_one_column:
        why = f", as it has numbers and the text {texts[0][:40]!r}" if texts else ""
        raise InvalidError(f"line {line} could be a header or a row of data{why}; {_SAY_WHICH}")
    return rows, False


def _is_title(rows: list[Row]) -> bool:
    """Whether the first row is narrower than the table, and above its header."""
    first, width = rows[0][1], max(_used(cells) for _, cells in rows[1:])
    if _used(first) == 1 and width > 1:
        return not _numbers(first)[0]
    for _, cells in rows[1:10]:
        if _used(cells) == width and not any(_numbers(cells)):
            is_narrower = sum(map(bool, map(str.strip, first))) < sum(map(bool, cells))
            return is_narrower and any(_numbers(rows[-1][1]))
    return False


def _has_units(rows: list[Row]) -> bool:
    """Whether the row below the header has only notes in brackets, above rows with numbers."""
    if len(rows) < 3 or not any(_numbers(rows[2][1])):
        return False
    cells = [cell.strip() for cell in rows[1][1]]
    return all(re.fullmatch(r"-?|\(\D.*\)|\[\D.*\]", cell) for cell in cells)
