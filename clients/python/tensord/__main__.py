"""The commands that tensorctl hands over to Python."""

import argparse
import importlib
import sys

from tensord import Client, ConnectionError, Error

_MODULES = {
    "import": "_files.cli",
    "export": "_files.cli",
    "sql": "_query.cli",
    "web": "_web.cli",
    "read-log": "_files.growing",
}
_REFUSED, _NO_DAEMON, _INTERRUPTED = 1, 3, 130


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tensord", description=__doc__)
    parser.add_argument("-a", "--address", help="a socket's path, tcp:// or tls://HOST:PORT")
    parser.add_argument("--deadline", type=float, help="seconds of silence to give up after")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("command", choices=_MODULES)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser.parse_args()


def _main() -> int:
    given = _parse()
    try:
        module = importlib.import_module(f"tensord.{_MODULES[given.command]}")
        with Client(given.address, deadline=given.deadline) as client:
            return int(module.main(client, [given.command, *given.arguments], given.json))
    except Error as error:
        line = "".join(c if c.isprintable() else " " for c in str(error))
        print(f"tensorctl: {line}", file=sys.stderr)
        return _NO_DAEMON if isinstance(error, ConnectionError) else _REFUSED
    except KeyboardInterrupt:
        return _INTERRUPTED


if __name__ == "__main__":
    sys.exit(_main())
