import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.certificates import Authority
from support.daemon import Daemon
from support.places import BIN, BUILD, emulated, sanitized
from support.ports import reserved_port

# The built package and programs, for the tests and for whatever they start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")])
)
os.environ["PATH"] = os.pathsep.join(
    [str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]]
)
for inherited in [name for name in os.environ if name.startswith(("TENSORD_", "SLURM_"))]:
    del os.environ[inherited]
os.environ["TENSORD_AUTOSTART"] = "0"


def pytest_runtest_setup(item):
    if item.get_closest_marker("unsanitized") and sanitized():
        pytest.skip("needs a build without sanitizers")
    if (native := item.get_closest_marker("native")) and emulated():
        pytest.skip(native.args[0])


@pytest.fixture
def folder():
    """A temporary directory whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="td-", dir="/tmp") as path:
        yield Path(path)


@pytest.fixture(autouse=True)
def private_defaults(folder, monkeypatch):
    """No test can reach the user's own daemon or data."""
    monkeypatch.setenv("TENSORD_RUNTIME_DIR", str(folder / "run"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))


@pytest.fixture
def tcp_address():
    with reserved_port() as port:
        yield f"tcp://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def pair(authority):
    """A certificate for loopback, and its key."""
    return authority.issue()


@pytest.fixture
def tls_settings(authority, monkeypatch):
    monkeypatch.setenv("TENSORD_TOKEN", "open sesame")
    monkeypatch.setenv("TENSORD_TLS_CA", str(authority.cert))


@pytest.fixture
def tls_address(tls_settings):
    with reserved_port() as port:
        yield f"tls://127.0.0.1:{port}"


@pytest.fixture
def tls_daemon(start_daemon, tls_address, pair):
    return start_daemon("--listen", tls_address, *pair.flags)


@pytest.fixture
def start_daemon(folder):
    """Starts daemons, with Daemon's arguments after the folder, and stops them afterwards."""
    with ExitStack() as stack:

        def start(*flags, **options):
            started = Daemon(tempfile.mkdtemp(dir=folder), *flags, **options)
            stack.callback(started.stop)
            return started.start()

        yield start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def wire(daemon):
    with daemon.connect() as connection:
        yield connection


@pytest.fixture
def td(daemon):
    import tensord  # only here, as a build may have no Python package

    with tensord.connect(daemon.address) as client:
        yield client
