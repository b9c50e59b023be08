"""The Charts view, in a real browser."""

import csv
import io
import math
import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from tensord import wandb

pytest.importorskip("playwright.sync_api")

from .test_browser import card, coloured_pixels, expect, legend

pytestmark = pytest.mark.heavy


@pytest.fixture
def dashboard(shared_dashboard):
    for run in shared_dashboard.td.runs():
        shared_dashboard.td.delete_run(run["name"])
    return shared_dashboard


@pytest.fixture
def td(dashboard):
    return dashboard.td


def zoom_of(page):
    settings = parse_qs(urlsplit(page.evaluate("location.href")).fragment)
    return [float(settings[end][0]) for end in ("from", "to") if end in settings]


def spot(page, key, share, down=0.5):
    box = card(page, key).evaluate("card => card.querySelector('.u-over').getBoundingClientRect()")
    return box["x"] + box["width"] * share, box["y"] + box["height"] * down


def drag(page, start, stop):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*stop, steps=3)
    page.mouse.up()


def expect_tooltip(page, key, share, rows):
    """Points until it is so, as a tooltip does not follow the points that arrive under it."""

    def shown():
        page.mouse.move(*spot(page, key, share))
        tooltip = page.locator(".tooltip")
        texts = tooltip.locator("strong, tr").all_text_contents()
        return tooltip.is_visible() and re.fullmatch(rows, "|".join(filter(None, texts)))

    expect(legend(page, key).first).to_be_visible()
    wait_until(shown, f"the tooltip {rows}", 30)


def expect_zoom(page, ends, slack=0):
    wait_until(lambda: zoom_of(page) == pytest.approx(ends, abs=slack), f"the zoom {ends}", 30)


def colours(page, key):
    pairs = legend(page, key, "li").evaluate_all(
        "all => all.map(li => [li.children[1].textContent, li.firstChild.style.background])"
    )
    return dict(pairs)


def ink(page, key):
    return coloured_pixels(card(page, key))


def saved(page, kind, title):
    with page.expect_download() as download:
        page.get_by_label(f"Save as {kind}: {title}").click()
    return download.value.path().read_bytes()


def saved_rows(page, title):
    return list(csv.reader(io.StringIO(saved(page, "CSV", title).decode("utf-8-sig"))))


def test_the_right_edge_is_the_last_step_and_a_mouse_pans(page, dashboard, log_curve):
    log_curve("r", "loss", np.where(np.arange(1_000_000) == 998_765, 1000, 1))
    page.goto(dashboard.url)
    expect_tooltip(page, "loss", 1, r"steps 99\d,\d+ – 999,999\|r1\.\d+1 – 1000")
    drag(page, spot(page, "loss", 0.98), spot(page, "loss", 1.01))
    expect_zoom(page, [980_000, 999_999], slack=2000)
    first, last = zoom_of(page)
    assert last == 999_999

    half = (last - first) / 2
    drag(page, spot(page, "loss", 0.25, 1.04), spot(page, "loss", 0.75, 1.04))
    expect_zoom(page, [first - half, last - half], slack=400)
    assert np.diff(zoom_of(page)) == last - first
    page.go_back()
    expect_zoom(page, [first, last])
    page.keyboard.down("Shift")
    drag(page, spot(page, "loss", 0.75), spot(page, "loss", 0.25))
    expect_zoom(page, [first + half, last + half], slack=400)


def test_fingers_pan_and_pinch_and_quick_keys_all_count(page, dashboard, log_curve):
    log_curve("r", "loss", np.arange(4000))
    page.goto(dashboard.url + "&from=1000&to=2000")
    expect(legend(page, "loss")).to_have_text(["r"])
    screen = page.context.new_cdp_session(page)

    def touch(*moments):
        for kind, shares in zip(["Start", "Move", "End"], [*moments, []], strict=True):
            places = [dict(zip("xy", spot(page, "loss", s), strict=True)) for s in shares]
            points = [{"id": finger, **place} for finger, place in enumerate(places)]
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    touch([0.7], [0.2])
    expect_zoom(page, [1500, 2500], slack=10)
    touch([0.4, 0.6], [0.3, 0.7])
    expect_zoom(page, [1750, 2250], slack=15)

    page.evaluate("location.hash = 'from=0&to=64'")
    expect(card(page, "loss")).to_have_attribute("data-points", "65")
    page.route("**/api/series*", lambda route: None)
    before = page.evaluate("history.length")
    for _ in range(12):
        card(page, "loss").locator(".plot").press("+")
    expect_zoom(page, [32, 33])
    assert page.evaluate("history.length") == before + 6


def test_each_value_has_its_own_step_and_sparse_lines_cross_a_zoom(page, dashboard, log_curve):
    log_curve("often", "loss", np.full(101, 0.123456789), np.arange(0, 1001, 10))
    log_curve("seldom", "loss", [5, 7.000001], [0, 1000])
    page.goto(dashboard.url)
    expect_tooltip(page, "loss", 0.52, r"seldom7\.000001step 1,000\|often0\.123456789step 520")
    expect_tooltip(page, "loss", 0.001, r"step 0\|seldom5\|often0\.123456789")
    page.evaluate("location.hash = 'from=402&to=408&picked=1&run=seldom'")
    page.reload()
    expect(legend(page, "loss", "li")).to_have_text(["seldom7"])
    wait_until(lambda: ink(page, "loss") > 500, "a line across the chart", 30)


def test_workers_have_their_last_value_and_keep_their_colours(page, dashboard, log_curve):
    for worker, last in enumerate([1000, math.nan, 2]):
        steps = np.arange(5000) if worker else np.arange(100)
        log_curve("a", "loss", np.where(steps == steps[-1], last, 1), workers=worker)
    page.goto(dashboard.url + "&workers=1")
    expect(legend(page, "loss", ".number")).to_have_text(["1000", "NaN", "2"])
    whole = colours(page, "loss")
    page.evaluate("location.hash = 'workers=1&from=200&to=300'")
    expect(card(page, "loss")).to_have_attribute("data-points", "202")
    expect(legend(page, "loss", ".number")).to_have_text(["NaN", "2"])
    assert colours(page, "loss").items() < whole.items()
    log_curve("b", "loss", [1, 2, 3], [250] * 3, workers=[0, 1, 2])
    expect(legend(page, "loss")).to_have_count(5)
    assert len(set(colours(page, "loss").values())) == 5


def test_runs_keep_their_colours_and_a_deleted_one_dims_nothing(page, dashboard, td, log_curve):
    for run in "abc":
        log_curve(run, "loss", np.arange(50) + 10 * ord(run))
    page.goto(dashboard.url)
    expect(legend(page, "loss")).to_have_text(["c", "b", "a"])
    first = colours(page, "loss")
    log_curve("d", "loss", np.arange(50) + 1000)
    expect(legend(page, "loss")).to_have_text(["d", "c", "b", "a"])
    page.get_by_label("b", exact=True).uncheck()
    expect(page).to_have_url(re.compile("run="))
    page.reload()
    page.get_by_label("b", exact=True).check()
    expect(legend(page, "loss")).to_have_count(4)
    assert first.items() < colours(page, "loss").items()
    assert len(set(colours(page, "loss").values())) == 4

    # With the last of the list gone, no other run comes under the pointer.
    page.mouse.move(0, 0)
    page.get_by_label("d", exact=True).press("Space")
    expect(legend(page, "loss")).to_have_count(3)
    wait_until(lambda: ink(page, "loss") > 2000, "three lines", 30)
    page.get_by_label("a", exact=True).hover()
    wait_until(lambda: ink(page, "loss") < 1500, "two lines to be dimmed", 30)
    td.delete_run("a")
    expect(legend(page, "loss")).to_have_count(2)
    wait_until(lambda: ink(page, "loss") > 1500, "the others to come back", 30)


def test_three_settings_by_three_seeds_are_three_curves(page, dashboard, td, log_curve):
    for lr in (1, 2, 10):
        for seed in range(3):
            td.set_run(f"r{lr}-{seed}", {"lr": lr, "seed": seed})
            log_curve(f"r{lr}-{seed}", "loss", [0, lr * 10 + seed])
    page.goto(dashboard.url + "&group=lr")
    expect(legend(page, "loss", "li")).to_have_text(["lr=111", "lr=221", "lr=10101"])
    assert len(set(colours(page, "loss").values())) == 3
    rows = r"step 1\|lr=10101100 – 102, 3 runs\|lr=22120 – 22, 3 runs\|lr=11110 – 12, 3 runs"
    expect_tooltip(page, "loss", 0.9, rows)
    table = saved_rows(page, "loss")
    assert table[0][:8] == ["lr", "metric", "step", "last step", "mean", "min", "max", "std"]
    assert table[-1] == ["10", "loss", "1", "1", "101", "100", "102", "1", "3", "0"]
    td.log("r1-0", {"loss": math.nan}, step=2)
    expect(card(page, "loss")).to_have_attribute("data-points", "7")
    expect(legend(page, "loss", ".number")).to_have_text(["11.5", "21", "101"])
    page.evaluate("location.hash = 'group=seed&group=none&band=std'")
    expect(legend(page, "loss")).to_have_text([f"seed={seed}, no none" for seed in range(3)])


def test_metrics_choose_their_axis_or_the_user_does(page, dashboard, td):
    with wandb.init(project="p", name="r", client=td, system=False):
        wandb.define_metric("acc", step_metric="epoch", summary="max")
        wandb.define_metric("epoch", hidden=True)
        for step in range(30):
            wandb.log({"loss": step, "epoch": step // 10})
            if step % 10 == 9:
                wandb.log({"acc": [0.5, 0.75, 0.25][step // 10]})
    page.goto(dashboard.url)
    expect(page.locator(".curve h3")).to_have_text(["acc", "loss"])
    expect(card(page, "acc").locator(".chart-foot")).to_have_text("legend: highest · x: epoch")
    expect(legend(page, "acc", ".number")).to_have_text(["0.75"])
    expect_tooltip(page, "acc", 0.5, r"epoch 1\|p/r0\.75")
    drag(page, spot(page, "acc", 0.25), spot(page, "acc", 0.45))
    expect_zoom(page, [0.5, 0.9], slack=0.02)
    expect(card(page, "acc")).to_have_attribute("data-points", "2")
    expect(card(page, "loss")).to_have_attribute("data-points", "30")

    page.get_by_label("X axis").select_option("metric:epoch")
    expect_tooltip(page, "loss", 0.99, r"epoch 2\|p/r24\.520 – 29")
    page.get_by_role("button", name="Hidden").click()
    expect(card(page, "epoch")).to_have_attribute("data-points", "33")


def test_charts_hold_several_lines_fold_pin_and_are_saved(page, dashboard, td, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with tensord.SummaryWriter("=1+1", client=td) as writer:
        for step in range(2):
            writer.add_scalars("fit/loss", {"train": step / 3, "val": 2}, step)
    td.log("=1+1", {"fit/norms": [3.0, 4.0], "val/acc": 0.5})
    page.goto(dashboard.url)
    expect(legend(page, "fit/loss", "li")).to_have_text(["train0.3333", "val2"])
    expect(legend(page, "fit/norms", "li")).to_have_text(["[0]3", "[1]4"])
    assert [row[:5] for row in saved_rows(page, "fit/loss")[:3]] == [
        ["run", "metric", "step", "last step", "mean"],
        ["'=1+1", "fit/loss/train", "0", "0", "0"],
        ["'=1+1", "fit/loss/train", "1", "1", str(1 / 3)],
    ]
    image = pytest.importorskip("PIL.Image").open(io.BytesIO(saved(page, "PNG", "fit/loss")))
    pixels = np.asarray(image.convert("RGBA"), int)
    assert pixels[..., 3].min() == 255
    assert (pixels[40:500, :, 2] - pixels[40:500, :, 0] > 80).sum() > 900

    page.get_by_label("Pin: fit/norms").click()
    page.get_by_role("button", name="fit 1").click()
    expect(page).to_have_url(re.compile("fold="))
    page.reload()
    titles = page.locator(".section .name, .curve h3")
    expect(titles).to_have_text(["Pinned", "fit/norms", "fit", "val", "val/acc"])
    page.get_by_label("Filter metrics").fill("train")
    expect(titles).to_have_text(["Pinned", "fit/norms", "fit"])


def test_titles_are_whole_and_in_order_on_a_phone(page, dashboard, td):
    keys = [f"{'encoder.layers.attention.' * 3}{end}" for end in "qk"] + ["خسارة loss التدريب"]
    td.log("r", dict.fromkeys(keys, math.nan))
    page.set_viewport_size({"width": 360, "height": 1600})
    page.goto(dashboard.url)
    for key in keys:
        expect(card(page, key)).to_contain_text("1 not finite")
        title = card(page, key).locator("h3")
        expect(title).to_have_text(key)
        assert title.evaluate(
            "h => h.scrollWidth <= h.clientWidth && h.scrollHeight <= h.clientHeight"
        )
    expect(title).to_have_css("direction", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
