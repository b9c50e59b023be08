"""Writers, consumers and samplers that wait their turn, and claims."""

import random

import numpy as np
import pytest

from support.daemon import wait_until
from support.feed import Ring, message_record, row_record
from support.resting import SOON_IDLE, wait_until_at_rest
from support.wire import Refused, array, refusal, start_waiting, tensor

INT = {"dtype": "int64", "shape": []}


@pytest.fixture
def waiter(daemon):
    """Starts a request that must wait, on a connection of its own."""
    wires = []

    def start(*arguments, **options):
        wires.append(daemon.connect())
        start_waiting(wires[-1], *arguments, **options)
        return wires[-1]

    yield start
    for wire in wires:
        wire.close()


def held(wire, name="q"):
    return wire.call("values", name, plain=True)


def claim(wire, limit=None, **options):
    return wire.call("claim", "q", limit=limit, plain=True, **options)


def test_writers_go_in_order_of_arrival_even_if_a_later_one_would_fit(wire, waiter):
    wire.call("create", "q", INT, max_rows=3, on_full="wait")
    wire.call("extend", "q", [0, 1])
    large, small = waiter("extend", "q", [2, 3, 4]), waiter("append", "q", 5)
    assert wire.call("drain", "q", limit=1, plain=True) == [0]
    assert held(wire) == [1]
    assert wire.call("drain", "q", plain=True) == [1]
    assert large.result() == 3
    assert wire.call("drain", "q", limit=1, plain=True) == [2]
    assert (small.result(), held(wire)) == (3, [3, 4, 5])


@pytest.mark.parametrize("ending", ["timeout", "cancel", "close"])
def test_a_write_that_gives_up_changes_nothing_and_lets_the_next_go(wire, waiter, ending):
    wire.call("create", "q", INT, max_rows=2, on_full="wait")
    wire.call("append", "q", 0)
    if ending == "timeout":
        assert refusal(wire, "extend", "q", [1, 2], timeout=0.01).code == "timeout"
        assert refusal(wire, "extend", "q", [1, 2], timeout=0).code == "timeout"
        wire.call("append", "q", 3)
    else:
        first, second = waiter("extend", "q", [1, 2]), waiter("append", "q", 3)
        first.notify("cancel", 1) if ending == "cancel" else first.close()
        assert second.result() == 2
    assert held(wire) == [0, 3]


def test_what_could_never_fit_is_invalid_and_what_cannot_wait_is_full(wire):
    for on_full in "wait", "refuse":
        wire.call("create", on_full, INT, max_rows=2, on_full=on_full)
        wire.call("extend", on_full, [0, 1])
        assert refusal(wire, "extend", on_full, [0, 1, 2]).code == "invalid"
        assert refusal(wire, "append", on_full, "text").code == "dtype"
        for method in "drain", "claim":
            assert refusal(wire, method, on_full, min_rows=3).code == "invalid"
            assert refusal(wire, method, on_full, min_rows=2, limit=1).code == "invalid"
        wire.notify("append", on_full, 2)
        assert refusal(wire, "flush").code == "full"
    assert refusal(wire, "append", "refuse", 2, timeout=60).code == "full"
    assert refusal(wire, "claim", "wait", lease=0).code == "invalid"
    assert held(wire, "wait") == held(wire, "refuse") == [0, 1]


def test_nothing_parks_in_a_ring(wire):
    wire.call("hello", errors="data")
    wire.call("create", "q", INT, max_rows=3, on_full="wait")
    rows = b"".join(row_record("q", np.int64(n)) for n in range(5))
    Ring(writer=1).attach(wire).write(rows + message_record("append", "q", 5))
    assert wire.call("drain", "q", plain=True) == [0, 1, 2]
    with pytest.raises(Refused, match="full") as refused:
        wire.call("flush")
    assert refused.value.data["count"] == 3


def test_a_large_write_that_waited_counts_once(daemon, wire):
    rows = tensor(np.arange(1_000_000).reshape(1, -1))
    wire.call("extend", "q", rows, create={"max_rows": 1, "on_full": "wait"})
    with daemon.connect() as writer:
        writer.call("hello", writer=7)
        sent = start_waiting(writer, "extend", "q", rows)
        wire.call("drain", "q")
        assert writer.result() == 1
        writer.last_id = sent - 1
        assert writer.call("extend", "q", rows) == 1
    assert wire.call("info", "q")["total"] == 2
    assert wire.call("values", "q") == rows


def test_drains_and_claims_share_one_line_and_may_share_one_connection(daemon, wire):
    with daemon.connect() as consumer:
        calls = [("drain", 3), ("claim", 1), ("claim", 2)]
        sent = [
            start_waiting(consumer, method, "q", min_rows=n, limit=n, plain=True)
            for method, n in calls
        ]
        for n in range(6):
            wire.call("append", "q", n)
        responses = [consumer.response() for _ in calls]
        assert [response[1] for response in responses] == sent
        drained, one, two = (response[3] for response in responses)
        assert (drained, one["rows"], two["rows"]) == ([0, 1, 2], [3], [4, 5])
        assert [consumer.call("confirm", "q", each["claim"]) for each in (two, one)] == [2, 1]
    assert wire.call("drain", "q", timeout=60, plain=True) == []


def test_deleting_a_buffer_ends_its_consumers_waits_and_claims(wire, waiter):
    wire.call("append", "q", 0)
    lent = claim(wire)
    waiting = [waiter(method, "q", min_rows=1) for method in ("claim", "drain")]
    wire.call("delete", "q")
    for each in waiting:
        with pytest.raises(Refused, match="not_found"):
            each.result()
    wire.call("append", "q", 1)
    assert refusal(wire, "confirm", "q", lent["claim"]).code == "not_found"
    assert held(wire) == [1]


@pytest.mark.parametrize("ending", ["unclaim", "close", "lease"])
def test_a_void_claims_rows_go_to_the_next(daemon, wire, ending):
    wire.call("extend", "q", [0, 1, 2])
    with daemon.connect() as first:
        lent = claim(first, 2, lease=0.01 if ending == "lease" else None)
        wire.send("claim", "q", min_rows=3, plain=True)
        if ending == "unclaim":
            assert first.call("unclaim", "q", lent["claim"])
        elif ending == "close":
            first.close()
        again = wire.result()
    assert (again["positions"], again["deliveries"]) == ([0, 1, 2], [2, 2, 1])
    assert refusal(wire, "confirm", "q", lent["claim"]).code == "not_found"
    assert not wire.call("unclaim", "q", lent["claim"])


def test_confirming_makes_room_only_from_the_oldest_row_on(wire, waiter):
    wire.call("extend", "q", [0, 1], create={"max_rows": 2, "on_full": "wait"})
    older, newer = claim(wire, 1), claim(wire, 1)
    writer = waiter("append", "q", 2)
    wire.call("confirm", "q", newer["claim"])
    assert (held(wire), claim(wire)["rows"]) == ([0, 1], [])
    wire.call("confirm", "q", older["claim"])
    assert (writer.result(), held(wire)) == (1, [2])


@pytest.mark.parametrize("rows", [20_000, 200_000])
def test_a_claim_that_cannot_be_answered_lends_nothing(start_daemon, rows):
    with start_daemon("--max-message", "4M").connect() as wire:
        for _ in range(8):
            wire.call("extend", "q", tensor(np.ones((rows // 8, 800_000 // rows))))
        assert refusal(wire, "claim", "q", plain=rows > 20_000).code == "limit"
        assert claim(wire, 1)["deliveries"] == [1]


class Queue:
    """A plain reference, in which each row is its own position."""

    def __init__(self, cap):
        self.cap, self.rows, self.total = cap, [], 0
        self.deliveries, self.confirmed, self.claims = {}, set(), {}

    def free(self):
        lent = {row for rows in self.claims.values() for row in rows}
        return [row for row in self.rows if row not in lent and row not in self.confirmed]

    def drop_confirmed(self):
        while self.rows and self.rows[0] in self.confirmed:
            self.rows.pop(0)

    def extend(self, wire, count):
        rows = list(range(self.total, self.total + count))
        wire.call("extend", "q", rows)
        self.rows, self.total = (self.rows + rows)[-(self.cap or 10**9) :], self.total + count

    def claim(self, wire, count):
        self.drop_confirmed()
        rows, lent = self.free()[:count], claim(wire, count)
        for row in rows:
            self.deliveries[row] = self.deliveries.get(row, 0) + 1
        assert lent["rows"] == lent["positions"] == rows
        assert lent["deliveries"] == [self.deliveries[row] for row in rows]
        self.claims[lent["claim"]] = rows

    def end(self, wire, number, method):
        rows = [row for row in self.claims.pop(number) if row in self.rows]
        result = wire.call(method, "q", number)
        if method == "confirm" and number:
            assert result == len(rows)
            self.confirmed.update(rows)
            self.drop_confirmed()

    def drain(self, wire, count):
        self.drop_confirmed()
        free = self.free()
        rows = [row for row, same in zip(self.rows[:count], free, strict=False) if row == same]
        assert wire.call("drain", "q", limit=count, plain=True) == rows
        del self.rows[: len(rows)]
        self.drop_confirmed()


@pytest.mark.parametrize(("seed", "cap"), [(0, None), (1, 40)])
def test_claims_agree_with_a_plain_reference_through_kills(start_daemon, seed, cap):
    daemon = start_daemon("--compact-slack", "4K", persist=True)
    rng, queue = random.Random(seed), Queue(cap)
    for _ in range(6):
        with daemon.connect() as wire:
            wire.call("create", "q", INT, max_rows=cap, exist_ok=True)
            for _ in range(250):
                step = rng.choices(["extend", "claim", "drain", "end"], [2, 5, 1, 4])[0]
                if step != "end":
                    getattr(queue, step)(wire, rng.randint(1, 7))
                elif queue.claims:
                    method = rng.choice(["confirm", "unclaim"])
                    queue.end(wire, rng.choice(list(queue.claims)), method)
                assert held(wire) == queue.rows
            daemon.kill()
        daemon.start()
        queue.claims.clear()


def test_consumers_that_waited_get_rows_at_rest(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    with daemon.connect() as wire, daemon.connect() as consumer:
        wire.call("extend", "q", tensor(np.arange(3000)))
        wait_until_at_rest(daemon, "q")
        first, _ = claim(wire, 10), claim(consumer, 10)
        start_waiting(consumer, "claim", "q", min_rows=2985, limit=2985)
        wire.call("unclaim", "q", first["claim"])
        assert array(consumer.result()["rows"]).tolist() == [*range(10), *range(20, 2995)]
        start_waiting(wire, "drain", "q", min_rows=3000)
        consumer.close()
        assert array(wire.result()).tolist() == list(range(3000))


def test_a_write_that_waited_also_waits_for_rows_to_leave_memory(start_daemon):
    daemon = start_daemon("--max-memory", "16M", persist=True)
    row = tensor(np.ones(2**17))
    with daemon.connect() as wire, daemon.connect() as writer:
        wire.call("create", "q", {}, max_rows=24, on_full="wait")
        for _ in range(24):
            wire.call("append", "q", row)
        for _ in range(12):
            start_waiting(writer, "append", "q", row)
            assert wire.call("drain", "q", limit=1)["data"] == row["data"]
            assert writer.result() == 24


def test_sample_waits_only_when_given_a_timeout(wire, waiter):
    before_it_exists = waiter("sample", "q", 2, timeout=60, replace=False, plain=True)
    wire.call("create", "q", INT)
    assert refusal(wire, "sample", "q", 1).code == "range"
    assert refusal(wire, "sample", "q", 1, timeout=0.01).code == "timeout"
    for n in range(2):
        wire.call("append", "q", n)
    assert sorted(before_it_exists.result()["rows"]) == [0, 1]


def test_nothing_is_drawn_before_sample_after(wire, waiter):
    wire.call("create", "q", INT, sample_after=3)
    wire.call("extend", "q", [0, 1])
    sampler = waiter("sample", "q", 100, plain=True, seed=1)
    wire.call("append", "q", 2)
    assert set(sampler.result()["rows"]) == {0, 1, 2}


def tries(wire, *request):
    try:
        wire.call(*request, timeout=0)
    except Refused as refused:
        if refused.code != "timeout":
            raise
        return False
    return True


@pytest.mark.parametrize(("ratio", "slack"), [(4, 32), (0.5, 8), (3, 0)])
def test_neither_side_leads_by_more_than_the_slack_or_one_call(start_daemon, ratio, slack):
    daemon, rng, after = start_daemon("--compact-slack", "4K", persist=True), random.Random(0), 10
    settings = {"sample_after": after, "samples_per_insert": ratio, "sample_slack": slack}
    written = drawn = 0
    for _ in range(3):
        with daemon.connect() as wire:
            wire.call("create", "q", INT, max_rows=20, exist_ok=True, **settings)
            for _ in range(300):
                lead, n = (written - after) * ratio - drawn, rng.randint(1, 8)
                if rng.random() < 0.5:
                    goes = lead <= 0 or lead + n * ratio <= slack
                    assert tries(wire, "extend", "q", [0] * n) == goes
                    written += n * goes
                else:
                    goes = written >= after and (lead > 0 or n - lead <= slack)
                    assert tries(wire, "sample", "q", n) == goes
                    drawn += n * goes
        daemon.kill()
        daemon.start()
    assert drawn > 50


def test_each_side_wakes_the_other_and_a_failed_sample_is_not_counted(wire, waiter):
    wire.call("create", "q", INT, samples_per_insert=2)
    sampler = waiter("sample", "q", 2, plain=True)
    wire.call("append", "q", 7)
    assert sampler.result()["rows"] == [7, 7]
    wire.call("append", "q", 7)
    writer = waiter("append", "q", 7)
    assert refusal(wire, "sample", "q", 1, fields=["none"]).code != "timeout"
    assert held(wire) == [7, 7]
    wire.call("sample", "q", 2)
    assert writer.result() == 3
    assert refusal(wire, "sample", "q", 2**40).code == "limit"
    wait_until(lambda: tries(wire, "sample", "q", 1))


@pytest.mark.parametrize("needs", [{"window": [0, 4]}, {"replace": False}])
def test_writers_go_on_while_a_sampler_lacks_rows(wire, waiter, needs):
    wire.call("create", "q", INT, samples_per_insert=4)
    wire.call("append", "q", 0)
    writer = waiter("append", "q", 1)
    sampler = waiter("sample", "q", 4, plain=True, **needs)
    assert writer.result() == 2
    for n in 2, 3:
        wire.call("append", "q", n)
    assert set(np.ravel(sampler.result()["rows"])) == {0, 1, 2, 3}
    assert not tries(wire, "append", "q", 4)


@pytest.mark.parametrize("settings", [{}, {"sample_after": 1}])
def test_a_priority_above_0_wakes_a_sampler(wire, waiter, settings):
    wire.call("extend", "q", [7, 8], create={"new_priority": 0, **settings})
    sampler = waiter("sample", "q", 2, prioritized=True, timeout=600, plain=True)
    wire.call("set_priorities", "q", [1], [0.5])
    assert sampler.result()["rows"] == [8, 8]


def test_a_tail_can_refuse_to_pass_a_gap(wire, waiter):
    wire.call("hello", errors="data")
    wire.call("extend", "q", [0, 1, 2], create={"max_rows": 2})
    with pytest.raises(Refused, match="range") as refused:
        wire.call("tail", "q", 0, on_gap="raise")
    assert refused.value.data == {"missed": 1, "first": 1}
    assert wire.call("tail", "q", -9, on_gap="raise", plain=True)["rows"] == [1, 2]
    assert wire.call("tail", "q", 0, on_gap="skip", plain=True)["rows"] == [1, 2]
    assert refusal(wire, "tail", "q", 0, on_gap="warn").code == "invalid"
    follower = waiter("tail", "q", 3, on_gap="raise")
    wire.call("extend", "q", [3, 4, 5])
    with pytest.raises(Refused, match="range"):
        follower.result()


def test_rows_that_are_not_paced_leave_the_lead_as_it_was(wire):
    wire.call("create", "q", INT, sample_after=5, samples_per_insert=2)
    for _ in range(3):
        wire.call("extend", "q", [0] * 4, paced=False, timeout=0)
    assert [tries(wire, "append", "q", 0) for _ in range(2)] == [True, False]
    assert [tries(wire, "sample", "q", 1) for _ in range(3)] == [True, True, False]


def test_a_new_cap_wakes_writers_and_refuses_waits_that_it_rules_out(wire, waiter):
    wire.call("extend", "q", [0, 1], create={"max_rows": 2, "on_full": "wait"})
    writer = waiter("append", "q", 2)
    wire.call("set_max_rows", "q", 9)
    assert writer.result() == 3
    consumer = waiter("claim", "q", min_rows=9)
    wire.call("set_max_rows", "q", 3)
    with pytest.raises(Refused, match="invalid"):
        consumer.result()


def test_renaming_a_buffer_voids_its_claims(wire):
    wire.call("append", "q", 0)
    lent = claim(wire)
    wire.call("rename", "q", "other")
    wire.call("rename", "other", "q")
    assert refusal(wire, "confirm", "q", lent["claim"]).code == "not_found"
    assert claim(wire)["deliveries"] == [2]


def test_a_buffer_has_a_limit_of_claims(wire):
    wire.call("extend", "q", tensor(np.arange(10_001)))
    for _ in range(100):
        for _ in range(100):
            wire.send("claim", "q", limit=1)
        newest = [wire.result() for _ in range(100)][-1]
    assert refusal(wire, "claim", "q").code == "limit"
    wire.call("confirm", "q", newest["claim"])
    assert claim(wire)["rows"] == [10_000]
