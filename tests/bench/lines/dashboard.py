"""From starting a dashboard to its first chart, in Chromium."""

import compileall
import http.client
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import tensord
from support.daemon import wait_until
from support.places import BIN
from support.ports import reserved_port

from ..data import curve
from ..line import OURS, Figures, Line, Target
from ..site import running

RUNS, GROUPS = 100, 5
# With Playwright's own flags, these keep Chromium on this machine.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def private_tmp(site):
    """An environment for a program that leaves temporary files when it is interrupted."""
    return {**os.environ, "TMPDIR": str(site.folder())}


def compile_package():
    """As pip would, and did for TensorBoard."""
    package = Path(tensord.__file__).parent
    assert all(compileall.compile_dir(folder, quiet=1) for folder in (package, package / "_web"))


def start_browser(site):
    from playwright.sync_api import sync_playwright

    env = private_tmp(site)
    driver = site.enter_context(sync_playwright())
    return driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS, env=env)


@contextmanager
def blank_page(browser):
    """With an empty cache."""
    context = browser.new_context(viewport={"width": 1300, "height": 800})
    page = context.new_page()
    page.set_default_timeout(120_000)
    time.sleep(1)  # until the new tab has stopped using the cores
    yield page
    # After an interruption Playwright answers no more calls, and ending it closes the page.
    context.close()


def daemon_with_runs(site, lengths):
    td, curves = site.client(), {length: curve(length) for length in set(lengths)}
    for index, length in enumerate(lengths):
        td.log_rows(f"run{index:05}", "loss", curves[length])
    return td.address


def dashboard(address):
    command = [BIN / "tensorctl", "-a", address, "--json", "web", "--port", "0"]
    return running(*command, stdout=subprocess.PIPE)


def our_first_chart(browser, address):
    with blank_page(browser) as page:
        start = time.perf_counter()
        with dashboard(address) as server:
            page.goto(json.loads(server.stdout.readline())["url"], wait_until="commit")
            page.wait_for_function("() => document.documentElement.dataset.ready")
            seconds = time.perf_counter() - start
            assert int(page.locator('.curve[data-key="loss"]').get_attribute("data-points")) > 0
    return seconds


def log_directory(site, points):
    """One run comes from TensorBoard's writer, and the others are links to its file."""
    from torch.utils.tensorboard import SummaryWriter

    logs, rows = site.folder(), curve(points)
    with SummaryWriter(logs / "run00000", max_queue=1000) as writer:
        for step, value, moment in zip(rows["step"], rows["value"], rows["time"], strict=True):
            writer.add_scalar("loss", value, step, moment)
    for index in range(1, RUNS):
        shutil.copytree(logs / "run00000", logs / f"run{index:05}", copy_function=os.link)
    return logs


def has_scalars(server, port):
    assert server.poll() is None, f"TensorBoard exited:\n{server.stderr.read()}"
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/data/plugin/scalars/tags")
            return b'"loss"' in connection.getresponse().read()
    except ConnectionError:
        return False


def their_first_chart(site, browser, logs):
    port = site.enter_context(reserved_port())
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", logs, "--load_fast", "true"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    env = private_tmp(site)
    with blank_page(browser) as page:
        start = time.perf_counter()
        with running(*command, env=env, stderr=subprocess.PIPE, text=True) as server:
            # A page that opens on no data would wait half a minute to ask again.
            wait_until(partial(has_scalars, server, port), "TensorBoard to load a run")
            with page.expect_response("**/timeseries/timeSeries*") as answer:
                page.goto(f"http://127.0.0.1:{port}/", wait_until="commit")
            answer.value.finished()
            page.wait_for_function("""() => document.querySelector("scalar-card line-chart")
                && !document.querySelector("scalar-card mat-spinner")""")
            seconds = time.perf_counter() - start
            assert any(answer.value.json()[0]["runToSeries"].values())
    return seconds


def first_chart(site):
    points = site.size(100_000)
    address, logs = daemon_with_runs(site, [points] * RUNS), log_directory(site, points)
    compile_package()
    browser = start_browser(site)
    sides = {
        OURS: partial(our_first_chart, browser, address),
        "TensorBoard": partial(their_first_chart, site, browser, logs),
    }
    return Figures.of(site.alternate(sides, rounds=3))


def many_runs(site):
    newest, older = [site.size(100_000)] * RUNS, [1000] * site.size(10_000 - RUNS)
    addresses = {OURS: daemon_with_runs(site, older + newest)}
    addresses["100 runs"] = daemon_with_runs(site, newest)
    compile_package()
    browser = start_browser(site)
    sides = {name: partial(our_first_chart, browser, at) for name, at in addresses.items()}
    return Figures.of(site.alternate(sides, rounds=3))


def time_to_draw(browser, url, lines):
    with blank_page(browser) as page:
        page.goto(url, wait_until="commit")
        ready = page.wait_for_function("() => document.documentElement.dataset.ready")
        assert page.locator(".legend li").count() == lines
        return int(ready.json_value()) / 1000


def grouped_runs(site):
    td, rows = site.client(), curve(site.size(100_000))
    for index in range(RUNS):
        td.set_run(f"run{index:05}", {"lr": index % GROUPS})
        td.log_rows(f"run{index:05}", "loss", rows | {"value": rows["value"] + index / RUNS})
    browser = start_browser(site)
    url = json.loads(site.enter_context(dashboard(td.address)).stdout.readline())["url"]
    sides = {
        OURS: partial(time_to_draw, browser, f"{url}&group=lr", GROUPS),
        "8 plain runs": partial(time_to_draw, browser, url, 8),
    }
    return Figures.of(site.alternate(sides, rounds=3))


LINES = [
    Line(
        "web.first",
        "First chart: 100 runs of 100,000 points",
        Target(0.1),
        "From starting `tensorctl web` on a daemon that holds the runs, or TensorBoard with its "
        "fast loader on cached event files, until an idle Chromium shows a chart, for which "
        "TensorBoard need not have loaded every run.",
        first_chart,
    ),
    Line(
        "web.many",
        "First chart: 10,000 runs",
        Target(2),
        "Our time to the first chart of those 100 runs, with and without 9,900 older runs of "
        "1,000 points.",
        many_runs,
    ),
    Line(
        "web.grouped",
        "Grouped chart: 100 runs of 100,000 points",
        Target(3),
        "From opening the page of a running dashboard to its chart, of all the runs in five "
        "groups, or of the newest 8 as they are.",
        grouped_runs,
    ),
]
