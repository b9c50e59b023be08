"""Who is woken by what, and how a wait or a job ends early."""

import random
import socket

import numpy as np
import pytest

from support.daemon import wait_until
from support.wire import Refused, tensor


def answers_before_stats(wire):
    """By id: the responses that have come by now."""
    last, answers = wire.send("stats"), {}
    while (response := wire.response())[1] != last:
        answers[response[1]] = response[2] or response[3]
    return answers


WAITS = {
    "take": ("take", "a"),
    "tail": ("tail", "b", 0),
    "allreduce": ("allreduce", "round", 1, 2),
}


def start_wait(wire, kind):
    request = wire.send(*WAITS.get(kind) or ("changes", wire.call("changes", None)["cursor"]))
    assert not answers_before_stats(wire)
    return request


@pytest.mark.parametrize("kind", [*WAITS, "changes"])
def test_cancel_withdraws_one_wait_of_this_connection(daemon, wire, kind):
    wire.call("hello", errors="data")
    request, other = start_wait(wire, kind), wire.send("take", "other", plain=True)
    with daemon.connect() as stranger:
        assert stranger.call("cancel", request) is False
    cancel = wire.send("cancel", request)
    answers = answers_before_stats(wire)
    assert list(answers) == [request, cancel]
    assert (answers[request][0], answers[request][2]["cancelled"], answers[cancel]) == (8, 1, True)
    assert wire.call("cancel", request) is False
    assert wire.call("accumulate", "a", 5) == 1
    assert wire.call("values", "a", plain=True) == 5
    wire.notify("accumulate", "other", 6)
    assert answers_before_stats(wire) == {other: {"count": 1, "value": 6}}


def test_a_call_that_gets_no_result_keeps_the_answers_that_it_gave_others(wire):
    request = wire.send("take", "a")
    wire.notify("cancel", request)
    assert answers_before_stats(wire).keys() == {request}
    parties = {wire.send("allreduce", "round", 1, 3, timeout=timeout) for timeout in (60, 0)}
    assert answers_before_stats(wire).keys() == parties


def test_the_others_of_a_cancelled_party_only_time_out(daemon, wire):
    with daemon.connect() as other:
        other.call("hello", errors="data")
        other.send("allreduce", "round", 1, 3)
        assert not answers_before_stats(other)
        wire.notify("cancel", wire.send("allreduce", "round", 1, 3))
        with pytest.raises(Refused, match=r"timeout.*2 of 3 parties") as refusal:
            other.result()
    assert refusal.value.data == {"count": 2}


@pytest.mark.parametrize("kind", [*WAITS, "changes"])
def test_a_clean_stop_ends_a_wait_in_words_only_for_those_who_get_data(daemon, wire, kind):
    wire.call("hello", errors="data")
    start_wait(wire, kind)
    with daemon.connect() as plain:
        start_wait(plain, "take")
        daemon.stop()
        with pytest.raises(ConnectionError):
            plain.response()
    with pytest.raises(Refused, match=r"timeout.*took nothing") as refusal:
        wire.result()
    assert refusal.value.data["stopping"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_takers_are_served_in_order_of_arrival_among_those_satisfied(wire, seed):
    chance, held, waiting = random.Random(seed), 0, {}
    for _ in range(300):
        action, expected = chance.random(), {}
        if action < 0.3:
            count = chance.randint(1, 6)
            waiting[wire.send("take", "a", count=count, plain=True)] = count
        elif action < 0.35:
            wire.notify("delete", "a")
            held = 0
        else:
            wire.notify("accumulate", "a", 1)
            held += 1
        if served := next((each for each, count in waiting.items() if count <= held), None):
            expected, held = {served: {"count": held, "value": held}}, 0
            del waiting[served]
        assert answers_before_stats(wire) == expected


@pytest.mark.parametrize("seed", range(5))
def test_each_watcher_wakes_at_the_first_change_that_it_matches(wire, seed):
    chance, waiting, buffers, runs = random.Random(seed), {}, set(), set()
    for _ in range(300):
        name, action, woken = f"n{chance.randrange(6)}", chance.randrange(6), None
        if action < 2:
            cursor = wire.call("changes", None, runs=True)["cursor"]
            request = wire.send("changes", cursor, pattern=f"*{name[1]}", runs=action == 1)
            waiting[request] = name, action == 1
        elif action == 2:
            wire.notify("append", name, 1)
            buffers.add(name)
            woken = "changed"
        elif action == 3 and name in buffers:
            buffers.remove(name)
            wire.notify("delete", name)
            woken = "deleted"
        elif action == 4:
            runs.add(name)
            wire.notify("set_run", name, {"x": chance.random()})
            woken = "changed_runs"
        elif action == 5 and name in runs:
            runs.remove(name)
            wire.notify("delete_run", name)
            woken = "deleted_runs"
        due = {
            each
            for each, (wanted, with_runs) in waiting.items()
            if woken and wanted == name and (with_runs or not woken.endswith("runs"))
        }
        # Watchers are answered at the end of the turn, which may be after the first `stats`.
        answers = answers_before_stats(wire) | answers_before_stats(wire)
        assert answers.keys() == due
        for each, answer in answers.items():
            del waiting[each], answer["cursor"]
            assert {key: names for key, names in answer.items() if names} == {woken: [name]}


def test_changes_pages_through_buffers_and_runs_alike(wire):
    for n in range(7):
        wire.call("log", f"r{n}", {"x": 1})
    cursor, seen = None, []
    for _ in range(5):
        page = wire.call("changes", cursor, runs=True, limit=3, timeout=0)
        cursor = page["cursor"]
        assert len(page["changed"] + page["changed_runs"]) <= 3
        seen += page["changed"] + page["changed_runs"]
    assert sorted(seen) == [name for n in range(7) for name in (f"r{n}", f"r{n}/x")]
    assert wire.call("changes", None).keys() == {"cursor", "changed", "deleted"}


def test_a_query_goes_on_for_a_client_that_has_only_stopped_sending(wire):
    wire.call("extend", "b", tensor(np.arange(1 << 20)))
    wire.send("reduce", "b", "quantile", q=1, plain=True)
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.result() == (1 << 20) - 1


@pytest.mark.unsanitized
def test_queries_stop_when_their_clients_have_gone(daemon, wire):
    """Finishing them all would take minutes, and the pool serves in order."""
    wire.call("extend", "b", tensor(np.random.default_rng(0).integers(0, 255, 1 << 26, "uint8")))
    wire.call("extend", "small", tensor(np.ones(1 << 17)))
    for _ in range(1500):
        with daemon.connect() as asker:
            asker.send("histogram", "b")
    assert wire.call("reduce", "small", "sum", plain=True) == 1 << 17
    wait_until(lambda: wire.call("stats")["connections"] == 1)
