import json
import math

import pytest

from support.daemon import wait_until


@pytest.mark.parametrize(
    ("flags", "spec"),
    [
        ([], {}),
        (["--dtype", "int8", "--shape", "3,?"], {"dtype": "int8", "shape": [3, None]}),
        (["--shape", "[T, -1, 2]"], {"shape": ["T", None, 2]}),
        (["--shape", ""], {"shape": []}),
        (["--spec", '{"tuple": [{"dtype": "bool"}]}'], {"tuple": [{"dtype": "bool"}]}),
    ],
)
def test_create_spec(ctl, flags, spec):
    assert ctl.json("create", "x", *flags)["spec"] == spec


def test_create_options(ctl):
    info = ctl.json("create", "x", "--capacity", "4", "--max-rows", "9")
    assert (info["capacity"], info["max_rows"]) == (4, 9)
    assert "exists" in ctl("create", "x", status=1)
    assert ctl("create", "x", "--exist-ok") == ""
    assert ctl.json("create", "y", "--op", "max")["kind"] == "accumulator"


def test_append_arguments(ctl):
    assert ctl.json("append", "x", "[1, 2]", "[3, 4]") == 2
    message = ctl("append", "x", "[5, 6]", "[7]", "[8, 9]", status=1)
    assert "row 2: " in message and "inconsistent shape" in message and "1 row went in" in message
    assert ctl.json("values", "x") == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1}\n{"a": 2}\n',
        '{"a": 1}\n{"a": 2}',
        '\ufeff{"a": 1}\r\n{"a": 2}\r\n',
        '\n \t\n  {"a": 1}  \n\r\n\ufeff{"a": 2}\n\n',
    ],
)
def test_append_lines_as_people_save_them(ctl, text):
    assert ctl.json("append", "x", stdin=text) == 2
    assert ctl.json("values", "x") == {"a": [1, 2]}


def test_append_nothing(ctl):
    assert ctl.json("append", "x") == 0
    assert ctl.json("ls") == []


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (b"[1]", "inconsistent shape"),
        (b"[1, 2.5]", "2.5"),
        (b"[1, 2", "expected JSON"),
        (b"[1, 2] [3, 4]", "expected JSON"),
        (b"[1, 2]\0", "UTF-8"),
        (b'["\xff"]', "UTF-8"),
        (b"[1, 18446744073709551616]", "does not fit in 64 bits"),
        (b"[1, -9223372036854775809]", "does not fit in 64 bits"),
        (b"[1, 1e999]", "too large for float64"),
        (b'{"a\\u0000b": 1}', "a key cannot hold"),
        (rb'["\ud83d\ude00\ud83d"]', "half of a surrogate pair"),
        (b"{'a': 1}", "single quotes"),
        (b"[" * 31 + b"]" * 31, "nested"),
        (b"[" * 1000, "too deep"),
    ],
)
def test_append_stops_exactly_at_a_bad_line(ctl, bad, says):
    good = b"".join(b"[%d, 0]\n" % i for i in range(40_000))
    message = ctl("append", "x", stdin=b"\n" + good + bad + b"\n" + good, status=1)
    assert "line 40002: " in message and says in message and "40,000 rows went in" in message
    assert ctl.json("values", "x") == [[i, 0] for i in range(40_000)]


def test_append_keeps_64_bit_integers_and_long_digits_in_text(ctl):
    ctl("create", "x", "--spec", '{"record": {"u": {"dtype": "uint64"}, "i": {}, "s": {}}}')
    row = {"u": 2**64 - 1, "i": -(2**63), "s": "😀\0'\\\"" + "9" * 30}
    ctl("append", "x", json.dumps(row))
    assert json.loads(ctl("values", "x")) == row


def test_rows_in_one_batch_do_not_round_each_other(ctl):
    ctl("append", "x", stdin=f"0\n{2**53 + 1}\n1.0\n{2**53 + 1}\n2.0\ntrue\n")
    assert ctl.json("values", "x") == [0, 2**53 + 1, 1, 2**53 + 1, 2, 1]


def test_append_tuples_are_rows_not_columns(ctl):
    ctl("create", "x", "--spec", '{"tuple": [{"shape": []}, {"shape": []}]}')
    ctl("append", "x", stdin="[1, 2]\n[3, 4]\n[5, 6]\n[7, 8]\n")
    assert ctl("values", "x") == "[1, 2]\n[3, 4]\n[5, 6]\n[7, 8]\n"


def test_append_sends_each_line_as_it_comes(ctl, background):
    process = background("append", "x")
    for size in (1, 2):
        print(size, file=process.stdin, flush=True)
        wait_until(lambda size=size: [info["size"] for info in ctl.json("ls")] == [size])


def test_small_messages_hold_up_neither_append_nor_reads(alone, start_daemon, monkeypatch):
    monkeypatch.setenv("TENSORD_ADDRESS", start_daemon("--max-message", "8K").address)
    rows = "".join(f'"row {i}"\n' for i in range(5000))
    alone("append", "x", stdin=rows)
    assert alone("values", "x") == rows
    alone("log", "r", *(f"key{i}=1" for i in range(100)))
    assert len(alone.json("ls")) == 101


def test_log(ctl):
    pairs = ["a=.5", "b=nan", "loss[beta=0.5]=-2", "note=lr=0.1", "v=[1, 2]", 's="7"', "z=007"]
    assert ctl("log", "r", *pairs, "--step", "-3", "--worker", "2") == ""
    rows = {
        info["attrs"]["key"]: json.loads(ctl("values", info["name"])) for info in ctl.json("ls")
    }
    assert {(row["step"], row["worker"]) for row in rows.values()} == {(-3, 2)}
    values = {key: row["value"] for key, row in rows.items()}
    assert math.isnan(values.pop("b"))
    assert values == {
        "a": 0.5, "loss[beta=0.5]": -2, "note": "lr=0.1", "v": [1, 2], "s": "7", "z": 7,
    }  # fmt: skip
    assert "64 bits" in ctl("log", "r", "a=" + "9" * 20, status=1)
    assert "float64" in ctl("log", "r", "a=1e999", status=1)


def test_accumulate_and_take(ctl):
    assert ctl.json("accumulate", "g", "[1, 2]", "--op", "mean") == 1
    assert ctl.json("accumulate", "g", "[5, 6]", "--weight", "3") == 2
    assert ctl("values", "g") == "[4.0, 5.0]\n"
    ctl("take", "g", "--count", "3", "--timeout", "0", status=1)
    assert ctl.json("take", "g") == {"count": 2, "value": [4, 5]}
    assert ctl.json("info", "g")["size"] == 0


def test_accumulate_into_places_and_sketches(ctl):
    ctl("create", "seen", "--op", "sum", "--shape", "4")
    assert ctl.json("accumulate", "seen", "1", "--indices", "[0, -1, 0]") == 1
    assert ctl("values", "seen") == "[2, 0, 0, 1]\n"
    assert ctl.json("accumulate", "waits", "[1, 2, 2.5, 9]", "--op", "quantiles") == 1
    assert ctl.json("reduce", "waits", "quantile", "-q", "0.5,1") == [2, 9]
    assert ctl.json("hist", "waits", "--bins", "2") == {"counts": [3, 1], "edges": [1, 5, 9]}
    assert "quantiles" in ctl("info", "waits") and "waits" in ctl("ls")
    assert ctl.json("take", "waits")["value"][::50] == [1, 2, 9]


def test_call(ctl):
    assert ctl("call", "extend", "x", "[1, 2, 3]") == "3\n"
    assert ctl("call", "gather", '"x"', "[-1]", '{"plain": true}') == "[3]\n"
    assert ctl.json("call", "gather", "x", "[0]")["data"] == "AQAAAAAAAAA="
    assert "nonesuch" in ctl("call", "nonesuch", status=1)


def test_mv(ctl):
    ctl("log", "r", "a=1")
    ctl("append", "r", "1")
    ctl("mv", "--runs", "r", "s")
    ctl("mv", "r", "b")
    ctl("mv", "s", "t")
    assert [info["name"] for info in ctl.json("ls")] == ["b", "t/a"]
    assert "is taken" in ctl("mv", "b", "t/a", status=1)
    assert "no buffer or run" in ctl("mv", "r", "s", status=1)


def test_rm(ctl):
    ctl("log", "r", "a=1", "b=2")
    assert "add --runs" in ctl("rm", "r", status=1)
    assert ctl.json("rm", "r/*") == ["r/a", "r/b"]
    assert "no buffer matches" in ctl("rm", "r/*", status=1)
    assert ctl.json("rm", "--runs", "*") == ["r"]
    assert ctl.json("runs") == []


def test_rm_asks_on_a_terminal_when_several_match(ctl, tty):
    ctl("log", "r", "a=1", "b=2", "c=3", "dd=4", "ee=5", "fff=6")
    for answer, status, left in [("\n", 1, 6), ("y\n", 0, 3)]:
        terminal = tty("rm", "r/?")
        terminal.expect("Delete these 3 buffers? [y/N]")
        terminal.type(answer)
        terminal.output(status)
        assert len(ctl.json("ls")) == left
    assert tty("rm", "r/??", "-y").output() == "deleted 2 buffers\n"
    assert tty("rm", "*").output() == "deleted 1 buffer\n"


def test_priorities_settings_and_cap(ctl):
    info = ctl.json("create", "x", "--max-rows", "9", "--new-priority", "0.5", "--on-full", "evict")
    assert info["settings"] == {"new_priority": 0.5, "on_full": "evict"}
    assert ctl.json("append", "x", "1") == 1
    assert ctl.json("append", "x", "2", "3", "--priority", "4", "--position") == 1
    assert ctl.json("priorities", "x", "2=7") is None
    assert ctl.json("priorities", "x", "0", "1", "2") == [0.5, 4, 7]
    assert [ctl.json("cap", "x", rows) for rows in ("1", "none")] == [2, 0]
    assert ctl.json("info", "x")["max_rows"] is None
