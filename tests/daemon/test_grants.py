"""The file of grants: who gets which, reading it again, and caps."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from support.daemon import Daemon, wait_until
from support.feed import Ring, row_record
from support.grants import Guarded
from support.places import ROOT
from support.wire import Refused, Wire, tensor

JOB = "[job]\ntoken = hunter2\n"
WRITER = JOB + "write = job/*\n"


@pytest.fixture
def guarded(folder):
    made = []

    def start(grants, *flags, **options):
        made.append(Guarded(folder, grants, *flags, **options))
        return made[0].start()

    yield start
    for daemon in made:
        daemon.stop()
        assert "hunter2" not in daemon.log


def zeros(size):
    return tensor(np.zeros(size, np.uint8))


def readable(wire, names):
    found = []
    for name in names:
        with pytest.raises(Refused, match=r"not_found|denied") as caught:
            wire.call("info", name)
        found += [name] * (caught.value.code == "not_found")
    return found


def test_a_file_may_be_typed_in_many_ways(guarded):
    daemon = guarded("")
    for text in [
        JOB + "read = a/*\nread = b\\ c\n",
        JOB + "read = a/*, b\\ c",
        "\ufeff; team\r\n\r\n [ job ] # its own\r\n\tTOKEN\t=hunter2 # new\r\nRead=a/* b\\ c,\r\n",
        "[other]\nread = *\n" + JOB + "write = a/* # b\nadminister = b?c\nMax_Disk = 1g\n",
    ]:
        assert "in force:" in daemon.reload(text)
        assert readable(daemon.enter("hunter2"), ["a/1", "a", "b", "b c", "c"]) == ["a/1", "b c"]
    assert "have not changed" in daemon.reload(text)


FAULTS = [
    ("token = hunter2", "line 1: expected a grant's [NAME] before its token"),
    ("[job]\nhunter2", "line 2: expected [NAME] or KEY = VALUE"),
    ("[job]\ntokn = hunter2", "line 2: expected [NAME] or KEY = VALUE"),
    ("[job]\ntoken: hunter2", "line 2: expected [NAME] or KEY = VALUE"),
    ("[job]\n\ntoken = # hunter2", "line 3: token has no value"),
    ("[job]\ntoken = hunter2, other", "line 2: token takes one value"),
    ('[job]\ntoken = "hunter2"', "line 2: a value has no quotes"),
    ("[job]\ntoken = " + "hunter2" * 150, "line 2: a token has at most 1024 bytes"),
    ("[job]\ntoken =\xa0hunter2", "line 2: a value has a no-break space"),
    ("[job]\nuser = hunter2", "line 2: there is no such user"),
    ("[job]\ngroup = 4294967296", "line 2: there is no such group"),
    ("[job] token = hunter2", "line 1: expected [NAME] alone"),
    ("[my job]", "line 1: expected [NAME] alone"),
    (JOB + "[job]", "line 3: line 1 has this name already"),
    (JOB + "[b]\ntoken = hunter2", "line 4: the grant at line 1 has this token already"),
    (JOB + "read = a\\", "line 3: a pattern is too long, or ends in a lone \\"),
    (JOB + "read = a ; b", "line 3: a value has no quotes or brackets, and a comment starts"),
    (WRITER + "max-disk = 1.5G", "line 4: expected a whole number"),
    (WRITER + "max-disk = 99999999999G", "line 4: expected a whole number"),
    (WRITER + "max-disk = 1G\nmax-disk = 2G", "line 5: the grant has this cap already"),
    (JOB + "read = *\nmax-memory = 1G", "line 1: a cap is on the names that its grant may write"),
    ("# old\r" + JOB, "line 1: expected UTF-8 text"),
    (WRITER.encode("utf-16"), "line 1: expected UTF-8 text"),
    ("".join(f"[g{n}]\n" for n in range(1025)), "line 1025: there may be at most 1024 grants"),
    ("#" * (1 << 20) + "\n", "at most 1048576 bytes"),
]


def test_a_bad_file_keeps_the_old_grants(guarded):
    daemon = guarded(WRITER)
    wire = daemon.enter("hunter2")
    for size, (text, cause) in enumerate(FAULTS, 1):
        line = daemon.reload(text)
        assert cause in line and line.endswith("the old grants stay in force")
        assert wire.call("append", "job/rows", 1) == size
    assert readable(daemon.enter("hunter2"), ["job/x", "x"]) == ["job/x"]


@pytest.mark.parametrize("text", [None, "[job]\nhunter2"])
def test_it_does_not_start_without_good_grants(folder, text):
    if text:
        (folder / "grants").write_text(text)
    daemon = Daemon(folder, "--grants", folder / "grants")
    daemon.spawn()
    assert daemon.process.wait() == 1 and not os.path.exists(daemon.address)
    assert f"{folder}/grants: {'line 2' if text else 'No such file'}" in daemon.log


def test_only_the_files_tokens_count_over_tcp(guarded, tcp_address):
    many = "".join(f"[g{n}]\ntoken = t{n}\nread = *\n" for n in range(200))
    daemon = guarded(many + WRITER, "--listen", tcp_address, env={"TENSORD_TOKEN": "other"})
    for address in [tcp_address, daemon.address]:
        for token in ["other", "hunter", "hunter22", "hunter2\0", ""]:
            with Wire(address) as wire, pytest.raises(Refused, match="the token is wrong"):
                wire.call("hello", token=token)
    with Wire(tcp_address) as wire:
        with pytest.raises(Refused, match="denied"):
            wire.call("list")
        wire.call("hello", token="hunter2")
        wire.call("hello", mapped=False)
        with pytest.raises(Refused, match=r'"x": job \(127.0.0.1:\d+\) may not read this name'):
            wire.call("info", "x")


def test_the_daemons_own_user_has_all_unless_it_is_named(guarded):
    group = f"[team]\ngroup = {os.getegid()}\nread = b\n"
    daemon = guarded(group)
    wire = daemon.enter()
    assert readable(wire, "abc") == ["a", "b", "c"]
    daemon.reload(f"[me]\nuser = {os.geteuid()}\nread = a\n{group}{JOB}read = c")
    assert readable(wire, "abc") == readable(daemon.enter(), "abc") == ["a", "b"]
    assert readable(daemon.enter("hunter2"), "abc") == ["c"]


AS_ANOTHER = """
import os, sys
from support.wire import Refused, Wire
os.setgroups([60002]); os.setgid(60001); os.setuid(int(sys.argv[2]))
try:
    print(*[info["name"] for info in Wire(sys.argv[1]).call("list")])
except Refused as error:
    print(error)
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to become other users")
@pytest.mark.native("qemu-user does not pass on the groups of a peer")
def test_other_users_get_their_own_grants_and_their_groups(guarded, folder):
    def listing(user):
        command = [sys.executable, "-c", AS_ANOTHER, daemon.address, str(user)]
        return subprocess.check_output(command, cwd=ROOT / "tests", text=True).strip()

    folder.chmod(0o711)
    user = "[u]\nuser = 60000\nread = a\n"
    groups = "[main]\ngroup = 60001\nread = b\n[more]\ngroup = 60002\nread = c\n"
    daemon = guarded(user + groups, "--group", "60001")
    for name in "abcd":
        daemon.enter().call("append", name, 1)
    assert listing(60000) == "a b c"
    daemon.reload(user)
    assert "uid 60005 has no grant" in listing(60005)


def test_a_withdrawn_right_ends_what_depends_on_it(guarded):
    daemon = guarded(WRITER + "write = kept/*")
    operator, wire = daemon.enter(), daemon.enter("hunter2")
    ring = Ring().attach(wire)
    ring.write(row_record("job/rows", np.int64(1)))
    view = wire.call("pin", "job/rows")["view"]
    wire.call("claim", "job/rows")
    wire.call("create", "job/sum", {"dtype": "float64"}, op="sum")
    wire.call("create", "job/queue", {"dtype": "int64"}, max_rows=1, on_full="wait")
    wire.call("append", "job/queue", 1)
    ended = {
        wire.send("tail", "job/rows", 1): "denied",
        wire.send("take", "job/sum"): "denied",
        wire.send("append", "job/queue", 2): "denied",
        wire.send("barrier", "job/round", 2): "withdrawn",
    }
    cursor = operator.call("changes", None)["cursor"]
    ended[wire.send("changes", cursor)] = "start again from nil"
    wire.send("tail", "kept/rows", 0, plain=True)
    wire.call("flush")

    daemon.reload(JOB + "write = kept/*")
    while ended:
        _, number, error, _ = wire.response()
        assert ended.pop(number) in str(Refused(*error))
    assert operator.call("unpin", view) is False
    assert operator.call("claim", "job/rows", plain=True)["rows"] == [1]
    operator.call("append", "kept/rows", 5)
    assert wire.result()["rows"] == [5]
    ring.write(row_record("job/rows", np.int64(2)))
    with pytest.raises(Refused, match="denied"):
        wire.call("flush")
    assert [info["total"] for info in operator.call("list", pattern="job/*")] == [1, 1, 0]

    daemon.reload(WRITER)
    ring.write(row_record("job/rows", np.int64(3)))
    assert wire.call("values", "job/rows", plain=True) == [1, 3]


def test_memory_is_capped_whoever_writes_and_whatever_holds_it(guarded):
    daemon = guarded(JOB + "administer = job/*\nmax-memory = 100K")
    operator, wire = daemon.enter(), daemon.enter("hunter2")
    wire.call("extend", "job/window", zeros((4, 10_000)), create={"max_rows": 4})
    wire.call("extend", "job/rows", zeros(55_000))
    operator.call("extend", "free", zeros(1 << 20))

    def held():
        infos = [{**info, "bytes": 0, "memory": 0} for info in operator.call("list")]
        return infos, operator.call("runs"), operator.call("stats")["caps"]

    before = held()
    for call in [
        ("extend", "job/rows", zeros(10_000)),
        ("extend", "job/new", zeros(10_000)),
        ("accumulate", "job/sum", zeros(2000), {"op": "sum"}),
        ("set_priorities", "job/rows", [0], [2.0]),
        ("set_attrs", "job/rows", {"note": "x" * 10_000}),
        ("set_run", "job/run", {"note": "x" * 10_000}),
        ("log", "job/run", {f"key{n}": 1 for n in range(30)}),
        ("rename", "free", "job/large"),
    ]:
        with pytest.raises(
            Refused, match=r"the grant job would take \d+ bytes of memory"
        ) as caught:
            operator.call(*call)
        assert (caught.value.data["limit"], caught.value.data["max"]) == ("grant_memory", 102_400)
    assert held() == before

    daemon.reload(JOB + "administer = job/*\nmax-memory = 50K")
    assert wire.call("extend", "job/window", zeros((6, 10_000))) == 4
    Ring().attach(wire).write(row_record("job/rows", np.uint8(1)))
    with pytest.raises(Refused, match=r"limit: .* may take 51200"):
        wire.call("flush")
    wire.call("drain", "job/rows")
    assert wire.call("append", "job/rows", zeros(())) == 1


@pytest.mark.parametrize("names", [["job/a"], ["job/a", "job/b"], ["job/a"] * 7 + ["job/b"]])
@pytest.mark.parametrize("cap", ["memory", "disk"])
def test_small_appends_stop_just_short_of_a_cap(guarded, names, cap):
    wire = guarded(f"{WRITER}max-{cap} = 50K", persist=cap == "disk").enter("hunter2")
    with pytest.raises(Refused, match="may take 51200"):
        for name in names * 100:
            wire.call("append", name, zeros(1000))
    assert 50_200 < wire.call("stats")["caps"]["job"][cap] <= 51_200


def test_disk_is_capped_at_rest_and_after_a_restart(guarded):
    grants = WRITER + "max-memory = 64K\nmax-disk = 1M"
    daemon = guarded(grants, "--idle-seconds", "1", persist=True)
    wire = daemon.enter("hunter2")
    noise = tensor(np.random.default_rng(0).integers(256, size=(3, 200_000), dtype=np.uint8))
    wire.call("extend", "job/rows", noise)

    def is_capped():
        with pytest.raises(Refused, match="bytes of disk, and may take 1048576"):
            wire.call("extend", "job/rows", noise)
        return 600_000 < wire.call("stats")["caps"]["job"]["disk"] < 620_000

    assert is_capped()
    wait_until(lambda: wire.call("info", "job/rows")["disk"], "rows to rest")
    assert is_capped()
    wire = daemon.restart().enter("hunter2")
    assert is_capped()
    wire.call("drain", "job/rows")
    assert wire.call("extend", "job/rows", noise) == 3


def test_sizes_take_each_unit(guarded):
    wire = guarded(WRITER + "max-memory = 3g\nmax-disk = 2T").enter("hunter2")
    caps = wire.call("stats")["caps"]["job"]
    assert (caps["max_memory"], caps["max_disk"]) == (3 << 30, 2 << 40)


def test_what_caps_have_counted_is_what_a_fresh_count_gives(guarded):
    patterns = {"all": "*", "a": "a/*", "b": "b/*", "ones": "*1 *1/*", "c": "?/*"}
    grants = "".join(f"[{k}]\nwrite = {v}\nmax-memory = 300K\n" for k, v in patterns.items())
    daemon = guarded(grants, persist=True)
    wire, chance = daemon.enter(), random.Random(0)

    def name(kind):
        return f"{chance.choice('abc')}/{kind}{chance.randrange(3)}"

    calls = [
        lambda: ("extend", name("x"), zeros(chance.randrange(30_000))),
        lambda: ("create", name("x"), {"dtype": "uint8"}, {"persist": False, "max_rows": 20_000}),
        lambda: ("set_priorities", name("x"), [0], [2.0]),
        lambda: ("set_attrs", name("x"), {"k": "v" * chance.randrange(1000)}),
        lambda: ("accumulate", name("s"), zeros(100), {"op": "sum"}),
        lambda: (chance.choice(["drain", "delete"]), name(chance.choice("xs"))),
        lambda: ("take", name("s"), {"timeout": 0}),
        lambda: ("rename", name("x"), name("x")),
        lambda: ("log", name("r"), {chance.choice("kl"): 1.0}),
        lambda: (chance.choice(["hold", "release", "rewind"]), name("r"), 1),
        lambda: ("rename_run", name("r"), name("r")),
        lambda: ("delete_run", name("r")),
        lambda: ("set_ttl", name("x"), chance.choice([None, 1000])),
        lambda: ("new_run", name("r"), {"replace": True}),
    ]
    for turn in range(10):
        for _ in range(100):
            wire.send(*chance.choice(calls)())
            wire.response()
        counted = wire.call("stats")["caps"]
        daemon.reload(f"{grants}# {turn}")
        assert wire.call("stats")["caps"] == counted
        assert 0 < counted["a"]["memory"] < counted["all"]["memory"] == counted["c"]["memory"]
