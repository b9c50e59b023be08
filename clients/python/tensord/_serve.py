"""A private daemon for the length of a job."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tensord import _exit, _holding
from tensord._client import Client, connect
from tensord._connection import DAEMON
from tensord._errors import ConnectionError

_ADDRESS = "TENSORD_ADDRESS"

# These would take a private daemon to another's socket, data or supervisor.
_NOT_INHERITED = {"TENSORD_LISTEN", "TENSORD_DATA_DIR", "TENSORD_NO_PERSIST", "NOTIFY_SOCKET"}

# Its input ends when this process and its forks have gone, however they went. Left running, the
# daemon would keep the data directory locked.
_WATCHER = 'read -r _; kill "$1"; rm -rf -- "$2"'


class _ServingClient(Client):
    def __init__(self, address: str, cleanup: ExitStack) -> None:
        super().__init__(address)
        self._cleanup = cleanup
        self._owner = os.getpid()
        # This also keeps it serving while only the environment refers to it.
        cleanup.callback(_exit.after_flushing(self.close).cancel)

    def _end_holds(self, error: BaseException | None) -> None:
        if os.getpid() == self._owner:
            _holding.end_where(lambda hold: hold.client.address == self.address, error)

    def close(self) -> None:
        try:
            super().close()
        finally:
            if os.getpid() == self._owner:
                with self._cleanup:
                    _exit.flush_all(self.address)


def serve(data_dir: str | os.PathLike[str] | None = None, **flags: str | int) -> Client:
    """Starts a private daemon, and returns a client that stops it on closing.

    With no `data_dir` nothing is kept. Each keyword is a flag of the daemon, as in
    `max_memory="2G"`. Meanwhile TENSORD_ADDRESS names the daemon, so `connect()` finds it, here
    and in child processes.
    """
    storage = "--no-persist" if data_dir is None else f"--data-dir={os.fspath(data_dir)}"
    arguments = [storage, *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]
    with ExitStack() as cleanup:
        # TMPDIR may be too long for a socket's path.
        folder = Path(tempfile.mkdtemp(prefix="tensord-serve-", dir="/tmp"))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        address = _start(arguments, folder, cleanup)
        cleanup.callback(_set_address, os.environ.get(_ADDRESS))
        _set_address(address)
        client = _ServingClient(address, cleanup.pop_all())
    return client


def _set_address(address: str | None) -> None:
    if address is None:
        os.environ.pop(_ADDRESS, None)
    else:
        os.environ[_ADDRESS] = address


def _start(arguments: list[str], folder: Path, cleanup: ExitStack) -> str:
    address, log = str(folder / "socket"), folder / "log"
    # Sessions of their own keep Ctrl-C from them, so that the job can still flush.
    with log.open("wb") as output:
        daemon = subprocess.Popen(
            [DAEMON, f"--listen={address}", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            env={name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
        )
    cleanup.enter_context(daemon)
    cleanup.callback(daemon.terminate)
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER, "sh", str(daemon.pid), folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    cleanup.enter_context(watcher)
    cleanup.callback(watcher.kill)

    while not _answers(address):
        if daemon.poll() is not None:
            said = log.read_text(errors="replace").strip()
            raise ConnectionError(f"the daemon did not start: {said}")
        time.sleep(0.002)
    return address


def _answers(address: str) -> bool:
    try:
        connect(address, retry=0).close()
    except ConnectionError:
        return False
    return True
