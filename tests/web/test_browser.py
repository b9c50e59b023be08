"""The page, in real Chromium."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest

from support.daemon import wait_until

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.heavy

HTML = "<img src=x onerror=alert(1)><b>\"'&amp;"


def card(page, key):
    return page.locator(f'.curve[data-key="{key}"]')


def legend(page, key, part=".name"):
    return card(page, key).locator(f".legend {part}")


def coloured_pixels(chart):
    """How many of the canvas's pixels are not grey, as axes and labels are."""
    return chart.locator("canvas").evaluate("""canvas => {
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.filter((a, i) => i % 4 == 3 && a > 200 && Math.abs(data[i-1] - data[i-3]) > 80).length;
    }""")  # noqa: E501, as it is JavaScript


def test_logged_values_appear_without_a_reload_even_across_a_restart(page, dashboard, daemon, td):
    page.goto(dashboard.url)
    expect(page.locator("main")).to_contain_text("tensorctl log first loss=0.5")
    expect(page.locator("#status")).to_have_text("live")
    assert dashboard.token not in page.url
    page.evaluate("window.neverReloaded = true")

    worker = f"import tensord; tensord.connect({daemon.address!r}).run('w').log({{'loss': 0.75}})"
    subprocess.run([sys.executable, "-c", worker], check=True)
    expect(legend(page, "loss", ".number")).to_have_text(["0.75"])
    expect(page.locator("html")).to_have_attribute("data-ready", re.compile(r"\d+"))
    with td.run("w") as run:
        run.log({"loss": 0.25})
        expect(card(page, "loss")).to_have_attribute("data-points", "2")
        expect(page.locator(".run-status")).to_have_attribute("data-status", "running")
    expect(page.locator(".run-status")).to_have_attribute("data-status", "finished")
    td.set_run("w", {"status": "failed"})
    expect(page.locator(".run-status")).to_have_attribute("data-status", "failed")

    daemon.stop()
    expect(page.locator("#status")).to_have_text("offline")
    daemon.start()
    td.log("again", {"loss": 3})
    expect(legend(page, "loss")).to_have_text(["again"])
    td.delete_run("again")
    expect(page.locator("main")).to_contain_text("No runs yet")
    assert page.evaluate("window.neverReloaded")


def test_zoom_fetches_finer_detail_and_stays_in_the_url(page, dashboard, log_curve):
    log_curve("r", "loss", np.where(np.arange(100_000) == 54_321, 1000, 1))
    page.goto(dashboard.url)
    area = card(page, "loss").locator(".u-over")
    box = area.bounding_box()
    with page.expect_response(re.compile("series.*from=")) as zoomed:
        page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 50)
        page.mouse.up()
    (series,) = zoomed.value.json()["series"]
    assert series["x"][0] == pytest.approx(50_000, abs=500)
    assert series["x"][-1] == pytest.approx(60_000, abs=500)
    assert max(series["max"]) == 1000

    page.evaluate("location.hash = 'from=54301&to=54341'")
    page.reload()
    expect(card(page, "loss")).to_have_attribute("data-points", "41")
    area.hover()
    expect(page.locator(".tooltip")).to_contain_text("step 54,321r1000")
    page.mouse.move(0, 0)
    card(page, "loss").locator(".plot").press("+")
    expect(card(page, "loss")).to_have_attribute("data-points", "21")
    page.go_back()
    expect(card(page, "loss")).to_have_attribute("data-points", "41")
    page.get_by_role("button", name="Reset zoom").click()
    expect(page).not_to_have_url(re.compile("from="))


def test_runs_are_filtered_sorted_and_compared(page, dashboard, td):
    for name, lr, loss in [("a", 0.1, 3), ("b", 0.01, math.nan), ("c", 0.001, 1), ("d e", 1, 20)]:
        td.set_run(name, {"lr": lr, "opt": {"kind": "sgd" if lr > 0.05 else "adam"}})
        td.log(name, {"loss": loss, "time (s)": lr * 10})
    page.goto(dashboard.url)
    expect(legend(page, "loss")).to_have_text(["d e", "c", "b", "a"])
    for text, names in [
        ("lr<0.05", ["c", "b"]),
        ("opt/kind=SGD loss <= 3", ["a"]),
        ('"time (s)">=1 -"d e"', ["a"]),
        ("opt/kind!=a* lr=1e0", ["d e"]),
        ("loss=nan", ["b"]),
        ("", ["d e", "c", "b", "a"]),
        ("loss=nan", ["b"]),
    ]:
        page.get_by_label("Filter runs").fill(text)
        expect(legend(page, "loss")).to_have_text(names)
    for text, said in [("lr<", "cannot read `lr<`"), ("rl<1", "No run has “rl”"), ("", "4 runs")]:
        page.get_by_label("Filter runs").fill(text)
        expect(page.locator("aside summary")).to_contain_text(said)

    page.get_by_role("link", name="Runs").click()
    for order in [["c", "a", "d e", "b"], ["d e", "a", "c", "b"]]:
        page.get_by_title("Sort by loss").click()
        expect(page.locator("tbody th")).to_have_text(order)
    page.get_by_label("b", exact=True).uncheck()
    page.get_by_label("d e", exact=True).press("Space")
    page.get_by_role("link", name="Compare 2 runs").click()
    expect(legend(page, "loss", "li")).to_have_text(["c1", "a3"])
    expect(page).to_have_url(re.compile("run=c&run=a"))
    page.reload()
    expect(legend(page, "loss", "li")).to_have_text(["c1", "a3"])


def test_names_full_of_html_stay_text(page, dashboard, td):
    td.set_run(HTML, {HTML: HTML, "status": HTML})
    td.log(HTML, {HTML: 1, "__proto__": 2, f"{HTML}!": HTML})
    td.create(f"b{HTML}", attrs={HTML: HTML})
    td.append(f"b{HTML}", {HTML: HTML})

    def shows_as_text(selector):
        expect(page.locator(selector).last).to_contain_text(HTML)
        assert page.locator("main img, main b, .tooltip img, .tooltip b").count() == 0

    page.goto(dashboard.url + "&plain=1")
    expect(legend(page, "__proto__", ".number")).to_have_text(["2"])
    page.locator(".u-over").first.hover()
    for selector in [".tooltip", ".legend", ".run-list", ".cards"]:
        shows_as_text(selector)
    for link, selector in [
        ("Media", "figure pre"),
        ("Runs", "td.status"),
        ("Buffers", "tbody th"),
    ]:
        page.get_by_role("link", name=link).click()
        shows_as_text(selector)
    page.locator("tbody a").click()
    for selector in [".rows td", ".rows thead", ".facts dd", ".spec", ".trail"]:
        shows_as_text(selector)


def test_awkward_curves_are_drawn(page, dashboard, log_curve):
    curves = {
        "odd": ([1, math.nan, math.inf, -math.inf, 3], None),
        "one": ([5], None),
        "far": ([1, 2, 3], 2**62 + np.arange(3)),
        "ends": ([1, 2], [-(2**63), 2**63 - 1]),
        "vast": ([1e-300, 1.7e308, -1.7e308], None),
        "flat": ([1, 1 + 2e-16, 1], None),
    }
    for key, (values, steps) in curves.items():
        log_curve("r", key, values, steps, workers=np.arange(len(values)) % 2)
    page.set_viewport_size({"width": 1500, "height": 800})
    for settings in ["", "&x=time&workers=1&typical=1", "&x=elapsed&log=1&smooth=0.9"]:
        page.goto("about:blank")
        page.goto(dashboard.url + settings)
        for key, (values, _) in curves.items():
            expect(card(page, key)).to_have_attribute("data-points", str(len(values)))
            wait_until(lambda key=key: coloured_pixels(card(page, key)) > 8, f"ink in {key}", 30)
        expect(card(page, "odd")).to_contain_text("3 not finite")
        if "workers" in settings:
            expect(legend(page, "far", "li")).to_have_text(["worker 03", "worker 12"])


def test_only_charts_in_view_are_fetched_and_an_idle_page_asks_nothing(page, dashboard, td):
    td.log("r", {f"k{index}": index for index in range(3000)})
    asked = []
    page.on("request", lambda sent: asked.append(sent.url))
    page.clock.install()
    page.goto(dashboard.url)
    expect(page.locator("#status")).to_have_text("live")
    expect(legend(page, "k0", ".number")).to_have_text(["0"])
    assert len({re.search(r"key=\w+", url)[0] for url in asked if "series" in url}) <= 9
    page.get_by_label("Filter metrics").fill("k2999")
    td.log("r", {"k2999": -1})
    expect(legend(page, "k2999", ".number")).to_have_text(["-1"])
    expect(card(page, "k2999")).to_have_attribute("data-points", "2")

    def asks_nothing_for_a_minute():
        asked.clear()
        page.clock.run_for(60_000)
        page.wait_for_timeout(700)
        return asked == []

    # The news of that last log may come after the page has read its row.
    wait_until(asks_nothing_for_a_minute, "the page to rest", 30)


def test_the_first_chart_does_not_wait_for_all_the_runs(page, dashboard, td):
    for index in range(1000):
        td.log(f"r{index:03}", {"loss": index}, wait=False)
    td.flush()
    # The rest of the runs are read once this stream opens.
    page.route(re.compile("api/changes"), lambda route: route.abort())
    page.goto(dashboard.url)
    expect(page.locator("html")).to_have_attribute("data-ready", re.compile(r"\d+"))
    expect(page.locator("#status")).to_have_text("offline")
    expect(page.locator("summary")).to_have_text("350 runs so far · 8 shown")
    page.unroute_all()
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".toolbar")).to_contain_text("1,000 runs")
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_title("Sort by loss").click()
    page.get_by_role("button", name="Tick top 8").click()
    page.get_by_role("link", name="Compare 8 runs").click()
    expect(legend(page, "loss", ".number")).to_have_text(list("76543210"))


def test_a_page_without_the_token_shows_no_data_until_it_gets_one(page, dashboard, td):
    td.log("private", {"loss": 1})
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto(dashboard.url.partition("#")[0])
    expect(page.locator("main")).to_contain_text("This page needs its token")
    assert "private" not in page.content()
    page.goto(dashboard.url)
    expect(legend(page, "loss")).to_have_text(["private"])
    assert page.evaluate("document.documentElement.scrollWidth") == 320
