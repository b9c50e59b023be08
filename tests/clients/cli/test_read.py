import json
import random
import re
import signal

import msgpack
import numpy as np
import pytest

from support.daemon import wait_until
from support.wire import tensor

HOSTILE = "\x1b]0;title\x07\x9b31m\u202e\r"


def test_float64_is_written_as_python_writes_it(ctl, wire):
    bits = np.random.default_rng(1).integers(0, 2**64, 5000, np.uint64).view(np.float64)
    edges = [0.0, -0.0, 0.1, 1e15, 1e16, 1e-4, 1e-5, 5e-324, 1.7976931348623157e308, 123456.789]
    values = [*edges, np.nan, np.inf, -np.inf, *bits.tolist()]
    wire.call("extend", "x", tensor(values))
    assert ctl("values", "x", "--json") == json.dumps(values) + "\n"


@pytest.mark.parametrize(("dtype", "bits"), [("float32", np.uint32), ("float16", np.uint16)])
def test_narrow_floats_have_their_own_shortest_digits(ctl, wire, dtype, bits):
    values = np.random.default_rng(2).integers(0, np.iinfo(bits).max, 3000, bits).view(dtype)
    values = values[np.isfinite(values)]
    wire.call("extend", "x", tensor(values))
    written = ctl.json("values", "x")
    assert np.array(written, dtype).tobytes() == values.tobytes()
    assert written == [float(np.format_float_scientific(value)) for value in values]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (tensor([True, False]), [True, False]),
        (tensor([-128, 127], "int8"), [-128, 127]),
        (tensor([1 + 0.1j], "complex64"), [[1, 0.1]]),
        (tensor(np.zeros((2, 0, 3))), [[], []]),
        ([b"", b"a", b"ab", b"\xfb\xff\xfe"], ["", "YQ==", "YWI=", "+//+"]),
        ([[[1], []], [], [[2, 3]]], [[[1], []], [], [[2, 3]]]),
        ([[[1, 2]], [[3, 4], [5, 6]]], [[[1, 2]], [[3, 4], [5, 6]]]),
        (
            {**tensor(range(12)), "shape": [2, 2, 3], "layout": [1, 2, 0]},
            [[[0, 2, 4], [1, 3, 5]], [[6, 8, 10], [7, 9, 11]]],
        ),
    ],
)
def test_every_form_of_value(ctl, wire, rows, expected):
    wire.call("extend", "x", rows)
    assert ctl.json("values", "x") == expected
    assert ctl("values", "x") == "".join(
        json.dumps(row) + "\n" for row in json.loads(ctl("values", "x", "--json"))
    )


def test_slices_are_pythons_in_a_pipe_and_on_a_terminal(ctl, tty, wire):
    rows = list(range(300))
    wire.call("extend", "x", rows)
    rng = random.Random(3)
    ends = [None, None, 0, 5, -5, 150, 299, -300, 400, -400]
    for _ in range(40):
        parts = [rng.choice(ends), rng.choice(ends), rng.choice([None, 2, -1, -2, 7, 2**63 - 1])]
        text = ":".join("" if part is None else str(part) for part in parts)
        expected = rows[slice(*parts)]
        assert ctl.json("values", "x", text) == expected, text
        shown = re.findall(r"^ *(\d+) +(\d+)$", tty("values", "x", text).output(), re.M)
        expected = expected if len(expected) <= 100 else expected[:50] + expected[-50:]
        assert shown == [(str(row), str(row)) for row in expected], text
    assert [ctl("values", "x", index) for index in ("0", "-1", "-2")] == ["0\n", "299\n", "298\n"]
    assert "no row 300" in ctl("values", "x", "300", status=1)


def test_a_terminal_gets_the_ends_of_long_output(tty, wire):
    wire.call("extend", "x", tensor(np.arange(1000 * 500).reshape(1000, 500)))
    lines = tty("values", "x", columns=50).output().splitlines()
    assert lines[0] == "  0  [     0,      1,      2, …,    498,    499]"
    assert lines[10] == "  ⋮"
    assert lines[20] == "999  [499500, 499501, 499502, …, 499998, 499999]"
    assert lines[21].startswith("(1,000 rows")
    assert len(json.loads(tty("values", "x", ":2", "--json").output())[1]) == 500


def test_records_are_a_table_on_a_terminal(ctl, tty):
    ctl(
        "append",
        "x",
        '{"名前": "a", "n": 5, "v": [1, 2]}',
        '{"名前": "bcdef", "n": 100, "v": [3, 4]}',
    )
    assert tty("values", "x").output().splitlines() == [
        "   名前       n  v",
        '0  "a"        5  [1, 2]',
        '1  "bcdef"  100  [3, 4]',
    ]


def test_fields(ctl, wire):
    wire.call("append", "x", {"a": {"b": {"tuple": [1, [2, 3]]}}, "a.c": 4, "0": 5})
    for field, expected in [("a.b.1", [[2, 3]]), ("a.c", [4]), ("0", [5]), ("1", [4])]:
        assert ctl.json("values", "x", "--field", field) == expected
        assert ctl.json("reduce", "x", "max", "--field", field) == expected[0]
    assert ctl("shape", "x", "--field", "a.b.1") == "[1, 2]\n"
    assert ctl("shape", "x") == "{a: {b: [[1], [1, 2]]}, a.c: [1], 0: [1]}\n"
    assert "nope" in ctl("values", "x", "--field", "a.nope", status=1)


def test_reduce(ctl):
    ctl("append", "x", "[1.0, 2]", "[3, NaN]", "[5, 6]")
    assert ctl("reduce", "x", "mean") == "[3.0, NaN]\n"
    assert ctl.json("reduce", "x", "sum", "--axis", "all", "--skip-nan") == 17
    assert ctl.json("reduce", "x", "min", "--axis", "-1", "--skip-nan") == [1, 3, 5]
    assert ctl.json("reduce", "x", "quantile", "-q", "0,0.5", "--skip-nan") == [[1, 2], [3, 4]]


def test_hist(ctl, monkeypatch):
    ctl("append", "x", "0.0", "NaN", *["3"] * 8)
    flags = ["--bins", "3", "--range", "0:3"]
    assert ctl.json("hist", "x", *flags) == {"counts": [1, 0, 8], "edges": [0, 1, 2, 3]}
    monkeypatch.setenv("COLUMNS", "23")
    assert ctl("hist", "x", *flags).splitlines() == [
        "0 to 1  1  █▌",
        "1 to 2  0",
        "2 to 3  8  " + "█" * 12,
    ]


def test_tables(ctl, wire):
    wire.call("extend", "points", tensor(np.zeros((1500, 3), "float32")), attrs={"unit": "m"})
    wire.call("log", "r", {"loss": 0.123456, "note": "hi"}, step=1200)
    wire.call("set_run", "r", {"status": "running", "lr": 3e-4})
    heading, points, loss, _ = ctl("ls").splitlines()
    assert re.fullmatch(r"points  buffer  1,500 +[\d.]+ KiB +\d+s ago  float32\[3\]", points)
    assert heading.index("TYPE") == points.index("float32") == loss.index("float64")
    assert re.fullmatch(
        r"RUN  STATUS    STEP  UPDATED    loss  ATTRS\n"
        r"r    running  1,200 +\d+s ago  0.1235  lr=0.0003\n",
        ctl("runs"),
    )
    assert re.search(r"^rows +1,500\n(.*\n)*attrs +unit: m\n", ctl("info", "points"), re.M)
    assert re.search(r"^max_memory +[\d.]+ [MGT]iB$", ctl("stats"), re.M)
    assert ctl.json("info", "points") == wire.call("info", "points")
    assert ctl.json("stats")["buffers"] == 3


def test_listings_page_to_the_end(ctl, wire):
    for i in range(2100):
        wire.notify("log", f"r{i:04}", {"x": i})
    wire.call("flush")
    assert [info["name"] for info in ctl.json("ls")] == [f"r{i:04}/x" for i in range(2100)]
    assert len(ctl("runs").splitlines()) == len(ctl("ls").splitlines()) == 2101
    assert len(ctl.json("runs", "r0*")) == 1000
    assert len(ctl.json("rm", "--runs", "*")) == 2100
    assert wire.call("list") == []


@pytest.mark.parametrize("columns", [1, 30, 60])
def test_tables_fit_the_terminal(ctl, tty, columns):
    ctl("append", "n" * 100, "1")
    heading, row, *_ = tty("ls", columns=columns).output().splitlines()
    assert len(heading) <= columns and len(row) <= columns and "…" in row


def test_colour_is_for_terminals_that_want_it(ctl, tty, monkeypatch):
    ctl("append", "x", "1")
    assert "\x1b" not in tty("ls").output()
    monkeypatch.delenv("NO_COLOR")
    assert "\x1b[1mNAME" in tty("ls").output()
    assert "\x1b" not in ctl("ls") + ctl("plot", "x") + ctl("hist", "x")
    assert "\x1b" not in tty("ls", "--json").output()


def test_users_text_never_reaches_a_terminal_as_control_codes(ctl, tty, wire):
    attrs = {
        HOSTILE: HOSTILE,
        "status": HOSTILE,
        "k": {1: b"\x1b", "e": msgpack.ExtType(1, b"\x1b")},
    }
    wire.call("extend", "x\u202e", [{"a\u202e": HOSTILE}], attrs=attrs)
    wire.call("set_run", "r\u202e", attrs)
    wire.call("log", "r\u202e", {"k\u202e": 1})
    commands = [["ls"], ["runs"], ["plot", "r*"]]
    commands += [[command, "x\u202e"] for command in ("info", "shape", "values", "tail")]
    outputs = [
        tty(*words, *flags, columns=400).output()
        for words in commands
        for flags in ([], ["--json"])
    ]
    outputs += [tty(HOSTILE).output(2), tty("rm", HOSTILE).output(1)]
    for output in outputs:
        assert not set(output) & set("\x1b\x07\x9b\u202e\r"), output
    assert ctl.json("values", "x\u202e") == {"a\u202e": [HOSTILE]}
    assert ctl.json("info", "x\u202e")["attrs"]["k"] == {"1": "Gw==", "e": "Gw=="}


def test_tail(ctl, wire):
    wire.call("extend", "x", list(range(30)))
    assert ctl.json("tail", "x") == list(range(20, 30))
    assert ctl("tail", "x", "-n", "2") == "28\n29\n"
    assert ctl.json("tail", "x", "-n", "0") == []


def test_tail_waits_follows_and_ends_on_ctrl_c(background, wire):
    process = background("tail", "-f", "r/x", "--json", "--field", "value")
    assert "waiting for" in process.stderr.readline()
    for value in (1.5, 2.5):
        wire.call("log", "r", {"x": value})
        assert process.stdout.readline() == f"{value}\n"
    wire.call("rewind", "r", 1)
    assert "rewound" in process.stderr.readline()
    assert process.stdout.readline() == "1.5\n"
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), process.stderr.read()) == (0, "")


def test_tail_says_what_it_missed_and_fails_on_delete(background, wire):
    wire.call("create", "x", {}, max_rows=1)
    wire.call("append", "x", 0)
    process = background("tail", "-f", "x")
    assert process.stdout.readline() == "0\n"
    wire.call("extend", "x", [1, 2, 3])
    assert process.stdout.readline() == "3\n"
    assert "2 rows went unseen" in process.stderr.readline()
    wire.call("delete", "x")
    assert process.wait(30) == 1


def test_tail_follows_records_on_a_terminal(tty, wire):
    wire.call("log", "r", {"x": 0.5}, step=7)
    terminal = tty("tail", "-f", "r/x")
    terminal.expect("value 0.5\n")
    terminal.type("\x03")
    assert re.match(r" +0  step 7  time \d{4}-[\d: -]+  worker 0  value 0.5\n", terminal.output())


@pytest.mark.parametrize("words", ["tail -f x", "plot -f x", "values x"])
def test_a_closed_pipe_ends_it_quietly(background, wire, words):
    wire.call("extend", "x", tensor(np.arange(100_000)))
    process = background(*words.split())
    assert process.stdout.readline()
    process.stdout.close()
    wait_until(lambda: process.poll() is not None, "it to end")
    assert (process.returncode, process.stderr.read()) == (0, "")


def test_sample_and_gather_take_windows(ctl, wire):
    wire.call("extend", "x", tensor([10, 11, 12]))
    assert ctl("gather", "x", "0", "-1") == "10\n12\n"
    assert ctl("sample", "x", "2", "--window", "-1:2") == "[10, 11, 12]\n" * 2
    wire.call("set_priorities", "x", [0, 1], [0, 0])
    drawn = ctl.json("sample", "x", "1", "--window=-1:2", "--edge", "repeat", "--prioritized")
    assert (drawn["rows"], drawn["mask"]) == ([[11, 12, 12]], [[True, True, False]])
    line = ctl("gather", "x", "0", "--window", "-1:1", "--edge", "zero", "--mask")
    assert json.loads(line) == {"rows": [0, 10], "mask": [False, True]}


def test_a_paced_sample_gives_up_at_its_timeout(ctl, wire):
    wire.call("create", "x", {}, sample_after=2)
    wire.call("append", "x", 7)
    ctl("sample", "x", "1", "--timeout", "0.01", status=1)
    wire.call("append", "x", 7)
    assert ctl("sample", "x", "1", "--timeout", "60") == "7\n"
