"""The `web` command: its flags, its token and its socket."""

import argparse
import importlib.util
import json
import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

from tensord import Client, Error
from tensord._extras import how_to_install

_HOST = "127.0.0.1"
_DEFAULT_PORTS = range(6116, 6126)
# A page or a scraper should hear of a lost or paused daemon soon, and tries again by itself.
_RETRY_SECONDS = 0.5
_DEADLINE_SECONDS = 4.0
_NEEDED = ("starlette", "uvicorn", "prometheus_client")


def main(client: Client, arguments: list[str], as_json: bool) -> int:
    """`arguments` begin with the command's name."""
    given = _parse(arguments[1:])
    if missing := [name for name in _NEEDED if importlib.util.find_spec(name) is None]:
        raise Error(f"the dashboard needs {', '.join(missing)}; {how_to_install('web')}")
    client.hello()
    token = _kept_token(given.token_file) if given.token_file else _new_token()
    try:
        with _listen(given.port) as listener:
            _announce(listener.getsockname()[1], token, as_json)
            # Imported late, so that a browser can start meanwhile. Its requests are queued.
            from tensord._web.server import serve

            # Closing it ends the queries under way, which the exit would wait for.
            deadline = client._deadline or _DEADLINE_SECONDS
            with Client(client.address, retry=_RETRY_SECONDS, deadline=deadline) as own:
                serve(own, listener, token)
    except KeyboardInterrupt:
        return 0
    return 1


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tensorctl web", description="Serves the dashboard on this machine, until Ctrl-C."
    )
    parser.add_argument(
        "--port",
        type=_port,
        metavar="N",
        help=f"0 for any free port (default: the first free one from {_DEFAULT_PORTS[0]})",
    )
    parser.add_argument(
        "--token-file",
        type=Path,
        metavar="PATH",
        help="keep the token in this file, made if missing (default: a new token at each start)",
    )
    return parser.parse_args(arguments)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"expected a number from 0 to 65535, got {text!r}")
    return int(text)


def _new_token() -> str:
    return os.urandom(24).hex()


def _kept_token(path: Path) -> str:
    try:
        if not path.exists():
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                print(_new_token(), file=file)
        if path.stat().st_mode & 0o007:
            raise Error(f"the token file {path} is open to every user; run chmod o= on it")
        token = path.read_bytes().strip()
    except OSError as error:
        raise Error(f"cannot use the token file {path}: {error.strerror}") from None
    if not re.fullmatch(rb"[\w-]{16,512}", token):
        raise Error(f"expected 16 to 512 letters, digits, '-' or '_' in the token file {path}")
    return token.decode()


def _listen(port: int | None) -> socket.socket:
    if port is None:
        for candidate in _DEFAULT_PORTS:
            with suppress(OSError):
                return _bind(candidate)
    try:
        return _bind(port or 0)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Error(f"cannot listen on port {port}: {cause}; choose another with --port") from None


def _bind(port: int) -> socket.socket:
    listener = socket.create_server((_HOST, port))
    # Connections inherit this. Without it each response's body waits for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(port: int, token: str, as_json: bool) -> None:
    url = f"http://{_HOST}:{port}/#token={token}"
    print(json.dumps({"url": url, "port": port, "token": token}) if as_json else url, flush=True)
    if sys.stderr.isatty():
        print("Open this link in a browser. Ctrl-C stops the dashboard.", file=sys.stderr)
