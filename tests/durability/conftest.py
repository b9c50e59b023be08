import tempfile
from contextlib import ExitStack

import pytest

from durability.disk import clear_fault, preload_faults
from support.daemon import Daemon


@pytest.fixture
def start_on_faulty_disk(folder):
    with ExitStack() as stack:

        def start(*flags):
            daemon = Daemon(tempfile.mkdtemp(dir=folder), *flags, persist=True)
            preload_faults(daemon)
            stack.callback(daemon.stop)
            for fault in ("fail_write", "fail_sync", "hold_sync", "hold_snapshot", "quota"):
                stack.callback(clear_fault, daemon, fault)
            return daemon.start()

        yield start
