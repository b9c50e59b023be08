"""tensorctl import and tensorctl export."""

import argparse
import json
import signal
import sys
import warnings

from tensord._client import Client
from tensord._showing import counted, printable


def _parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"tensorctl {command}", allow_abbrev=False)
    if command == "export":
        parser.add_argument("pattern", metavar="PATTERN")
        parser.add_argument("--attrs", metavar="NAMES", default=(), help="add these as columns")
    parser.add_argument("path", metavar="FILE")
    parser.add_argument("--format", help="the format, where the suffix does not tell")
    if command == "import":
        parser.add_argument("name", metavar="NAME", nargs="?")
        parser.add_argument("--run", help="import as the metrics of this run")
        parser.add_argument("--step-column", metavar="COLUMN", help="the column of steps")
        parser.add_argument("--delimiter", metavar="CHARACTER", help="between CSV cells, or tab")
        parser.add_argument("--decimal", metavar="MARK", help="in CSV numbers: . or ,")
        parser.add_argument("--header-line", metavar="N", type=int, help="0 for no header")
    return parser


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"tensorctl: {printable(str(message))}", file=sys.stderr)


def main(client: Client, arguments: list[str], as_json: bool) -> int:
    command, *rest = arguments
    given = vars(_parser(command).parse_intermixed_args(rest))
    # So that being told to stop tidies up as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    warnings.showwarning = show_warning
    rows = client.export(**given) if command == "export" else client.import_file(**given)
    if as_json:
        print(json.dumps(rows))
        return 0
    width = max(map(len, rows), default=0)
    for name, count in rows.items():
        print(f"{printable(name):{width}}  {counted(count, 'row')}")
    return 0
