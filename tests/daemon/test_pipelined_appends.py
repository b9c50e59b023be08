"""Like appends in a pipeline are applied as one write, and nobody can tell."""

import random

import msgpack
import pytest

from support.wire import tensor

PAIR = {"dtype": "int32", "shape": [2]}
BUFFERS = {
    "open": ({}, {}),
    "plain": (PAIR, {}),
    "capped": (PAIR, {"max_rows": 7}),
    "one": (PAIR, {"max_rows": 1}),
    "queue": (PAIR, {"max_rows": 150, "on_full": "refuse"}),
    "narrow": ({"dtype": "int8", "shape": [2]}, {}),
    "flags": ({"dtype": "bool", "shape": [8]}, {}),
    "ragged": ({"dtype": "int32", "shape": [None]}, {}),
    "text": ({"dtype": "bytes", "shape": []}, {}),
}


def request(number, name, row, *options):
    return msgpack.packb([0, number, "append", [name, row, *options]])


def like_requests(dice, name):
    """Now and then, one in their midst holds a number that some buffers refuse."""
    width = dice.choice([2, 2, 2, 3, 2000])
    dtype = dice.choice(["int32", "int32", "float32", "float33"])
    form = dice.choice(
        [
            lambda data: data,
            lambda data: [data],
            lambda data: {"dtype": dtype, "shape": [width], "data": data},
            lambda data: {"data": data, "dtype": dtype, "shape": [width]},
            lambda data: {"dtype": "bool", "shape": [4 * width], "data": data},
            lambda data: {b"nd": True, b"type": ">i4", b"shape": [width], b"data": data},
        ]
    )
    options = dice.choice([[], [], [], [{"position": True}]])
    first = dice.choice([120, 250, 65530])  # the ids grow wider
    for number in range(first, first + dice.randrange(1, 30 if width < 9 else 3)):
        numbers = [dice.choices([0, 1, 200], [20, 20, 1])[0] for _ in range(width)]
        yield request(number, name, form(tensor(numbers, "int32")["data"]), *options)


def send(wire, batch):
    wire.socket.sendall(b"".join(batch))
    return [wire.response() for _ in batch]


@pytest.mark.parametrize("name", BUFFERS)
def test_they_get_the_answers_of_single_ones(wire, name):
    dice = random.Random(name)
    requests = [each for _ in range(80) for each in like_requests(dice, name)]
    spec, options = BUFFERS[name]

    def outcome(depth):
        wire.call("create", name, spec, **options)
        responses = []
        for at in range(0, len(requests), depth):
            responses += send(wire, requests[at : at + depth])
        held = wire.call("values", name), wire.call("info", name)["total"]
        wire.call("delete", name)
        return responses, held

    singly = outcome(1)
    assert {error is None for _, _, error, _ in singly[0]} == {True, False}
    assert outcome(50) == singly


def test_they_are_counted_and_outlast_a_kill(start_daemon):
    daemon = start_daemon(persist=True)
    rows = [[i, -i] for i in range(1000, 1500)]
    with daemon.connect() as wire:
        answers = send(wire, [request(row[0], "b", tensor(row, "int32")) for row in rows])
        assert answers == [[1, 1000 + i, None, i + 1] for i in range(500)]
        assert wire.call("stats", calls=True)["calls"]["append"]["count"] == 500
    daemon.kill()
    with daemon.start().connect() as wire:
        assert wire.call("values", "b", plain=True) == rows


def test_they_run_no_further_ahead_of_samplers_than_single_ones(wire):
    batch = [request(i, "b", tensor([i, i], "int32")) for i in range(1, 41)]
    wire.call("create", "b", PAIR, sample_after=2, samples_per_insert=1, sample_slack=5)
    wire.socket.sendall(b"".join(batch))
    wire.last_id = 100
    asked = wire.send("info", "b")
    while (response := wire.response())[1] != asked:
        assert response[2] is None
    assert response[3]["size"] == 2 + 5
