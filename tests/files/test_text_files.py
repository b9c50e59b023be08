import csv
import gzip
import random
import re

import pytest

import tensord

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped lines")

CLEAN = "step,loss,note\n1,0.5,a\n2,,b c\n3,-1.25,d\n"
TABLE = {"step": [1, 2, 3], "loss": [0.5, "NaN", -1.25], "note": ["a", "b c", "d"]}
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "padded": CLEAN.replace(",", " ,  "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Results\n\n" + CLEAN,
    "padded titles": "Results,,\nSaved:,today,\n" + CLEAN,
    "units": CLEAN.replace("note\n", "note\n-,[nats],\n"),
    "hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "not available": CLEAN.replace(",,", ",N/A,"),
    "header again": CLEAN.replace("3,", "step,loss,note\n3,"),
}


def load(td, folder, text, suffix="csv", **options):
    (path := folder / f"in.{suffix}").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )
    return td.import_file(path, **options)


def test_csv_as_people_save_it(td, folder, plain):
    for name, text in SAME.items():
        load(td, folder, text, name=name)
        assert plain(td.values(name)) == TABLE, name


def test_numbers_with_no_header_are_one_array(td, folder, plain):
    for text in ("1,n/a,3\n4,5.5,6\n", "Results\n1;;3\n4;5,5;6", "# x y z\n1  nan 3\n4 5.5  6\n"):
        load(td, folder, text)
        assert plain(td.values("in")) == [[1, "NaN", 3], [4, 5.5, 6]]
        td.delete("in")


def test_run_skips_empty_cells_and_keeps_nan(td, folder, plain):
    load(td, folder, " STEP ,Wall time,loss\n5,10,1\n6,11,\n7,12,nan\n", run="r")
    expected = {"step": [5, 7], "time": [10, 12], "worker": [0, 0], "value": [1, "NaN"]}
    assert list(td) == ["r/loss"]
    assert plain(td.values("r/loss")) == expected


UNCLEAR = [
    ('a,b\n1,"1,234"\n', "line 2.*thousands", {"decimal": "."}, {"a": [1], "b": [1234]}),
    ("a;b\n1;1,234\n", "line 2.*thousands", {"decimal": ","}, {"a": [1], "b": [1.234]}),
    ("a;b\n1;1.234\n", "line 2.*thousands", {"decimal": ","}, {"a": [1], "b": [1234]}),
    ("a;b\n1;1.234,5\n", "line 2.*plain number", {"decimal": ","}, {"a": [1], "b": [1234.5]}),
    (
        "1,x\n2,y\n",
        "line 1 could",
        {"header_line": 0},
        {"column_1": [1, 2], "column_2": ["x", "y"]},
    ),
    ("n,2020\nx,1\n", "line 1 could", {"header_line": 1}, {"n": ["x"], "2020": [1]}),
    ("loss\n1,5\n2,5\n", "line 2 could", {"delimiter": ";"}, {"loss": [1.5, 2.5]}),
]


def test_unclear_csv_asks_for_the_option_that_settles_it(td, folder, plain):
    for text, says, options, expected in UNCLEAR:
        with pytest.raises(tensord.InvalidError, match=says):
            load(td, folder, text)
        load(td, folder, text, **options)
        assert plain(td.values("in")) == expected
        td.delete("in")


REFUSED = [
    ("csv", "a,b\n1,2\n3,4\n5\n", "line 4: expected 2 cells"),
    ("csv", "a,b\n1,2\n3,4\n5,6,7\n", "line 4: expected 2 cells"),
    ("csv", "a,b\n1,2\nTotal,2\n", "line 3, column 'a': 'Total' is text among numbers"),
    ("csv", 'a,b\n1,2\n3,"4\n', "line 3: its quotes"),
    ("csv", "1,#DIV/0!,3\n4,5,6\n", "line 1 could be a header or a row"),
    ("csv", "a,a\n1,2\n", "two columns are named 'a'"),
    ("csv", "a;b\n1,5;2.5\n", "has a comma, but line 2.*keep to one"),
    ("csv", "step,b\n1,2\n1.5,3\n", "line 3: expected a whole number"),
    ("csv", "step,b\n1,2\n,3\n", "line 3: expected a whole number"),
    ("csv", "a,b\n9007199254740993,1\n,1\n", "no dtype holds"),
    ("csv", b"a,b\n1,\xe9\n", "not UTF-8"),
    ("csv", "\n\n", "no rows"),
    ("jsonl", '{"a": 1}\n\n{"a": \n', "line 3"),
    ("jsonl", '{"a": 1}\n{"a": "x"}\n', "line 2: expected a number at 'a', got text"),
    ("csv", "```\na,b\n1,2\n3,4\n```\n", "line 5: expected 2 cells.*got 1: '```'"),
    ("csv", "1,about 2\n4,5\n", "numbers and the text 'about 2'"),
    ("csv", "a,b\n1,(0.5)\n", "line 2.*if it is negative, put - in front"),
    ("csv", "a,b\n1,0.5-\n", "line 2.*if it is negative, put - in front"),
    ("jsonl", '{"a": "n/a"}\n{"a": 2}\n', "2 after 'n/a' earlier.*null for a missing value"),
    ("jsonl", '// saved today\n{"a": 1}\n', "line 1, column 1.*got '// saved today'"),
    ("jsonl", '{"a": [{"b": 1}]}\n{"a": []}', "'a' is an array of objects"),
    ("json", '{"a": [{"b": 1}], "c": [{"b": 2}]}', "expected one array of rows"),
    ("json", '[\n{"a": 1},\n', "line 3, column 1: expected JSON, got its end"),
    ("json", '{"columns": ["a", "b"], "data": [[1]]}', "entry 1: expected a cell for each"),
    ("csv", "5 %, 512 MiB\n6 %, 600 MiB\n", "line 1 could be a header"),
    ("csv", "key,step,value\na,1,2\n,2,3\n", "line 3: expected a metric's name"),
    ("csv.gz", gzip.compress(b"a,b\n1,2\n")[:-5], "not a whole gzip file"),
    ("txt", "1700000000000 0.5 1\n1700000000000 0.5 1\n17 x", "line 3: expected milliseconds"),
    ("bin", b"\0\1 2", "'bin' is not a known format"),
    ("csv", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    ("jsonl", '{"step": "1", "a": 2}', "numbers in column 'step', got text, such as '1'"),
    ("jsonl", '{"step": [1], "a": 2}', "numbers in column 'step', got arrays"),
    ("json", "", "no rows"),
]


def test_bad_text_names_its_cause(td, folder):
    for suffix, text, says in REFUSED:
        with pytest.raises(tensord.InvalidError, match=says):
            load(td, folder, text, suffix, run="r")
        assert (td.list(), td.runs()) == ([], [])


def test_json_lines_with_gaps_and_nesting(td, folder, plain):
    text = '\ufeff{"step": 1, "n": 1, "eval": {"acc": 0.5}}\r\n\r\n{"step": 2, "v": [1, 2]}'
    assert load(td, folder, text, "jsonl", run="r") == {"r/n": 1, "r/eval/acc": 1, "r/v": 1}
    load(td, folder, text, "jsonl", name="t")
    expected = {"step": [1, 2], "n": [1, "NaN"], "eval": {"acc": [0.5, "NaN"]}, "v": [[], [1, 2]]}
    assert plain(td.values("t")) == expected


def test_any_text_survives_csv_and_is_no_formula(td, folder, plain):
    draw = random.Random(6)
    pieces = [*"=+-@'\" \t\r\n,;.#1e|", "nan", "true", "é", "sep=", "−"]
    for width in (1, 2, 3) * 10:
        texts = ["".join(draw.choices(pieces, k=draw.randrange(4))) for _ in range(20 * width)]
        table = {f"c{i}": texts[i::width] for i in range(width)}
        td.extend("t", table)
        td.export("t", folder / "t.csv")
        with (folder / "t.csv").open(newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
        td.delete("t")
        td.import_file(folder / "t.csv")
        assert plain(td.values("t")) == table
        td.delete("t")
