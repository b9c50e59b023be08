import tempfile
from contextlib import ExitStack

import pytest

from durability.disk import clear_fault, preload_faults, set_fault
from support.daemon import Daemon

LASTING_FAULTS = (
    "fail_write",
    "fail_sync",
    "fail_rows",
    "hold_sync",
    "hold_snapshot",
    "hold_rows",
    "quota",
    "crash_in",
)


@pytest.fixture
def start_on_faulty_disk(folder):
    with ExitStack() as stack:

        def start(*flags, **faults):
            daemon = Daemon(tempfile.mkdtemp(dir=folder), *flags, persist=True)
            preload_faults(daemon)
            for fault, number in faults.items():
                set_fault(daemon, fault, number)
            stack.callback(daemon.stop)
            for fault in LASTING_FAULTS:
                stack.callback(clear_fault, daemon, fault)
            return daemon.start()

        yield start
