"""A run's record, and renaming, on the wire."""

import random

import pytest

from support.resting import SOON_IDLE, row_files, wait_until_at_rest
from support.wire import Refused

RECORD = ["status", "error", "origin", "resumes"]
PROXIED = {"born": 1}  # so that the holder gets a lease


def entry(wire, name="r"):
    (found,) = wire.call("runs", pattern=name)
    return found


def code_of(wire, *request, **options):
    with pytest.raises(Refused) as refusal:
        wire.call(*request, **options)
    return str(refusal.value).split(":")[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_status_follows_the_holders_through_restarts(start_daemon, seed):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    chance, live, error, wire = random.Random(seed), {}, None, daemon.connect()
    for holder in range(300):
        if not live or chance.random() < 0.45:
            error = error if live else None
            live[holder] = chance.randrange(4)
            assert wire.call("hold", "r", holder, worker=live[holder], attr=True) == 0
        else:
            leaving = chance.choice([*live])
            own = {"worker": live.pop(leaving), "type": "Stop", "message": str(holder)}
            own = chance.choice([own, None, None, None])
            wire.call("release", "r", leaving, error=own)
            error = error or own
        if holder % 100 == 99:
            wire.close()
            daemon.kill()
            wire = daemon.start().connect()
        run, status = entry(wire), "running" if live else "failed" if error else "finished"
        assert (run["status"], run["attrs"], run["error"]) == (status, {"status": status}, error)
        assert (run["origin"]["end"] is None) == bool(live)
    wire.close()


def test_a_lease_runs_out_and_a_late_renewal_takes_that_back(wire):
    assert wire.call("hold", "r", 1, lease=1, **PROXIED) == 1
    cursor = wire.call("changes", None, runs=True)["cursor"]
    if entry(wire)["status"] == "running":
        assert wire.call("changes", cursor, runs=True, timeout=60)["changed_runs"] == ["r"]
    assert entry(wire)["status"] == "crashed"
    wire.call("hold", "r", 1, renew=True, lease=1000, **PROXIED)
    assert entry(wire)["status"] == "running"
    wire.call("release", "r", 1)
    wire.call("hold", "r", 1, renew=True, **PROXIED)
    assert (entry(wire)["status"], entry(wire)["attrs"]) == ("finished", {})


def test_a_job_that_starts_again_does_not_wait_for_the_last_lease(daemon, wire):
    with daemon.connect() as killed:
        for renew in False, True:
            killed.call("hold", "r", 1, lease=1000, renew=renew, **PROXIED)
    wire.call("hold", "r", 2)
    wire.call("release", "r", 2)
    assert entry(wire)["status"] == "finished"


def test_a_run_can_end_in_a_full_daemon(start_daemon):
    with start_daemon("--max-memory", "8M").connect() as wire:
        wire.call("set_run", "r", {"config": "x" * 20_000})
        wire.call("hold", "r", 1, attr=True)
        with pytest.raises(Refused, match="limit"):
            for number in range(10_000):
                wire.call("set_run", f"filler{number}", {"a": "x" * 10_000})
        wire.call("release", "r", 1, error={"type": "LimitError"})
        assert entry(wire)["status"] == entry(wire)["attrs"]["status"] == "failed"


def test_a_late_rank_does_not_wipe_out_a_failure(wire):
    statuses = []
    for holder, (worker, error) in enumerate([(1, {"type": "Stop"}), (0, None), (0, None)]):
        wire.call("hold", "r", holder, worker=worker, launch="a", origin={"pid": 10 + worker})
        wire.call("release", "r", holder, error=error)
        statuses.append((entry(wire)["status"], entry(wire)["origin"]["pid"]))
    assert statuses == [("failed", 11), ("failed", 10), ("finished", 10)]


def test_a_record_can_be_copied_and_copied_again(wire):
    wire.call("hold", "r", 1, origin={"host": "a", "pid": 5, "command": "x 'y z'", "commit": "f"})
    assert code_of(wire, "set_run", "r", {}, status="finished") == "invalid"
    wire.call("release", "r", 1, error={"worker": 2, "type": "Stop", "message": "损失"})
    wire.call("set_run", "r", {}, resumes=[{"step": 9, "worker": 0}, {"step": 5, "time": 1.0}])
    record = {key: entry(wire)[key] for key in RECORD}
    assert [(each["step"], each["worker"]) for each in record["resumes"]] == [(5, None), (9, 0)]
    for _ in range(2):
        wire.call("set_run", "copy", {}, **record)
        assert {key: entry(wire, "copy")[key] for key in RECORD} == record
    wire.call("set_run", "copy", {}, status="running")
    assert entry(wire, "copy")["error"] is None


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"status": "done"}, "invalid"),
        ({"error": "text"}, "invalid"),
        ({"error": {"message": "x" * 4097}}, "invalid"),
        ({"origin": {"start": float("nan")}}, "invalid"),
        ({"resumes": [{"worker": 1}]}, "invalid"),
        ({"resumes": [{"step": step} for step in range(65537)]}, "limit"),
    ],
)
def test_a_bad_record_changes_nothing(wire, options, code):
    assert code_of(wire, "set_run", "r", {"a": 1}, **options) == code
    assert wire.call("runs") == []


def test_ranks_meet_in_a_new_run(wire):
    comers = [("a", 0), ("b", 1), ("a", 1), ("b", 0), ("a", 1), ("a", 0), (None, 0), (None, 1)]
    numbers = [wire.call("new_run", "r", launch=launch, worker=rank) for launch, rank in comers]
    assert numbers == [1, 2, 1, 2, 3, 3, 4, 5]


def test_only_the_first_rank_replaces(wire):
    wire.call("log", "r", {"old": 1})
    wire.call("set_run", "r", {"a": 1}, resumes=[{"step": 1}], status="failed")
    for worker, expected in (1, [1]), (0, [1, 0]), (0, [0]):
        wire.call("new_run", "r", replace=True, launch="a", worker=worker)
        wire.call("log", "r", {"new": 1}, worker=worker)
        assert wire.call("values", "r/new", plain=True)["worker"] == expected
    run = entry(wire)
    assert ([*run["metrics"]], run["attrs"], run["resumes"], run["status"]) == (
        ["new"],
        {},
        [],
        None,
    )


def test_renaming_rows_at_rest_writes_no_file_and_outlasts_a_kill(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    rows = {"step": [*range(3000)], "time": [1.0] * 3000, "worker": [0] * 3000}
    with daemon.connect() as wire:
        wire.call("extend", "b", [*range(3000)])
        wire.call("log_rows", "r", "a/loss", {**rows, "value": [0.5] * 3000})
        wire.call("set_run", "r", {"lr": 1}, status="failed", resumes=[{"step": 1}])
        wait_until_at_rest(daemon, "b", "r/a/loss")
        before, files = entry(wire), row_files(daemon, "*")
        cursor = wire.call("changes", None, runs=True)["cursor"]
        wire.call("rename", "b", "c")
        wire.call("rename_run", "r", "sweep/s")
        changes = wire.call("changes", cursor, runs=True)
        assert (changes["changed"], changes["deleted"]) == (
            ["c", "sweep/s/a/loss"],
            ["b", "r/a/loss"],
        )
        assert (changes["changed_runs"], changes["deleted_runs"]) == (["sweep/s"], ["r"])
        assert row_files(daemon, "*") == files
    daemon.kill()
    with daemon.start().connect() as wire:
        assert entry(wire, "*") | {"name": "r", "updated": 0} == before | {"updated": 0}
        assert wire.call("values", "c", plain=True) == [*range(3000)]
        assert wire.call("info", "sweep/s/a/loss")["attrs"] == {"run": "sweep/s", "key": "a/loss"}
        wire.call("log", "sweep/s", {"a": {"loss": 1}})
        assert wire.call("values", "sweep/s/a/loss", plain=True)["step"] == [*range(3001)]


def test_a_refused_rename_changes_nothing(wire):
    for name in "b", "t/y":
        wire.call("append", name, 1)
    for run in "r", "s", "held":
        wire.call("log", run, {"x": 1, "y": 2})
    wire.call("hold", "held", 1)
    before = wire.call("list"), wire.call("runs")
    for code, *request in [
        ("not_found", "rename", "none", "c"),
        ("not_found", "rename_run", "none", "c"),
        ("exists", "rename", "b", "b"),
        ("exists", "rename", "r/x", "r/y"),
        ("exists", "rename_run", "r", "s"),
        ("exists", "rename_run", "r", "t"),
        ("invalid", "rename", "r/x", "s/z"),
        ("invalid", "rename", "r/x", "r/"),
        ("invalid", "rename", "held/x", "held/z"),
        ("invalid", "rename_run", "held", "free"),
        ("invalid", "rename_run", "r", "n" * 1023),
    ]:
        assert code_of(wire, *request) == code, request
    assert (wire.call("list"), wire.call("runs")) == before
    wire.call("rename", "r/x", "r/z")
    assert [*entry(wire)["metrics"]] == ["y", "z"]


def test_a_rename_wakes_those_who_wait_on_either_name(daemon, wire):
    wire.call("append", "old", 1)
    with daemon.connect() as left, daemon.connect() as met:
        left.send("tail", "old", 1, timeout=60)
        met.send("tail", "new", 0, timeout=60, plain=True)
        for each in left, met:
            each.call("stats")
        wire.call("rename", "old", "new")
        assert met.result()["rows"] == [1]
        with pytest.raises(Refused, match="not_found"):
            left.result()
