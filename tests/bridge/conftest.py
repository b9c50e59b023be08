import tempfile
import uuid
from contextlib import ExitStack

import pytest

from support.bridge import Bridge
from support.daemon import wait_until
from support.nats import Nats
from support.places import BIN
from support.wire import Refused


def pytest_runtest_setup(item):
    if not (BIN / "tensord-bridge").exists():
        pytest.skip("tensord-bridge was not built: it needs libnats-dev")


@pytest.fixture(scope="session")
def nats():
    """One server that tests share, each with a stream of its own."""
    with tempfile.TemporaryDirectory() as path, Nats(path) as server:
        yield server


class Node:
    """A daemon, a connection to it, and its bridges."""

    def __init__(self, site, host, daemon):
        self.site, self.host, self.daemon = site, host, daemon
        self.wire = daemon.connect()

    def __call__(self, method, /, *arguments, **options):
        return self.wire.call(method, *arguments, **options)

    def restart(self, meanwhile=lambda: None):
        self.wire.close()
        self.daemon.kill()
        meanwhile()
        self.wire = self.daemon.start().connect()

    def bridge(self, *arguments, url=None, env=None):
        stream = ["--stream", self.site.stream, "--max-bytes", "256M"]
        started = Bridge(self.daemon, url or self.site.url, *stream, *arguments, env=env).start()
        self.site.cleanup.callback(started.stop)
        return started

    def forward(self, *flags, pattern="*", **options):
        return self.bridge("forward", pattern, "--host", self.host, *flags, **options)

    def collect(self, *flags, pattern="*", **options):
        return self.bridge("collect", pattern, *flags, **options)

    def values(self, name):
        """A metric's values or a buffer's rows, and none if it is missing."""
        try:
            rows = self("values", name, plain=True)
        except Refused:
            return []
        return rows["value"] if self("info", name)["kind"] == "metric" else rows

    def expect(self, name, values):
        wait_until(lambda: len(self.values(name)) >= len(values), f"the rows of {name}")
        assert self.values(name) == values

    def names(self):
        return {info["name"] for info in self("list") if not info["name"].startswith("_bridge/")}

    def figure(self, name):
        """The latest of a bridge's own metric."""
        return (self.values(f"_bridge/{name}") or [None])[-1]


class Site:
    """Nodes that share a new stream."""

    def __init__(self, url, start_daemon, cleanup):
        self.url, self.start_daemon, self.cleanup = url, start_daemon, cleanup
        self.stream = uuid.uuid4().hex

    def node(self, host, *flags, **options):
        node = Node(self, host, self.start_daemon(*flags, **options))
        self.cleanup.callback(lambda: node.wire.close())
        return node

    def carry(self, source, target):
        """Forwards and collects all that there is, and returns what the two bridges said."""
        return source.forward("--once").wait().log, target.collect("--once").wait().log


@pytest.fixture
def site(nats, start_daemon):
    with ExitStack() as cleanup:
        yield Site(nats.url, start_daemon, cleanup)


@pytest.fixture
def a(site):
    return site.node("a", persist=True)


@pytest.fixture
def hub(site):
    return site.node("hub", persist=True)
