import subprocess
from contextlib import ExitStack

import pytest

import tensord


@pytest.fixture
def start_host(start_daemon):
    """Starts daemons that persist, each with a client as `td`."""
    with ExitStack() as stack:

        def start(*flags):
            host = start_daemon(*flags, persist=True)
            host.td = stack.enter_context(tensord.connect(host.address))
            return host

        yield start


@pytest.fixture
def home(daemon):
    with tensord.connect(daemon.address) as client:
        yield client


@pytest.fixture
def follow():
    """Starts `tensorctl sync -f`, and kills it afterwards."""
    with ExitStack() as stack:

        def start(address, *sources):
            command = ["tensorctl", "-a", address, "sync", "-f", *sources]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        yield start
