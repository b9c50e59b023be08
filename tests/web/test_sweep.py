"""The table of runs, the Sweep view and a run's page, in real Chromium."""

import csv
import math
import random
import re
import statistics

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.heavy

ARABIC = "تجربة resnet الأخيرة"


@pytest.fixture
def visit(sweep, open_page):
    def go(settings, **options):
        page = open_page(sweep, **options)
        page.goto(f"{sweep.url}&{settings}")
        expect(page.locator("#status")).to_have_text("live")
        return page

    return go


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return download.value.path()


def records(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def ticked(page):
    return page.locator(":is(tbody tr, .run-list li):has(:checked) .name")


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def centre(locator, right=0, down=0):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down


def test_the_best_are_ticked_by_a_metric_that_is_filtered_away(visit):
    page = visit("view=runs")
    headings = "Run Status lr seed acc loss Step Updated data system/cpu_percent"
    expect(page.locator("thead .name")).to_have_text(headings.split())
    page.get_by_title("Sort by loss").click()
    page.get_by_label("Filter columns").fill("seed")
    expect(page.locator(".toolbar")).to_contain_text("sorted by loss")
    page.get_by_role("button", name="Tick top 8").click()
    expect(ticked(page)).to_have_text(["a0", "a1", "a2", "b0", "b1", "b2", "c0", "c1"])


def test_a_group_has_a_row_with_its_mean_and_spread(visit):
    page = visit("view=runs&columns=loss seed")
    page.get_by_label("Group by").select_option("lr")
    expect(page.locator("tbody .name")).to_have_text(["lr=0.001", "lr=0.01", "lr=0.1", "lr=1"])
    losses = ["1.1 ± 0.1", "2.1 ± 0.1", "3.1 ± 0.1", "4.05 ± 0.071 (2 of 3)"]
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(losses)
    expect(page.locator("tbody tr").first).to_contain_text("3 values")
    expect(page.get_by_role("link", name="Compare 12 runs")).to_be_visible()

    worst = records(saved(page, "CSV"))[-1]
    assert (worst["Group"], worst["Runs"], worst["loss n"]) == ("lr=1", "3", "2")
    assert float(worst["loss std"]) == pytest.approx(statistics.stdev([4, 4.1]))

    page.get_by_title("Sort by loss").dblclick()
    page.get_by_label("lr=0.1", exact=True).uncheck()
    page.get_by_role("button", name="lr=0.01").click()
    expect(ticked(page)).to_have_text(["lr=1", "lr=0.01", "b2", "b1", "b0", "lr=0.001"])
    page.get_by_label("Remove lr").click()
    expect(page.locator("tbody tr")).to_have_count(12)
    expect(ticked(page)).to_have_count(9)


def test_brushes_tick_runs_and_what_differs_follows(visit):
    page = visit("view=sweep&result=metric:loss", viewport={"width": 1300, "height": 1000})
    expect(page.locator(".axis .title")).to_have_text(["lr", "seed", "loss"])
    expect(page.locator(".parallel .mark")).to_have_count(12)
    expect(page.locator(".axis.result .tick")).to_have_text(["1", "2", "3", "4", "NaN"])

    def brush(column, first, last):
        axis = page.locator(f'[data-column="{column}"]')
        x, _ = centre(axis.locator(".strip"))
        ends = (centre(axis.get_by_text(text, exact=True))[1] for text in (first, last))
        drag(page, (x, next(ends) + 8), (x, next(ends) - 8))

    brush("attr:lr", "0.01", "0.1")
    expect(ticked(page)).to_have_text(["c2", "c1", "c0", "b2", "b1", "b0"])
    brush("attr:seed", "1734567891", "1734567891")
    expect(ticked(page)).to_have_text(["c1", "b1"])
    differences = page.locator(".differences tbody")
    expect(differences.locator("th")).to_have_text(["lr", "acc", "loss"])
    expect(differences.locator("tr").last.locator("td")).to_have_text(["3.1", "2.1"])

    def dot(run):
        return page.locator(f'.scatter [data-run="{run}"]')

    drag(page, centre(dot("a0"), -8, 8), centre(dot("b0"), 8, -2))
    expect(ticked(page)).to_have_text(["b0", "a2", "a1", "a0"])
    expect(page.locator(".scatter .lit")).to_have_count(4)
    assert saved(page, "Scatter plot as PNG").read_bytes().startswith(b"\x89PNG")
    rows = records(saved(page, "Scatter plot as CSV"))
    assert {"Run": "d2", "lr": "1", "loss": "NaN"} in rows and len(rows) == 12
    page.get_by_role("button", name="Clear brushes").click()
    expect(page.locator(".scatter .lit")).to_have_count(12)
    dot("d2").click()
    expect(page.locator(".trail")).to_have_text("Runsd2")


def test_a_run_has_a_page(visit):
    page = visit("view=runs&group=lr&filter=lr<1&open=d2")
    expect(page.get_by_label("Error")).to_have_text("FloatingPointError: the loss is NaN")
    expect(page.get_by_label("Settings").locator("td")).to_have_text(["mnist", "1", "1734567892"])
    expect(page.get_by_label("Origin")).to_contain_text("Took1m30s")
    expect(page.get_by_label("Origin")).to_contain_text("Commandpython train.py --lr 1")
    expect(page.get_by_label("Results").locator("tbody th")).to_have_text(["acc", "loss"])
    expect(page.locator(".curve")).to_have_attribute("data-key", "system/cpu_percent")
    expect(page.locator(".legend li")).to_have_text(["d250"])
    page.get_by_role("link", name="Its charts").click()
    expect(page.locator('[data-key="acc"] .legend .name')).to_have_text(["d2"])
    page.evaluate("location.hash = 'view=runs&open=gone'")
    expect(page.locator("main")).to_contain_text("There is no such run")


def test_integers_are_exact_and_in_the_order_of_the_daemon(page, dashboard, td):
    draw = random.Random(17)
    seeds = [base + offset for base in (1734567890, 2**53, -(2**62), 2**63) for offset in (0, 1)]
    seeds += [0.5, -3, 1e30, *(draw.randrange(-(2**63), 2**63) >> bits for bits in range(0, 60, 4))]
    for index, seed in enumerate(draw.sample(seeds, len(seeds))):
        td.set_run(f"r{index}", {"seed": seed})
    td.set_run("nan", {"seed": math.nan})
    page.goto(f"{dashboard.url}&view=runs")
    for order in "seed", "-seed":
        page.get_by_title("Sort by seed").click()
        names = [run["name"] for run in td.runs(order=order)]
        expect(page.locator("tbody th")).to_have_text(names)
    cells = page.locator("tbody td:nth-child(3)")
    shown = [str(seed).replace("e+", "e") for seed in sorted(seeds, reverse=True)]
    expect(cells).to_have_text([*shown, "NaN"])
    assert [row["seed"] for row in records(saved(page, "CSV"))][1:-1] == shown[1:]
    for seed in 1734567891, 2**53 + 1:
        page.get_by_label("Filter runs").fill(f"seed={seed}")
        expect(page.locator("tbody td:last-child")).to_have_text([str(seed)])


def test_text_stays_text_in_the_csv_file(page, dashboard, td):
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1"]
    plain = ['say "a, b"\nand 损失', "1e5"]
    for index, text in enumerate(formulas + plain):
        td.set_run(f"r{index}", {"=note": text, "loss": "mse"})
        td.log(f"r{index}", {"loss": -1 / 3})
    page.goto(f"{dashboard.url}&view=runs&sort=name")
    rows = records(saved(page, "CSV"))
    assert [row["'=note"] for row in rows] == [f"'{text}" for text in formulas] + plain
    assert (rows[0]["loss"], float(rows[0]["last(loss)"])) == ("mse", -1 / 3)


def test_a_phone_shows_whole_names_in_their_own_direction(open_page, dashboard, td):
    names = [f"{'imagenet_resnet50_' * 5}{end}" for end in "ab"] + [ARABIC]
    for index, name in enumerate(names):
        td.set_run(name, {f"attr{key}": index for key in range(40)})
        td.log(name, {"loss": index})
    page = open_page(dashboard, viewport={"width": 360, "height": 700}, has_touch=True)
    page.goto(f"{dashboard.url}&view=runs")
    expect(page.get_by_title("Sort by loss")).to_be_in_viewport()
    for view, selector in [("Runs", "tbody .name"), ("Sweep", ".differences thead .name")]:
        page.get_by_role("link", name=view, exact=True).tap()
        shown = page.locator(selector)
        expect(shown).to_have_text(names[::-1])
        is_cut = "all => all.some(n => n.scrollWidth > n.clientWidth + 1)"
        assert not shown.evaluate_all(is_cut)
        expect(shown.first).to_have_css("direction", "rtl")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    shown.first.tap()
    expect(page).to_have_url(re.compile("open="))
