"""Reprs, notebook tables and completion."""

import json
import pickle

import numpy as np
import pytest

import tensord


@pytest.fixture(autouse=True)
def patience_for_a_loaded_machine(monkeypatch):
    monkeypatch.setattr(tensord._reprs, "_PATIENCE", 100)


def test_handles_tell_what_they_hold(td, losses, sweep):
    told = "3 rows of {id: int64, loss: float32, note: string}"
    assert repr(losses) == f"<tensord.Buffer 'losses': {told}>"
    tokens = td.buffer("t", ("int32", [None, 2]), max_rows=1000)
    assert repr(tokens) == "<tensord.Buffer 't': 0 rows of int32[?, 2], at most 1,000>"
    grad = td.accumulator("g", "mean")
    grad.add([1.0, 2.5])
    assert repr(grad) == "<tensord.Accumulator 'g': mean of 1 contribution of float64[2]>"
    assert "<td>[1, 2.5]</td>" in grad._repr_html_()
    assert repr(td.get_run("a")) == "<tensord.Run 'a': finished, 1 metric, step 2>"
    assert "<td>loss</td><td>3</td><td>2</td><td>0.1</td>" in td.get_run("a")._repr_html_()
    td.append("wide", {f"member{i}": 1 for i in range(200)})
    assert len(repr(td["wide"])) < 200


def test_a_repr_neither_raises_nor_waits_for_the_daemon(daemon):
    td = tensord.connect(daemon.address, retry=1e6)
    buffer, run = td.buffer("b"), td.run("r")
    buffer.delete()
    assert repr(buffer) == "<tensord.Buffer 'b': missing>"
    daemon.stop()
    assert repr(run) == "<tensord.Run 'r': no answer>"
    assert buffer._repr_html_() is None
    assert td._ipython_key_completions_() == []
    td.close()
    assert repr(buffer) == "<tensord.Buffer 'b': closed>"


def test_a_notebook_shows_the_first_and_last_rows(td):
    td.extend("b", {"n": np.arange(100, 1100), "image": np.zeros((1000, 8, 8), "uint8")})
    page = td["b"]._repr_html_()
    assert page.count("<tr>") == 12
    assert "<td>999</td><td>1099</td><td>uint8[8, 8]</td>" in page


def test_lists_are_short_tables_and_still_lists(td, sweep):
    assert repr(td.runs("a")).splitlines() == [
        "<tensord: 1 run>",
        "name  status    loss  lr   net/widths",
        "a     finished  0.1   0.1  [8, 4]",
    ]
    for index in range(30):
        td.append(f"many/{index}", 1)
    infos = td.list("many/*")
    assert repr(infos).splitlines()[:3] == [
        "<tensord: 30 buffers, the first 10 shown>",
        "name     kind    size  spec",
        "many/0   buffer  1     int64",
    ]
    assert infos._repr_html_().count("<tr>") == 11
    assert json.loads(json.dumps(infos)) == infos == pickle.loads(pickle.dumps(infos))
    infos[:] = [1]
    assert (repr(infos), repr(td.runs("none"))) == ("[1]", "[]")


def test_users_text_stays_text(td):
    text = "<b>\x1b[2J"
    td.append("<b>", {"<b>": text})
    td.set_run("<b>r", {text: text})
    td.log("<b>r", {"<b>": 1})
    for shown in td["<b>"], td.get_run("<b>r"), td.list(), td.runs():
        page = shown._repr_html_()
        assert "<b>" not in page
        assert "&lt;b&gt;" in page
        assert "\x1b" not in page + repr(shown)


def test_completion_and_a_runs_keys(td, losses, sweep):
    assert td._ipython_key_completions_() == list(td)
    assert losses._ipython_key_completions_() == ["id", "loss", "note"]
    run = td.get_run("b")
    assert list(run) == run._ipython_key_completions_() == ["loss", "note", "one", "picture"]
    td.append("b/plain", 1)
    assert [key in run for key in ("loss", "plain", "absent", 0, [])] == [True] + [False] * 4
    td.delete_run("b")
    assert "loss" not in run
