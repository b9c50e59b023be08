"""The page in real Chromium, while runs, requests, the daemon or the server fail."""

import re

import pytest

from support.daemon import wait_until
from support.pausing import paused

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy


def test_a_run_that_never_logs_is_live(page, dashboard, td):
    page.goto(f"{dashboard.url}&view=runs&filter=lr<1")
    expect(page.locator("#status")).to_have_text("live")
    cells = page.locator("tbody td")
    with pytest.raises(OSError, match="no data"), td.run("r", attrs={"lr": 0.5}):
        expect(cells.first).to_have_text("running")
        raise OSError("no data")
    expect(cells.first).to_have_text("failed")
    td.set_run("r", {"lr": 0.25})
    expect(cells.last).to_have_text("0.25")
    td.set_run("r", {"lr": 2})
    expect(cells).to_have_count(0)


def test_a_paused_daemon_or_server_is_said_and_recovers(page, dashboard, daemon, td):
    td.log("r", {"loss": 1})
    page.clock.install()
    page.goto(dashboard.url)
    status, problem = page.locator("#status"), page.locator("#problem")
    expect(status).to_have_text("live")
    with paused(daemon):
        assert dashboard.fetch("/metrics").status == 503
        expect(problem).to_contain_text(daemon.address)
        expect(status).to_have_text("offline")
    td.log("r", {"loss": 2})
    expect(page.locator(".legend .number")).to_have_text("2")
    expect(status).to_have_text("live")

    def is_said():
        page.clock.run_for(7000)
        return "tensorctl web does not answer" in problem.inner_text()

    with paused(dashboard):
        wait_until(is_said, "the page to miss its server")
    expect(problem).to_be_hidden()


@pytest.mark.parametrize(
    ("route", "view", "result"),
    [
        ("series", "", "1.1"),
        ("matching-runs", "", "1 of 12 runs"),
        ("runs", "runs", "1 of 12 runs"),
        ("buffers", "buffers", "No buffers yet"),
    ],
)
def test_a_failed_request_is_said_and_tried_again(open_page, sweep, route, view, result):
    page = open_page(sweep)
    page.route(re.compile(rf"api/{route}\?"), lambda sent: sent.abort())
    page.goto(f"{sweep.url}&filter=a1&keys=loss&view={view}")
    expect(page.locator("body")).to_contain_text("tensorctl web does not answer")
    page.unroute_all()
    expect(page.locator("main")).to_contain_text(result)
    expect(page.locator("body")).not_to_contain_text("does not answer")


def test_an_old_link_replaces_no_good_token(open_page, sweep):
    page = open_page(sweep)
    page.goto(f"{sweep.url}&view=runs")
    expect(page.locator("tbody tr")).to_have_count(12)
    other = page.context.new_page()
    other.goto(sweep.url.replace(sweep.token, "stale") + "&view=runs")
    expect(other.locator("tbody tr")).to_have_count(12)
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(12)
