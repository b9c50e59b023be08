import itertools
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import ExitStack, suppress

import pytest


@pytest.fixture
def start_script(folder):
    """Starts Python on some source, with `np` and `tensord` imported. Ends it and its children."""
    numbers = itertools.count()

    def end(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

    with ExitStack() as stack:

        def start(source, *arguments, **env):
            path = folder / f"script{next(numbers)}.py"
            path.write_text(
                "import os, sys\nimport numpy as np, tensord\n" + textwrap.dedent(source)
            )
            process = subprocess.Popen(
                [sys.executable, path, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **env},
                start_new_session=True,
            )
            stack.callback(end, process)
            return process

        yield start


@pytest.fixture
def script(start_script, daemon):
    """Runs some source against the daemon to its end, and checks its exit status and stderr."""

    def run(source, *arguments, status=0, quiet=True, **env):
        process = start_script(source, *arguments, **{"TENSORD_ADDRESS": daemon.address, **env})
        out, err = process.communicate(timeout=200)
        assert process.returncode == status, err
        assert not (quiet and err), err
        return subprocess.CompletedProcess(process.args, status, out, err)

    return run
