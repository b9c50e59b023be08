"""`td.sql` and `tensorctl sql`."""

import csv
import io
import json
import subprocess
import sys

import duckdb
import pytest

import tensord
from support.grants import Guarded
from tensord._query import cli

TEXTS = ["=1+1", "\x1b[31m\x9b\u202e", 'a";=b\n', "語", "-1"]


def test_buffers_are_tables(td, losses):
    td.extend("odd/\"na'me.csv", [2, 3, 4])
    found = td.sql("select id from Losses where loss > ?", [2])
    assert isinstance(found, duckdb.DuckDBPyRelation)
    assert found.fetchall() == [(2,), (3,)]
    for name in '"odd/""na\'me.csv"', "'odd/\"na''me.csv'":
        joined = f"select 'é', note -- it's\nfrom losses join {name} on id = value order by id"
        assert td.sql(joined).fetchall() == [("é", "b"), ("é", "c")]
    assert td.sql("create table t as from losses; select count(*) from t").fetchall() == [(3,)]
    names = [name for (name,) in td.sql("show tables").fetchall()]
    assert sorted(names) == ["losses", "metrics", "odd/\"na'me.csv", "runs"]


def test_a_relation_reads_anew_each_time(td, losses):
    found = td.sql("from losses")
    losses.append({"id": 4, "loss": 0, "note": ""})
    assert found.max("id").fetchall() == [(4,)]
    losses.delete()
    td.append("losses", "text")
    with pytest.raises(Exception, match="other columns now"):
        found.fetchall()


def test_runs_and_metrics(td, sweep):
    best = """select name, lr, min(value) from runs join metrics on name = run
              where key = 'loss' and status = 'finished' group by all order by name"""
    assert td.sql(best).fetchall() == [("a", 0.1, 0.1), ("b", 1, 1)]
    others = td.sql("select run, key, step, worker, value, text from metrics where key != 'loss'")
    assert others.fetchall() == [("b", "note", 0, 0, None, "done"), ("b", "one", 0, 0, 7, None)]
    assert td.sql('select value from "b/picture"').fetchall() == [(((1, 2), (3, 4)),)]
    td.append("metrics", 5)
    assert td.sql("from metrics").fetchall() == [(5,)]
    assert td.sql("select count(*) from tensord.metrics").fetchall() == [(8,)]


def test_mistakes(td, losses, monkeypatch):
    for name in "absent", "client":
        with pytest.raises(duckdb.CatalogException, match=name):
            td.sql(f"from {name}")
    td.append("Losses", 1)
    assert td.sql("from Losses").fetchall() == [(1,)]
    with pytest.raises(tensord.InvalidError, match="cannot tell"):
        td.sql("from losses, Losses")
    monkeypatch.delitem(sys.modules, "tensord._query.sql")
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(ModuleNotFoundError, match=r"duckdb.*\[sql\]"):
        td.sql("from losses")


@pytest.fixture
def printed(td, capsys, monkeypatch):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    td.extend("texts", {"=n": [-1, 0, 1, 2, 30], "text": TEXTS})

    def run(*words):
        assert cli.main(td, ["sql", *words], False) == 0
        return capsys.readouterr().out

    return run


def test_a_table_keeps_text_from_the_terminal(printed):
    assert printed('select text, "=n" from texts').splitlines() == [
        "text     =n",
        "=1+1     -1",
        "?[31m??   0",
        'a";=b?    1',
        "語        2",
        "-1       30",
    ]
    assert printed("select 1 as a where false") == "a\n"


def test_csv_keeps_text_from_a_spreadsheet(printed, monkeypatch):
    rows = list(csv.reader(io.StringIO(printed("from texts", "--format", "csv"))))
    assert [row[0] for row in rows] == ["'=n", "-1", "0", "1", "2", "30"]
    assert [row[1] for row in rows[1:]] == ["'=1+1", TEXTS[1], "'" + TEXTS[2], "語", "'-1"]
    kinds = "select 0.1::float a, null b, '=x'::blob c, '@'::enum('@') d, [-1] e"
    assert printed(kinds, "--format=csv").splitlines()[1] == '0.1,,"\'=x","\'@","[-1]"'
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert printed("from texts", "--format", "csv").replace("\n", "").isprintable()


def test_json_is_exact_and_printable(printed):
    text = printed("from texts", "--format", "json")
    assert [row["text"] for row in json.loads(text)] == TEXTS
    assert text.replace("\n", "").isprintable()
    assert printed("from texts where false", "--format", "json") == "[]\n"


@pytest.mark.unsanitized
def test_tensorctl(daemon, losses):
    def run(*words):
        command = ["tensorctl", "-a", daemon.address, "sql", *words]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert json.loads(run("select max(id) m from losses", "--json").stdout) == [{"m": 3}]
    failed = run("select note::int from losses", "--format", "csv")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert failed.stderr.startswith("tensorctl: Conversion Error")
    assert failed.stderr.count("\n") == 1


def test_a_name_that_needs_quotes_is_pointed_out(td, printed):
    td.extend("lr=0.1/loss", [1, 2])
    with pytest.raises(tensord.InvalidError, match=r'; put .* quotes: "lr=0\.1/loss"$'):
        printed("select * FROM lr=0.1/loss;")
    with pytest.raises(duckdb.ParserException) as raised:
        td.sql('selct 1/2 from "lr=0.1/loss"')
    assert not hasattr(raised.value, "__notes__")


def test_a_grant_of_some_names_is_enough_and_hides_the_rest(folder):
    grants = "[job]\ntoken = t\nwrite = job/*"
    with Guarded(folder, grants) as daemon, tensord.connect(daemon.address, token="t") as td:
        daemon.enter().call("log", "other", {"loss": 9})
        td.extend("job/rows", [1, 2])
        with td.run("job/fit") as run:
            run.log({"loss": 0.5})
        assert td.sql('select sum(value) from "job/rows"').fetchall() == [(3,)]
        assert td.sql("select run, value from metrics").fetchall() == [("job/fit", 0.5)]
        with pytest.raises(duckdb.CatalogException):
            td.sql('from "other/loss"')
        daemon.reload(grants.replace("= t", "= new"))
        with pytest.raises(tensord.DeniedError, match="token"):
            td.sql('from "job/rows"')
