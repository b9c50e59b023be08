"""Filtering, ranking, changing and deleting runs."""

import pytest


@pytest.fixture(autouse=True)
def sweep(wire):
    for name, lr, losses in ("a", 0.1, (0.2, 0.8)), ("b", 0.01, (0.9, 0.3)), ("c", 1, (3, 5)):
        wire.call("set_run", name, {"lr": lr})
        for worker, loss in enumerate(losses):
            wire.call("log", name, {"loss": [float(loss)]}, worker=worker)


def cells(table):
    return [line.split() for line in table.splitlines()]


def test_runs_are_ranked_by_the_mean_that_a_chart_draws(ctl):
    table = cells(ctl("runs", "--where", "lr<1", "--order", "-loss"))
    assert [(row[0], row[-2]) for row in table] == [("RUN", "loss"), ("b", "0.6"), ("a", "0.5")]
    table = cells(ctl("runs", "--order", "lr", "--columns", "lr,min(loss),no", "--limit", "1"))
    assert table == [["RUN", "lr", "min(loss)", "no"], ["b", "0.01", "0.6", "-"]]
    assert ctl("runs", "--where", "lr>5", "--columns", "lr") == ""
    assert "cannot read `lr<`" in ctl("runs", "--where", "lr<", status=1)
    assert "0.5" in ctl("plot", "a/loss")


def test_set_changes_attrs(ctl, wire):
    changes = ['tags=["junk"]', "seed=7", "note=so so", "lr=null"]
    assert ctl.json("set", "*", "--where", "loss>1", *changes) == ["c"]
    attrs = [run["attrs"] for run in wire.call("runs")]
    assert attrs == [{"lr": 0.1}, {"lr": 0.01}, {"tags": ["junk"], "seed": 7, "note": "so so"}]
    ctl("set", "a/loss", "unit=nats")
    assert wire.call("info", "a/loss")["attrs"]["unit"] == "nats"
    assert "no run or buffer matches" in ctl("set", "typo", "x=1", status=1)
    assert "KEY=VALUE" in ctl("set", "a", "x", status=2)


def test_rm_takes_only_the_runs_that_pass(ctl, wire):
    assert "needs --runs" in ctl("rm", "*", "--where", "lr<1", status=2)
    assert "expected a value" in ctl("rm", "--runs", "--where", " ", status=2)
    assert "needs PATTERN" in ctl("rm", "--runs", status=2)
    assert "and the filter" in ctl("rm", "--runs", "c", "--where", "lr<1", status=1)
    assert ctl.json("rm", "--runs", "--where", "lr<1") == ["a", "b"]
    assert [run["name"] for run in wire.call("runs")] == ["c"]


def test_the_status_needs_no_attr(ctl, wire):
    wire.call("set_run", "a", {}, status="crashed")
    wire.call("set_run", "b", {}, status="finished")
    table = cells(ctl("runs", "--where", "status!=null", "--order", "-status"))
    assert [row[:2] for row in table[1:]] == [["b", "finished"], ["a", "crashed"]]
