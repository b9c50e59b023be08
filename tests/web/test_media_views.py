"""The Media and Buffers views, in real browsers."""

import base64
import io
import math
import re
from contextlib import chdir

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from tensord import wandb

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy

WIDE = {"width": 1500, "height": 1300}
MARKDOWN = """# Report
**bold** <unk> <script>alert(1)</script> <img src=x onerror=alert(1)> <b style="color: red">

[good](https://example.invalid/a) [bad](javascript:alert(1)) [inner](#token=x)
![far](https://example.invalid/far.png)

| a | b |
|---|--:|
| one<br>two | 2 |
"""
# A few frames of 32 by 16 pixels, as WebM.
FILM = base64.b64decode(
    "GkXfo59ChoEBQveBAULygQRC84EIQoKEd2VibUKHgQRChYECGFOAZwH/////////FUmpZpkq17GDD0JATYCGQ2hyb21l"
    "V0GGQ2hyb21lFlSua7yuuteBAXPFh718EnZfvLaDgQFV7oEBhoVWX1ZQOOCdsIEguoEQU8CBAVWwkFWxgQFVuYECVbqB"
    "DVW7gQEfQ7Z1Af/////////ngQCg36GkgQAAADACAJ0BKiAAEAAABwiFhYiZhIgBJBAASI9cAP7/uv9AdaG2prTugQGl"
    "r5ACAJ0BKiAAEAAABwiFhYiZhIgBJBAASI0AZsnJAP7//pQf/8R7v/9Lp//ouAAAoLehloEAHADRAQAAEAkgAMAAwsF/"
    "oABCAAB1oZmml+6BAaWS0QEAABAJIADAAMLBf6AAQgAA+4EAoLehloEAMQDRAQAAEAkgAMAAwsF/oABCAAB1oZmml+6B"
    "AaWS0QEAABAJIADAAMLBf6AAQgAA+4EcoLehloEAVwDRAQAAEAkgAMAAwsF/oABCAAB1oZmml+6BAaWS0QEAABAJIADA"
    "AMLBf6AAQgAA+4ExoLehloEAbADRAQAAEAkgAMAAwsF/oABCAAB1oZmml+6BAaWS0QEAABAJIADAAMLBf6AAQgAA+4FX"
)
# The share of the canvas's width in which bars stand.
BARS_WIDTH = """canvas => {
    const y = Math.round(canvas.height * 0.7);
    const {data} = canvas.getContext("2d").getImageData(0, y, canvas.width, 1);
    return data.filter((alpha, i) => i % 4 == 3 && alpha > 190).length / canvas.width;
}"""


@pytest.fixture(scope="module")
def td(shared_dashboard):
    return shared_dashboard.td


@pytest.fixture(scope="module")
def page(open_shared_page, shared_dashboard):
    page = open_shared_page(shared_dashboard, viewport=WIDE, timezone_id="Asia/Tokyo")
    page.goto(shared_dashboard.url)
    expect(page.locator("#status")).to_have_text("live")
    return page


def visit(page, settings, size=WIDE):
    page.set_viewport_size(size)
    page.evaluate("settings => { location.hash = settings }", settings)


def show(page, run, size=WIDE):
    """Opens a run's media, and gives a function from a key to its card."""
    visit(page, f"view=media&picked=1&run={run}", size)
    return lambda key: page.locator(f'[data-name="{run}/{key}"]')


@pytest.fixture(scope="module")
def everything(td, tmp_path_factory):
    with (
        chdir(tmp_path_factory.mktemp("logs")),
        tensord.SummaryWriter("p/all", client=td) as writer,
    ):
        writer.add_text("text", MARKDOWN, 0)
        writer.add_image("image", np.ones((3, 4, 20)), 0)
        writer.add_audio("sound", np.sin(np.arange(4000)), 0, sample_rate=8000)
        writer.add_pr_curve("pr", np.array([0, 1, 0, 1]), np.array([0.1, 0.3, 0.6, 0.9]), 0)
        writer.add_embedding(np.eye(3, 5), ["cat", "dog", "cat"], global_step=0, tag="words")
    with wandb.init(project="p", name="wandb", client=td, system=False):
        pictures = [wandb.Image(np.eye(side), caption=f"<b>{side}") for side in (8, 16, 24)]
        rows = [["b10", 9, pictures[0]], ["=b9", None, None], ["a", 10, None], ["c", -math.inf, 1]]
        wandb.log(
            {
                "samples": pictures,
                "film": wandb.Video(io.BytesIO(FILM), caption="a film"),
                "gif": wandb.Video(np.zeros((2, 3, 6, 10), np.uint8)),
                "noise": wandb.Audio(b"no sound at all"),
                "scores": wandb.Table(["word", "score", "picture"], rows),
            }
        )


def panel(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def test_everything_that_a_summary_writer_logs_is_shown(everything, page):
    card = show(page, "p/all")
    expect(card("image")).to_contain_text("20 × 4 pixels")
    expect(card("sound").locator("audio")).to_have_js_property("duration", 0.5)
    expect(card("pr")).to_contain_text("Average precision 0.833")
    card("pr").locator(".u-over").hover(position={"x": 150, "y": 2})
    expect(card("pr").locator(".pointed")).to_contain_text("precision 1 · recall 0.5 · TP 1 · FP 0")
    expect(card("words").locator(".classes .name")).to_have_text(["cat", "dog"])

    text = card("text").locator(".markdown")
    expect(text.locator("h1, strong, td")).to_have_text(["Report", "bold", "onetwo", "2"])
    expect(text).to_contain_text("<unk> <script>alert(1)</script> <img src=x onerror=alert(1)> <b")
    expect(text.locator("a[href][target=_blank]")).to_have_text(["good", "far"])
    assert text.locator("script, img, b, [style]").count() == 0
    assert text.locator("a[href], td br, [align=right]").count() == 5
    page.get_by_label("Plain text").check()
    expect(card("text").locator("pre")).to_have_text(MARKDOWN)


def test_everything_that_wandb_logs_is_shown(everything, page):
    card = show(page, "p/wandb")
    expect(card("samples").locator("li")).to_have_text(["<b>8", "<b>16", "<b>24"])
    expect(card("film").locator("video")).to_have_js_property("videoWidth", 32)
    expect(card("gif")).to_contain_text("10 × 6 pixels")
    expect(card("noise").get_by_role("link")).to_have_text("Save 15 B")
    card("samples").get_by_role("img", name="<b>16").click()
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 16)
    page.get_by_role("button", name="Close").click()

    expect(card("scores").locator("td img")).to_have_js_property("naturalWidth", 8)
    for column, words in [
        ("score", ["c", "b10", "a", "=b9"]),
        ("score", ["a", "b10", "c", "=b9"]),
        ("word", ["=b9", "a", "b10", "c"]),
    ]:
        card("scores").get_by_title(f"Sort by {column}").click()
        expect(card("scores").locator("td:first-child")).to_have_text(words)


def test_text_that_is_too_hard_as_markdown_stays_plain(page, td):
    texts = {"deep": ">" * 40_000, "stars": "**a* " * 10_000}
    td.log("babble", texts)
    card = show(page, "babble")
    for key, text in texts.items():
        expect(card(key).locator("pre")).to_have_text(text)


def test_a_table_keeps_its_order_from_step_to_step_and_can_be_saved(page, td):
    def log(count):
        rows = [[f"={n}", n] for n in range(count)]
        td.run("tables").log({"t": tensord.Table(["formula", "n"], rows)})

    log(2)
    card = show(page, "tables")("t")
    card.get_by_role("button", name="n", exact=True).dblclick()
    log(150)
    expect(card.locator("td:last-child")).to_have_text([str(n) for n in range(149, 49, -1)])
    card.get_by_role("button", name="More rows").click()
    expect(card.locator("tbody tr")).to_have_count(150)
    with page.expect_download() as saved:
        card.get_by_role("button", name="Save as CSV").click()
    lines = saved.value.path().read_text("utf-8-sig").splitlines()
    assert (len(lines), lines[:2]) == (151, ['"formula","n"', '"\'=149",149'])


def test_the_slider_goes_by_step_and_follows_the_last(page, td):
    for step in (20, 30, 10):
        td.log("late", {"note": f"text {step}"}, step=step)
    card = show(page, "late")("note")
    expect(card).to_contain_text("text 30 step 30")
    for key, step in [("ArrowLeft", 20), ("ArrowLeft", 10), ("ArrowRight", 20)]:
        card.get_by_role("slider").press(key)
        expect(card).to_contain_text(f"text {step} step {step}")
    td.log("late", {"note": "text 5"}, step=5)
    expect(page).to_have_url(re.compile("note=0"))
    page.reload()
    expect(card.get_by_role("slider")).to_have_value("2")
    expect(card).to_contain_text("text 20 step 20")
    card.get_by_role("slider").press("End")
    td.log("late", {"note": "text 40"}, step=40)
    expect(card).to_contain_text("text 40 step 40")


def test_arrays_show_their_shape_range_and_frames_with_names_in_full_on_a_phone(page, td):
    long = "validation/" + "long_name_" * 6
    matrix = np.zeros((1000, 1000), np.float32)
    matrix[333, 777], matrix[1, 1] = -123456.7, math.nan
    with td.run("arrays") as run:
        for step, width in enumerate([100, 10, 1]):
            run.log({"weights": tensord.Histogram(np.linspace(-width, width, 640))}, step=step)
        run.log({f"{long}1": matrix, f"{long}2": np.arange(4).repeat(84 * 84).reshape(4, 84, 84)})
    card = show(page, "arrays", {"width": 360, "height": 1600})
    bars = card("weights").locator("canvas")
    wait_until(lambda: bars.evaluate(BARS_WIDTH) > 0.5, "bars across the plot", 30)
    expect(card(f"{long}1").locator(".scale")).to_have_text("-1234570")
    expect(card(f"{long}1")).to_contain_text("1 not finite")
    for index in range(4):
        card(f"{long}2").locator("canvas").nth(index).hover()
        expect(card(f"{long}2").locator(".pointed")).to_have_text(re.compile(f": {index}$"))
    overflowing = "all => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.innerText)"
    assert page.locator("html, .card :is(h2, figcaption)").evaluate_all(overflowing) == []


def test_media_that_cannot_be_reached_are_not_said_to_be_missing(open_page, shared_dashboard, td):
    page = open_page(shared_dashboard)
    td.log("away", {"note": "here"})
    page.route(re.compile("/api/"), lambda route: route.abort())
    page.goto(f"{shared_dashboard.url}&view=media&picked=1&run=away")
    expect(page.locator("#status")).to_have_text("offline")
    expect(page.locator(".content .note")).to_have_text("Reading the runs…")
    page.unroute_all()
    expect(page.locator(".markdown")).to_have_text("here")


def test_buffers_follow_their_rows_and_go_to_any(page, td):
    name = "matrices"
    visit(page, f"view=buffers&names={name}")
    expect(page.locator("main")).to_contain_text("No name matches")
    td.append(name, np.eye(2))
    page.get_by_role("link", name=name).click()
    expect(page.locator(".spec")).to_have_text("float64[2, 2]")
    td.extend(name, np.arange(1.0, 100_100).repeat(4).reshape(-1, 2, 2))
    expect(panel(page, "Row 100,099")).to_be_visible()
    page.get_by_label("Go to row").fill("1e5")
    page.get_by_label("Go to row").press("Enter")
    expect(page.locator(".rows tbody th").first).to_have_text("100,000")
    panel(page, "Row 100,000").locator("canvas").hover()
    expect(panel(page, "Row 100,000").locator(".pointed")).to_contain_text("]: 100000")
    td.drain(name)
    expect(page.locator(".detail")).to_contain_text("It is empty.")
    expect(page.locator(".card:visible, .rows:visible")).to_have_count(0)


def test_a_histogram_has_all_rows_of_the_chosen_field_and_no_other(page, td):
    for at in range(267):
        row = {"r": math.nan if at < 2 else 1.0, "close": 1 + at % 2 * 2e-16}
        td.append("replay", row | {"x": np.zeros(1 << 20, np.uint8)})
    visit(page, "view=buffers&buffer=replay&column=0")
    expect(panel(page, "Histogram of r").locator(".about > *")).to_have_text(
        ["267 values", "2 not finite"]
    )
    held, released = [], False
    page.route(
        "**/api/histogram?*", lambda sent: sent.continue_() if released else held.append(sent)
    )
    page.get_by_label("Field").select_option("close")
    chosen = panel(page, "Histogram of close")
    expect(chosen.locator("figure")).to_have_text("Counting…")
    released = True
    for request in held:
        request.continue_()
    expect(chosen.locator(".about > *")).to_have_text(["267 values", "Distance from 1"])
    chosen.locator(".u-over").hover(position={"x": 100, "y": 50})
    expect(chosen.locator(".pointed")).to_have_text("1 to 1.0000000000000002: 134")
    page.unroute_all(behavior="wait")
    td.delete("replay")


def test_an_accumulator_shows_values_or_that_it_is_empty(page, td):
    td.accumulate("grad", [1.0, 3.0], op="mean")
    visit(page, "view=buffers&buffer=grad")
    expect(page.locator(".rows td")).to_have_text("[1, 3]")
    expect(panel(page, "Histogram")).to_contain_text("2 values")
    td.take("grad")
    expect(page.locator(".detail")).to_contain_text(re.compile("Contributions0.*It is empty"))
    expect(page.locator(".card:visible, .rows:visible")).to_have_count(0)


def test_right_to_left_words_keep_their_order_in_a_buffers_name(page, td):
    first, last = "خسارة", "التدريب"
    td.append(f"rtl/{first} loss {last}", 1)
    visit(page, "view=buffers&names=rtl/")
    left_of = """(link, word) => {
        const texts = document.createNodeIterator(link, NodeFilter.SHOW_TEXT);
        let text, range = new Range();
        do text = texts.nextNode(); while (!text.data.includes(word));
        range.setStart(text, text.data.indexOf(word));
        range.setEnd(text, text.data.indexOf(word) + word.length);
        return range.getBoundingClientRect().left;
    }"""
    lefts = [page.locator("tbody a").evaluate(left_of, word) for word in (last, "loss", first)]
    assert lefts == sorted(lefts)


def test_a_metrics_times_are_dates(page, td):
    for seconds in 1_700_000_000.25, 1_700_000_600:
        td.log("timed", {"loss": 1}, time=seconds)
    visit(page, "view=buffers&buffer=timed/loss&column=1")
    expect(page.locator(".rows td").nth(1)).to_have_text("2023-11-15 07:13:20.250")
    expect(panel(page, "Histogram of time")).to_contain_text("Time since 2023-11-15 07:13:20")
