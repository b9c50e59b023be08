"""Every method and every kind of record, with each right missing in turn."""

import os
import re

import numpy as np
import pytest

from support import feed
from support.grants import Guarded
from support.places import ROOT
from support.wire import refusal

RIGHTS = ["nothing", "read", "write", "administer"]
GRANTS = "".join(
    f"[{right}]\ntoken = {right}-token\nadminister = own/*\n"
    + (f"{right} = lab/*\n" if right != "nothing" else "")
    for right in RIGHTS
)
ROWS = {"step": [9], "time": [1.0], "worker": [0], "value": [1.0]}

# The right, the thing in lab/ that the call is about, its other arguments, and its options.
CALLS = [
    ("read", "values", "rows"),
    ("read", "shape", "rows"),
    ("read", "info", "rows"),
    ("read", "gather", "rows", [0]),
    ("read", "sample", "rows", 1),
    ("read", "priorities", "rows", [0]),
    ("read", "reduce", "rows", "sum"),
    ("read", "histogram", "rows"),
    ("read", "tail", "rows", 0),
    ("read", "series", "run/loss"),
    ("read", "pin", "rows"),
    ("write", "append", "rows", 1.0),
    ("write", "extend", "rows", [1.0]),
    ("write", "create", "new", {"dtype": "int8"}),
    ("write", "set_shape", "rows", []),
    ("write", "set_attrs", "rows", {"k": 1}),
    ("write", "set_priorities", "rows", [0], [2.0]),
    ("write", "drain", "rows"),
    ("write", "claim", "rows"),
    ("write", "confirm", "rows", 0),
    ("write", "unclaim", "rows", 1),
    ("write", "accumulate", "sum", 1.0),
    ("write", "take", "sum"),
    ("write", "allreduce", "round", 1.0, 1),
    ("write", "barrier", "round", 1),
    ("write", "broadcast", "round", 1.0, 1),
    ("write", "allgather", "round", [1.0], 1),
    ("write", "log", "run", {"loss": 1.0}),
    ("write", "log_rows", "run", "loss", ROWS),
    ("write", "set_run", "run", {"k": 1}),
    ("write", "new_run", "run"),
    ("write", "hold", "held", 7),
    ("write", "release", "held", 7),
    ("administer", "new_run", "run", {"replace": True}),
    ("administer", "set_max_rows", "rows", 1),
    ("administer", "set_ttl", "rows", 1000),
    ("administer", "set_run_ttl", "run", 1000),
    ("administer", "delete", "rows"),
    ("administer", "rewind", "run", 0),
    ("administer", "delete_run", "run"),
    ("administer", "rename", "rows", "own/taken"),
    ("administer", "rename_run", "run", "own/taken"),
]
LISTINGS = {"list", "runs", "changes", "stats"}
ABOUT_THE_CONNECTION = {
    "hello", "flush", "cancel", "unpin", "retire", "open_feed", "feed", "doorbell", "open_scratch",
    "open_mailbox", "open_trays", "open_parcel", "seal_parcel", "close_parcel",
}  # fmt: skip
RECORDS = {
    "MESSAGE": lambda where: feed.message_record("append", f"{where}/rows", 1.0),
    "ROW": lambda where: feed.row_record(f"{where}/rows", np.float64(1)),
    "SCALARS": lambda where: feed.scalars_record(f"{where}/run", {"loss": 1}, step=1),
    "SCALARS_NO_STEP": lambda where: feed.scalars_record(f"{where}/run", {"loss": 1}),
    "FIELDS": lambda where: feed.fields_record(f"{where}/fields", {"a": np.float64(1)}),
}


def table_of_methods():
    """Each method's name, with the rest of its row."""
    rows = (ROOT / "protocol/methods.c").read_text().split("    METHOD(")[1:]
    return {row.split('"')[1]: row for row in rows}


@pytest.fixture
def lab(folder):
    with Guarded(folder, GRANTS) as daemon:
        yield daemon


def fill(operator):
    for run in operator.call("runs"):
        operator.call("delete_run", run["name"])
    for info in operator.call("list"):
        operator.call("delete", info["name"])
    operator.call("extend", "lab/rows", [1.0, 2.0], attrs={"secret": 1})
    operator.call("accumulate", "lab/sum", 1.0, op="sum")
    operator.call("log", "lab/run", {"loss": 1.0})
    operator.call("hold", "lab/held", 7)


def state_of(operator):
    return operator.call("list"), operator.call("runs"), operator.call("changes", None, runs=True)


def test_every_method_and_kind_of_record_has_a_case():
    named = {call[1] for call in CALLS} | LISTINGS | ABOUT_THE_CONNECTION
    table = table_of_methods()
    assert named == {name for name, row in table.items() if "TD_NEEDS_ADMIN_OF_ALL" not in row}
    ring = (ROOT / "protocol/ring.h").read_text()
    assert set(RECORDS) == set(re.findall(r"TD_RECORD_(\w+) = \d", ring))


@pytest.mark.parametrize("held", RIGHTS)
def test_a_call_needs_its_right_and_no_more(lab, held):
    operator, wire = lab.enter(), lab.enter(f"{held}-token")
    for needed, method, thing, *rest in CALLS:
        fill(operator)
        if RIGHTS.index(held) >= RIGHTS.index(needed):
            wire.call(method, f"lab/{thing}", *rest)
            continue
        before = state_of(operator)
        there = refusal(wire, method, f"lab/{thing}", *rest)
        missing = refusal(wire, method, "lab/missing", *rest)
        assert (there.code, there.data) == ("denied", {"right": needed}), method
        assert str(there) == str(missing).replace("missing", thing), method
        wire.notify(method, f"lab/{thing}", *rest)
        refusal(wire, "flush")
        assert state_of(operator) == before, method
        assert len(operator.call("claim", "lab/rows", plain=True)["rows"]) == 2, method


@pytest.mark.parametrize("held", RIGHTS)
def test_a_method_of_the_whole_daemon_needs_every_name(lab, held):
    wire = lab.enter(f"{held}-token")
    for method, row in table_of_methods().items():
        if "TD_NEEDS_ADMIN_OF_ALL" in row:
            kinds = re.findall(r"TD_AS_\w+|\bANY\(|\bNAME\b|\bRUN\b", row)
            arguments = ["own/x" if re.search("TEXT|NAME|RUN", kind) else 1 for kind in kinds]
            refused = refusal(wire, method, *arguments)
            assert refused.code == "denied" and "administer *" in refused.message, method


def test_one_with_no_grant_may_call_nothing(lab):
    wire = lab.enter("administer-token")
    lab.reload("")
    for method in table_of_methods():
        assert str(refusal(wire, method)) == "denied: this connection's token has been withdrawn"


@pytest.mark.parametrize("held", RIGHTS)
@pytest.mark.parametrize("in_ring", [True, False])
def test_a_record_needs_the_right_to_write(lab, held, in_ring):
    operator = lab.enter()
    for writer, (kind, make) in enumerate(RECORDS.items(), 1):
        fill(operator)
        before = operator.call("list", pattern="lab/*"), operator.call("runs", pattern="lab/*")
        wire = lab.enter(f"{held}-token")
        records = make("lab") * 2 + make("own") + make("lab") + make("own")
        if in_ring:
            feed.Ring(writer).attach(wire).write(records)
        else:
            wire.call("open_feed", writer)
            wire.notify("feed", 0, records)
        if held in ("nothing", "read"):
            refused = refusal(wire, "flush")
            assert (refused.code, refused.data["count"]) == ("denied", 3), kind
        wire.call("flush")
        after = operator.call("list", pattern="lab/*"), operator.call("runs", pattern="lab/*")
        assert (after == before) == (held in ("nothing", "read")), kind
        assert [info["size"] for info in operator.call("list", pattern="own/*")] == [2], kind


def test_a_message_in_a_ring_needs_what_a_request_does(lab):
    operator, wire = lab.enter(), lab.enter("write-token")
    fill(operator)
    before = state_of(operator)
    calls = [call[1:] for call in CALLS if call[0] == "administer"]
    ring = feed.Ring().attach(wire)
    for method, thing, *rest in calls:
        ring.write(feed.message_record(method, f"lab/{thing}", *rest))
        assert refusal(wire, "flush").code == "denied", method
    assert state_of(operator) == before


def test_listings_are_as_if_other_names_were_not_there(lab):
    operator, wire = lab.enter(), lab.enter("nothing-token")
    wire.call("append", "own/rows", 1.0)
    wire.call("log", "own/run", {"loss": 1.0})

    def seen():
        stats, changes = wire.call("stats"), wire.call("changes", None, runs=True)
        return [
            wire.call("list", limit=1),
            wire.call("list", pattern="lab/*"),
            wire.call("runs", limit=1),
            wire.call("runs", where="run", order="-name", columns="name"),
            wire.call("runs", order="name"),
            str(refusal(wire, "runs", order="name", after="lab/run")),
            {**changes, "cursor": None},
            [stats[key] for key in ["buffers", "runs", "bytes", "memory", "disk", "caps"]],
        ]

    alone, cursor = seen(), wire.call("changes", None, runs=True)["cursor"]
    wire.send("changes", cursor, runs=True)
    operator.call("extend", "lab/rows", [1.0] * 1000)
    for run in ["lab/run", "lab/gone"]:
        operator.call("log", run, {"loss": 1.0})
    operator.call("delete_run", "lab/gone")
    assert seen() == alone and alone[-1][:2] == [2, 1]
    operator.call("rename", "lab/rows", "own/given")
    news = wire.result()
    assert [news[key] for key in news if key != "cursor"] == [["own/given"], [], [], []]


def test_a_new_name_needs_the_right_too(lab):
    operator, wire = lab.enter(), lab.enter("write-token")
    fill(operator)
    wire.call("append", "own/rows", 1.0)
    wire.call("set_run", "own/run", {})
    assert wire.call("new_run", "own") == 1
    before = state_of(operator)
    for call in [
        ("rename", "own/rows", "lab/free"),
        ("rename", "own/rows", "lab/rows"),
        ("rename_run", "own/run", "lab/free"),
        ("new_run", "own"),  # which would be own-2
    ]:
        assert refusal(wire, *call).code == "denied"
    assert state_of(operator) == before


def test_a_call_that_was_allowed_vouches_for_no_other(lab):
    wire = lab.enter("write-token")
    for allowed, denied in [
        (("append", "lab/a", 1), ("append", "lob/a", 1)),
        (("append", "lab/a", 1), ("append", "lab", 1)),
        (("append", "lab/a", 1), ("delete", "lab/a")),
        (("new_run", "lab/r"), ("new_run", "lab/r", {"replace": True})),
        (("new_run", "own/a"), ("new_run", "own2")),
    ]:
        wire.call(*allowed)
        assert refusal(wire, *denied).code == "denied"
    assert refusal(wire, "rename", "own/x", "own/y").code == "not_found"
    assert refusal(wire, "rename", "own/x", "lab/y").code == "denied"
    wire.call("append", "lab/a", 1)
    lab.reload(GRANTS.replace("write = lab", "read = lab"))
    assert refusal(wire, "append", "lab/a", 1).code == "denied"


def test_a_writer_cannot_give_a_ttl_to_what_exists(lab):
    operator, wire = lab.enter(), lab.enter("write-token")
    fill(operator)
    before = state_of(operator)
    for call in [
        ("create", "lab/rows", {"dtype": "float64"}, {"exist_ok": True, "ttl": 1000}),
        ("extend", "lab/rows", [], {"create": {"ttl": 1000}}),
    ]:
        wire.send(*call)
        wire.response()
    assert state_of(operator) == before


def test_a_run_needs_all_that_is_under_it(lab):
    lab.reload("[g]\ntoken = t\nwrite = fit, fit/loss, */acc, fit/\\*")
    operator, wire = lab.enter(), lab.enter("t")
    alone = str(refusal(wire, "values", "fit"))
    operator.call("log", "fit", {"secret": 1.0, "loss": 2.0, "acc": 3.0})
    assert str(refusal(wire, "values", "fit")) == alone
    assert [info["name"] for info in wire.call("list")] == ["fit/acc", "fit/loss"]
    assert wire.call("runs") == []
    assert "all that is under it" in refusal(wire, "log", "fit", {"loss": 1.0}).message


def test_anothers_view_is_out_of_reach(lab):
    operator, wire = lab.enter(), lab.enter("nothing-token")
    fill(operator)
    view = operator.call("pin", "lab/rows")["view"]
    wire.call("append", "own/rows", 1.0)
    assert refusal(wire, "values", "own/rows", view=view).code == "not_found"
    assert wire.call("unpin", view) is False
    assert operator.call("unpin", view) is True


def test_a_party_that_is_denied_leaves_no_mark_on_the_round(lab):
    operator, wire = lab.enter(), lab.enter("read-token")
    alone = str(refusal(operator, "barrier", "lab/round", 2, timeout=0))
    refusal(wire, "barrier", "lab/round", 2)
    refusal(wire, "barrier", "lab/round", "two")
    assert str(refusal(operator, "barrier", "lab/round", 2, timeout=0)) == alone


def test_shared_memory_of_one_round_never_serves_another_name(lab):
    def file_for(wire, name, size):
        rows = {"dtype": "uint8", "shape": [size], "data": name[:1].encode() * size}
        wire.call("broadcast", name, rows, 1)
        with open(wire.descriptors.pop(), "rb") as file:
            return os.pread(file.fileno(), 4 << 20, 0)

    assert b"l" in file_for(lab.enter(mapped=True, bundles=True), "lab/round", 2 << 20)
    wire = lab.enter("nothing-token", mapped=True, bundles=True)
    assert b"l" not in file_for(wire, "own/round", 1 << 20)
