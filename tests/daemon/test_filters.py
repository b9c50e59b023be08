"""The options `where`, `order` and `columns` of `runs`."""

import math
import operator
import random

import numpy as np
import pytest

from support.wire import Refused

RUNS = {
    "a": {"lr": 0.1, "opt": {"kind": "SGD"}, "tags": ["junk", "old"], "amp": True, "seed": 2**63},
    "b": {"lr": "1e-3", "opt": {"kind": "adam"}, "tags": [], "amp": False, "seed": 2**63 + 1},
    "c d": {"widths": [48, 96], "note": 'it\'s "ok"', "seed": -(2**53) - 1, "plan": "none"},
    "sweep/e": {"lr": float(np.float32(0.9)), "status": "mine", "time (s)": 61, "plan": "cos"},
}
LOSSES = {"a": [3, 1, 2], "b": [5, math.nan], "c d": [0.5]}


@pytest.fixture
def wire(wire):
    for name, attrs in RUNS.items():
        wire.call("set_run", name, attrs)
        for loss in LOSSES.get(name, []):
            wire.call("log", name, {"val/loss": loss})
    return wire


def letters(wire, **options):
    return "".join(run["name"].removeprefix("sweep/")[0] for run in wire.call("runs", **options))


def test_terms(wire):
    cases = {
        " ": "abce", "SW*/": "e", "-sweep": "abc", "'c d'": "c", '-"c d" -a': "be", "name=?": "",
        "lr<0.05": "b", "lr >= 1e-1": "ae", "lr==0.9": "e", "lr>=0.9": "e", "lr!=0.1": "bce",
        "-lr!=0.1": "a", "lr='0.001'": "", "lr=0.001": "b", "lr=0.*": "ae", "lr<abc": "b",
        "opt/kind=sgd": "a", "opt/kind!=a*": "ace", "opt=*": "ab", "opt/kind/x=*": "",
        "tags=junk": "a", "-tags=junk": "bce", "tags=[]": "b", "tags=[junk, 'old']": "a",
        "widths=[48,96]": "c", "widths=[48]": "", "widths>90": "c",
        "amp=true": "a", "amp=False": "b", "amp!=true": "bce", "amp=0": "b",
        "lr=null": "c", "lr!=None": "abe", "plan=none": "abc", "plan='none'": "c", "no<1": "",
        f"seed={2**63}": "a", f"seed>{2**63}": "b", f"seed<-{2**53}": "c",
        "note=it's*": "c", "note='*\"ok\"'": "c", "'time (s)'>60": "e", "status=mine": "e",
        "val/loss<=2": "ac", "min(val/loss)=1": "a", "max('val/loss')>4": "b", "val/loss=nan": "b",
        "last(lr)=*": "", "step=2": "a", "created>0 updated>0": "abce", "or": "",
    }  # fmt: skip
    assert {where: letters(wire, where=where) for where in cases} == cases


def test_orders_put_what_is_missing_last(wire):
    cases = {
        "val/loss": "cabe", "-val/loss": "acbe", "-max(val/loss)": "bace", "-seed": "bace",
        "lr": "aebc", "opt/kind": "bace", "-name": "ecba", "no, -amp -name": "abec", "tags": "bace",
    }  # fmt: skip
    assert {order: letters(wire, order=order) for order in cases} == cases


def test_columns(wire):
    found = wire.call("runs", pattern="a", columns="opt/kind, min(val/loss) 'time (s)' tags step")
    cells = {"opt/kind": "SGD", "min(val/loss)": 1, "time (s)": None, "tags": ["junk", "old"]}
    assert found == [{"name": "a", "columns": cells | {"step": 2}}]


def test_what_cannot_be_read_is_named(wire):
    terms = ["lr<", "=3", "lr=>3", "lr!3", "1<lr<3", "'open", "-", "min(x", "min(x)", "and"]
    for term in [*terms, "x=[1", "x<[1]", "x='a'b", 'x=a"b', "x=[[]]", "lr>1,"]:
        with pytest.raises(Refused, match=r'invalid: .*option "where"') as refusal:
            wire.call("runs", where=f"seed=1 {term}")
        assert f"`{term}`" in refusal.value.message
    for options, said in [
        ({"order": "lr<1"}, 'option "order": cannot read `lr<1`'),
        ({"order": "lr DESC"}, "cannot read `DESC`: a - before a field"),
        ({"columns": "a " * 65}, "at most 64 terms"),
        ({"where": "a" * 4097}, "at most 4096 bytes"),
        ({"where": b"\xff"}, "not UTF-8"),
        ({"order": "lr", "after": "gone"}, "not_found: .*must name a run"),
    ]:
        with pytest.raises(Refused, match=said):
            wire.call("runs", **options)


def test_pages_of_a_filtered_order_join_up(daemon):
    chance = random.Random(1)
    signs = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}
    runs = {f"r{n:04}": {"a": chance.randrange(9), "b": chance.randrange(9)} for n in range(2100)}
    with daemon.connect() as wire:
        for name, attrs in runs.items():
            wire.call("set_run", name, attrs)
        for order in [None, "-b,a"] * 4:
            sign, bound = chance.choice(list(signs)), chance.randrange(9)
            expected = [name for name in runs if signs[sign](runs[name]["a"], bound)]
            if order:
                expected.sort(key=lambda name: (-runs[name]["b"], runs[name]["a"]))
            options = {"where": f"a{sign}{bound}", "order": order, "limit": chance.randint(99, 999)}
            found, after = [], None
            while page := wire.call("runs", after=after, **options):
                found += [run["name"] for run in page]
                after = found[-1]
            assert found == expected
