"""Client.sync, which tensorctl carries out."""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Mapping

from tensord._connection import DAEMON
from tensord._errors import ConnectionError, Error

_NO_DAEMON = 3


def sync(
    address: str,
    token: str | None,
    sources: Iterable[str | os.PathLike[str]],
    options: Mapping[str, object],
) -> dict[str, int]:
    command = [str(DAEMON.with_name("tensorctl")), "--address", address, "--json", "sync"]
    for name, value in options.items():
        command += [] if value is None else [f"--{name.replace('_', '-')}={value}"]
    environment = {"TENSORD_PYTHON": sys.executable, **os.environ}
    done = subprocess.run(
        [*command, "--", *sources],
        env=environment | ({"TENSORD_TOKEN": token} if token else {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    said = [line.removeprefix("tensorctl: ") for line in done.stderr.splitlines()]
    if done.returncode != 0:
        kind = ConnectionError if done.returncode == _NO_DAEMON else Error
        raise kind("; ".join(said) or f"tensorctl sync ended with status {done.returncode}")
    for line in said:
        warnings.warn(line, RuntimeWarning, stacklevel=3)
    return dict(json.loads(done.stdout))
