import http.client
import json
import math
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from urllib.parse import urlencode

import numpy as np
import pytest

import tensord
from support.daemon import Daemon

# Playwright adds the flags that keep Chromium from calling home.
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic"]


class Dashboard:
    """`tensorctl web`, as tensorctl runs it."""

    def __init__(self, address, *flags):
        command = [sys.executable, "-m", "tensord", "-a", address, "--json", "web", *flags]
        # A shell's background job ignores Ctrl-C, and so would its children.
        command = ["env", "--default-signal=INT", *command]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def wait_for_url(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.url, self.port, self.token = (json.loads(line)[k] for k in ("url", "port", "token"))
        return self

    def open(self, path, method="GET", **headers):
        """Sends the token, unless `Authorization` replaces it or is None."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        sent = {name: value for name, value in headers.items() if value is not None}
        connection.request(method, path, headers={"Connection": "close", **sent})
        return connection.getresponse()

    def fetch(self, path, method="GET", **headers):
        with closing(self.open(path, method, **headers)) as response:
            response.text = response.read().decode()
        return response

    def api(self, route, **query):
        response = self.fetch(f"/api/{route}?{urlencode(query, doseq=True)}")
        assert response.status == 200, response.text
        return json.loads(response.text)

    def stop(self):
        """Returns what it wrote to stderr."""
        self.process.kill()
        if self.process.stderr.closed:
            return ""
        return self.process.communicate()[1]


@pytest.fixture
def spawn_dashboard(daemon):
    def stop_quietly(started):
        assert started.stop() == ""

    with ExitStack() as stack:

        def spawn(*flags, address=daemon.address):
            started = Dashboard(address, *flags)
            stack.callback(stop_quietly, started)
            return started

        yield spawn


@pytest.fixture
def dashboard(spawn_dashboard):
    return spawn_dashboard("--port", "0").wait_for_url()


@pytest.fixture(scope="module")
def shared_dashboard():
    """One for all of a module's tests, with `td`, a client of its daemon."""
    with ExitStack() as stack:
        daemon = Daemon(stack.enter_context(tempfile.TemporaryDirectory(prefix="td-", dir="/tmp")))
        stack.callback(daemon.stop)
        started = Dashboard(daemon.start().address, "--port", "0")
        stack.callback(started.stop)
        started.td = stack.enter_context(tensord.connect(daemon.address))
        yield started.wait_for_url()
        assert started.stop() == ""


@pytest.fixture(scope="module")
def sweep(shared_dashboard):
    """Four rates by three seeds, a0 to d2. Their last losses go 1, 1.1, 1.2, 2, ... 4.1, NaN."""
    td = shared_dashboard.td
    for rank, (letter, lr) in enumerate(zip("abcd", [0.001, 0.01, 0.1, 1], strict=True)):
        for seed in range(3):
            name, loss = f"{letter}{seed}", rank + 1 + seed / 10
            td.set_run(name, {"data": "mnist", "lr": lr, "seed": 1734567890 + seed})
            td.log(name, {"loss": 9 - loss, "system/cpu_percent": 50}, step=0)
            td.log(name, {"loss": math.nan if name == "d2" else loss, "acc": 1 / loss}, step=1)
    origin = {"host": "node7", "command": "python train.py --lr 1", "start": 1e9, "end": 1e9 + 90}
    error = {"worker": 0, "type": "FloatingPointError", "message": "the loss is NaN"}
    td.set_run("d2", {}, status="failed", error=error, origin=origin)
    return shared_dashboard


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    path = shutil.which("chromium")
    assert path, "these tests need chromium on PATH"
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


def page_opener(browser):
    """Opens a page for a dashboard, with the options of a browser's context.

    The test fails on a script's error, a breach of the policy, or a request to elsewhere.
    """
    faults = []

    def open_one(dashboard, **options):
        context = browser.new_context(**{"viewport": {"width": 1300, "height": 800}, **options})
        page = stack.enter_context(context).new_page()
        origin = f"http://127.0.0.1:{dashboard.port}/"
        own = (origin, f"blob:{origin}", "data:")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        return page

    with ExitStack() as stack:
        yield open_one
        assert faults == []


open_page = pytest.fixture(page_opener, name="open_page")
open_shared_page = pytest.fixture(page_opener, name="open_shared_page", scope="module")


@pytest.fixture
def page(dashboard, open_page):
    return open_page(dashboard)


@pytest.fixture
def log_curve(td):
    def log(run, key, values, steps=None, workers=0):
        steps = np.arange(len(values)) if steps is None else np.asarray(steps, np.int64)
        rows = {
            "step": steps,
            "time": 1.7e9 + np.arange(len(values)),
            "worker": np.broadcast_to(np.int32(workers), len(values)),
            "value": np.asarray(values, np.float64),
        }
        td.log_rows(run, key, rows)

    return log
