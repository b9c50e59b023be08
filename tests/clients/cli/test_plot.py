import json
import random
import re
import sys

import numpy as np
import pytest

from support.wire import metric_rows, tensor

NAN, INF, HUGE = float("nan"), float("inf"), sys.float_info.max


def log_curve(wire, run, key, values, steps=None):
    steps = range(len(values)) if steps is None else steps
    rows = metric_rows(steps, np.asarray(values, "float64"))
    wire.call("log_rows", run, key, rows)


def inked_columns(chart):
    """For each line of the plot, the columns that hold dots."""
    plots = re.findall("[│┤](.*)", chart)
    return [[i for i, cell in enumerate(plot) if "⠁" <= cell <= "⣿"] for plot in plots]


def test_a_whole_chart(tty, wire):
    log_curve(wire, "r", "x", [0, 10, 0], steps=[0, 10, 20])
    assert tty("plot", "r/x", columns=32, lines=8).output().splitlines() == [
        "━━━ r/x  last 0  min 0  max 10",
        "10 ┤           ⣀⠤⠒⠑⠢⢄⡀",
        " 5 ┤       ⣀⠤⠒⠉      ⠈⠑⠤⣀",
        "   │   ⢀⡠⠔⠊              ⠉⠒⢄⡀",
        " 0 ┤⡠⠔⠊⠁                    ⠈⠑⠢⢄",
        "   └┬─────────────┬────────────┬",
        "    0            10           20",
    ]


@pytest.mark.parametrize("name", ["r/x", "plain"])
def test_a_spike_is_kept(ctl, wire, name):
    values = np.ones(200_000)
    values[150_000] = 1000
    log_curve(wire, "r", "x", values)
    wire.call("extend", "plain", tensor(values))
    chart = ctl("plot", name)
    top, *_, bottom = inked_columns(chart)
    assert len(top) == 1 and abs(top[0] / len(bottom) - 0.75) < 0.02
    assert "max 1000" in chart
    series = ctl.json("plot", name)[name]
    assert (sum(series["count"]), max(series["max"])) == (200_000, 1000)


def test_values_that_are_not_finite_are_counted_and_the_rest_drawn(ctl, wire):
    log_curve(wire, "r", "x", [1, NAN, INF, -INF, 3])
    chart = ctl("plot", "r/x")
    assert "min 1  max 3  3 not finite" in chart
    top, *middle, bottom = inked_columns(chart)
    assert len(top) == 1 and bottom == [0] and not any(middle)


def test_any_values_fit_any_terminal(tty, wire):
    rng = random.Random(4)
    pool = [0, 1, -1, NAN, INF, -INF, HUGE, -HUGE, 5e-324, 1e-300, 1 + 2e-16, 1e9, 1e9 + 1]
    curves = [[value] for value in pool] + [
        rng.choices(pool, k=rng.choice([2, 2, 5])) for _ in range(50)
    ]
    for i, values in enumerate(curves):
        steps = rng.sample([-(2**63), -1, 0, 1, 2**62, 2**63 - 2, 2**63 - 1], len(values))
        log_curve(wire, f"r{i}", "x", values, steps)
        columns, lines = rng.randrange(32, 200), rng.randrange(6, 60)
        logarithmic = rng.random() < 0.3
        flags = ["--log-scale"] * logarithmic
        chart = tty("plot", f"r{i}", *flags, columns=columns, lines=lines).output()
        drawable = any(abs(v) < INF and (v > 0 or not logarithmic) for v in values)
        assert len(chart.splitlines()) == lines - 1, chart
        assert max(map(len, chart.splitlines())) <= columns, chart
        assert any(inked_columns(chart)) == drawable, (values, chart)
        assert not re.search("nan|inf", chart.split("\n", 1)[1], re.I), chart


def test_each_key_has_its_own_chart_where_there_is_room(tty, wire):
    for run in "ab":
        wire.call("log", run, {"loss": 1, "lr": 1e-4, "note": "not drawn"})
    roomy, cramped = (tty("plot", "?", lines=lines).output() for lines in (30, 14))
    assert (roomy.count("└"), cramped.count("└")) == (2, 1)
    assert re.findall(r"━ (. \S+)", roomy) == ["a a/loss", "b b/loss", "a a/lr", "b b/lr"]


def test_too_many_curves_are_counted(tty, wire):
    for i in range(30):
        wire.call("log", f"r{i}", {"loss": i})
    lines = tty("plot", "*/loss").output().splitlines()
    assert (len(lines), lines[-1]) == (23, "(23 more match)")


def test_one_worker(ctl, wire):
    for worker in (1, 2):
        wire.call("log", "r", {"x": worker * 10}, worker=worker)
    assert ctl.json("plot", "r/x")["r/x"]["mean"] == [15]
    assert ctl.json("plot", "r/x", "--worker", "2")["r/x"]["mean"] == [20]


def test_nothing_to_plot(ctl):
    ctl("append", "vectors", "[1, 2]")
    assert "scalar numbers" in ctl("plot", "vectors", status=1)
    assert "no buffer or run matches" in ctl("plot", "none", status=1)


def test_following_redraws_resizes_and_restores_the_screen(tty, wire):
    terminal = tty("plot", "-f", "r")
    terminal.expect("waiting for")
    for value in (11, 22):
        wire.call("log", "r", {"x": value})
        terminal.expect(f"max {value}")
    terminal.resize(150, 24)
    terminal.expect("─" * 100)
    terminal.type("\x03")
    _, after = terminal.output().split("\x1b[?1049l")
    assert "max 22" in after


def test_following_as_json_gives_a_line_for_each_change(background, wire):
    wire.call("append", "x", 1)
    process = background("plot", "-f", "x", "--json")
    assert json.loads(process.stdout.readline())["x"]["mean"] == [1]
    wire.call("append", "x", 2)
    assert json.loads(process.stdout.readline())["x"]["mean"] == [1, 2]


def test_attrs_do_not_change_which_chart_a_metric_is_in(tty, wire):
    for run in ("sweep/a", "sweep/b"):
        log_curve(wire, run, "val/loss", [1, 2])
    before = tty("plot", "sweep/*").output()
    wire.call("set_attrs", "sweep/a/val/loss", {"run": "sweep", "key": "loss"})
    assert tty("plot", "sweep/*").output() == before
