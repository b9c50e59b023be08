"""tensorctl sql."""

import argparse
import itertools
import json
import signal
import sys
from collections.abc import Iterator
from typing import Any

from tensord._client import Client
from tensord._errors import Error, InvalidError
from tensord._extras import need
from tensord._showing import align, printable

_ROWS_AT_ONCE = 2048
# DuckDB's types whose text is its own, and holds none of a user's.
_NUMBERS = ("int", "integer", "float", "double", "decimal", "boolean")


def _rows(relation: Any) -> Iterator[Any]:
    for batch in need("pyarrow", "sql").RecordBatchReader.from_stream(relation):
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            part = batch.slice(start, _ROWS_AT_ONCE)
            yield from zip(*(column.to_pylist() for column in part.columns), strict=True)


def _as_text(relation: Any) -> tuple[Iterator[Any], list[bool]]:
    """The rows, and which of the columns are numbers."""
    numeric = [kind.id.endswith(_NUMBERS) for kind in relation.types]
    return _rows(relation.project("COLUMNS(*)::VARCHAR")), numeric


def _print_table(relation: Any) -> None:
    rows, numeric = _as_text(relation)
    for line in align(relation.columns, rows, numeric):
        print(line)


def _print_csv(relation: Any) -> None:
    from tensord._files.csv_cells import guard

    is_terminal = sys.stdout.isatty()

    def quoted(cell: str) -> str:
        """All text is, since a spreadsheet may also split a line at a semicolon or a tab."""
        return '"' + guard(printable(cell) if is_terminal else cell).replace('"', '""') + '"'

    rows, numeric = _as_text(relation)
    first = list(itertools.islice(rows, 1))  # so that a query that fails prints nothing
    print(",".join(map(quoted, relation.columns)))
    for row in itertools.chain(first, rows):
        cells = zip(row, numeric, strict=True)
        line = ",".join(
            "" if each is None else each if bare else quoted(each) for each, bare in cells
        )
        print(line or '""')  # Readers skip an empty line.


def _print_json(relation: Any) -> None:
    before = "["
    for (row,) in _rows(relation.set_alias("each row").project('to_json("each row")')):
        # Outside ASCII there are more controls, which DuckDB does not escape.
        line = (each if each.isprintable() else json.dumps(each)[1:-1] for each in row)
        print(before, row if row.isprintable() else "".join(line), sep="", end="")
        before = ",\n "
    print("[]" if before == "[" else "]")


_PRINTERS = {"table": _print_table, "csv": _print_csv, "json": _print_json}


def main(client: Client, arguments: list[str], as_json: bool) -> int:
    parser = argparse.ArgumentParser(prog="tensorctl sql", allow_abbrev=False)
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("--format", choices=_PRINTERS, default="json" if as_json else "table")
    given = parser.parse_args(arguments[1:])
    # As for any filter: Ctrl-C and a reader that leaves, such as head, end it at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        duckdb, pyarrow = need("duckdb", "sql"), need("pyarrow", "sql")
    except ModuleNotFoundError as error:
        raise Error(str(error)) from None
    try:
        if (relation := client.sql(given.query)) is not None:
            _PRINTERS[given.format](relation)
    except Error:
        raise
    except (duckdb.Error, pyarrow.ArrowException, OSError, UnicodeError) as error:
        # What follows a blank line points into the query, which takes several lines.
        cause = str(error).partition("\n\n")[0]
        raise InvalidError("; ".join([cause, *getattr(error, "__notes__", [])])) from None
    return 0
