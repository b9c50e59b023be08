"""clients, slow, sorted listings, and clearing up."""

import os
import re
import time

import pytest

from support.daemon import wait_until


def listed(ctl, *words):
    return [info["name"] for info in ctl.json("ls", *words)]


def test_ls_sorts_all_its_pages_before_it_cuts(ctl, wire):
    wire.call("extend", "z/many", [True] * 300)
    for n in range(1100):
        wire.notify("create", f"empty{n}", {})
    wire.call("append", "z/wide", [0.5] * 5000)
    assert listed(ctl, "--order", "-size", "--limit", "2") == ["z/wide", "z/many"]
    assert listed(ctl, "--order", "-rows", "--limit", "3") == ["z/many", "z/wide", "empty0"]
    assert listed(ctl, "--order", "-age", "z/*") == ["z/many", "z/wide"]
    assert listed(ctl, "--order", "age", "z/*") == ["z/wide", "z/many"]
    assert listed(ctl, "--order", "-name", "--limit", "1") == ["z/wide"]
    assert listed(ctl, "--order", "size", "z/*") == ["z/many", "z/wide"]
    assert listed(ctl, "--limit", "1") == ["empty0"]
    assert listed(ctl, "--order", "disk", "none") == []
    lines = ctl("ls", "--order", "-memory").splitlines()
    assert (len(lines), lines[1].split()[0]) == (1103, "z/wide")
    assert "expected name, size, rows" in ctl("ls", "--order", "colour", status=2)


def grow_older(seconds=0.01):
    then = time.time() + seconds
    wait_until(lambda: time.time() > then)


def test_older_than_spares_the_new_and_the_held_and_a_dry_run_all(ctl, wire):
    wire.call("append", "old", 1)
    for run in ["ended", "held"]:
        wire.call("log", run, {"loss": 1})
    wire.call("hold", "held", 1)
    grow_older()
    assert ctl.json("rm", "--older-than", "1h") == []
    assert ctl("rm", "--older-than", "0.01", "--dry-run") == "ended/loss\nold\n"
    assert ctl.json("rm", "--runs", "*", "--dry-run") == ["ended", "held"]
    assert listed(ctl) == ["ended/loss", "held/loss", "old"]
    assert ctl.json("rm", "--runs", "--older-than", "0.01s") == ["ended"]
    assert ctl.json("rm", "--older-than", "0.01s") == ["old"]
    assert listed(ctl) == ["held/loss"]


def test_older_than_does_not_make_sync_bring_back_what_it_cleared(ctl, start_daemon):
    source = start_daemon()
    with source.connect() as wire:
        wire.call("append", "old", 1)
    ctl("sync", source.address)
    grow_older()
    assert ctl.json("rm", "--older-than", "0.01") == ["old"]
    ctl("sync", source.address)
    assert listed(ctl) == ["_bridge/notes/sync"]
    grow_older()
    assert ctl.json("rm", "--older-than", "0.01", "_bridge/*") == ["_bridge/notes/sync"]


def test_what_is_written_while_rm_asks_stays(ctl, tty, wire):
    for name in "abc":
        wire.call("append", name, 1)
    grow_older()
    terminal = tty("rm", "--older-than", "0.01")
    terminal.expect("Delete these 3 buffers?")
    wire.call("append", "b", 2)
    terminal.type("y\n")
    assert "deleted 2 buffers" in terminal.output()
    assert listed(ctl) == ["b"]


def test_ttl_takes_units_for_a_buffer_or_a_run(ctl, wire):
    assert ctl.json("create", "b", "--ttl", "1.5h")["settings"] == {"ttl": 5400}
    for word, seconds in {
        "900": 900,
        "900s": 900,
        "30m": 1800,
        "7d": 604800,
        "2w": 1209600,
    }.items():
        ctl("ttl", "b", word)
        assert wire.call("info", "b")["settings"] == {"ttl": seconds}
    wire.call("set_run", "b", {})
    wire.call("set_run", "r", {})
    ctl("ttl", "b", "none")
    ctl("ttl", "--runs", "b", "1d")
    ctl("ttl", "r", "2d")
    assert wire.call("info", "b")["settings"] == {}
    assert [run["ttl"] for run in wire.call("runs")] == [86400, 172800]
    assert 'no buffer or run "x"' in ctl("ttl", "x", "1d", status=1)


@pytest.mark.parametrize("word", ["", "0", "-1d", "d", "1y", "1M", "1d2h", "0x1d", "inf", "1e999"])
def test_a_time_that_is_unclear_deletes_nothing(ctl, word):
    assert "such as 90s" in ctl("rm", f"--older-than={word}", status=2)


def test_clients_shows_waits_and_holds_with_names_as_text(ctl, wire):
    wire.send("tail", "a\u202eb", 0)
    wire.call("create", "scratch", {}, temporary=True)
    (line,) = [line for line in ctl("clients").splitlines() if "tail" in line]
    assert re.search(rf"uid \d+ +{os.getpid()} .* tail a\\u202eb \(.*\) +temporary scratch$", line)
    assert len(ctl.json("clients")) >= 2


def test_slow_shows_calls_and_turns_newest_first(start_daemon, alone):
    daemon = start_daemon("--slow-ms", "0")
    with daemon.connect() as wire:
        wire.call("create", "first", {})
        wire.call("create", "second", {})
    shown = alone("-a", daemon.address, "slow")
    assert shown.index("create second") < shown.index("create first")
    assert "a turn of the loop" in shown
    assert len(alone("-a", daemon.address, "slow", "--limit", "2").splitlines()) == 3
