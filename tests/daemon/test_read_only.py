"""tensord --read-only, and what rewinds leave for those who only read."""

import random

import pytest

from support.daemon import Daemon, wait_until
from support.sync import files_in
from support.wire import Refused


@pytest.fixture
def read_only(folder):
    """Serves another daemon's directory."""
    reader = Daemon(folder, "--read-only", persist=True)

    def start(writer):
        reader.stop()
        reader.command[reader.command.index("--data-dir") + 1] = writer.data_dir
        return reader.start().connect()

    yield start
    reader.stop()


def test_it_serves_a_directory_and_changes_nothing(start_daemon, read_only):
    writer = start_daemon("--idle-seconds", "1", persist=True)
    with writer.connect() as wire:
        for step in range(300):
            wire.call("log", "fit", {"loss": step})
        wait_until(lambda: wire.call("info", "fit/loss")["disk"], "rows to rest")
    writer.kill()
    with max(writer.data_dir.glob("*.journal")).open("ab") as journal:
        journal.write(b"a torn tail")
    before = files_in(writer.data_dir)
    with read_only(writer) as wire:
        for request in [
            ("log", "fit", {"loss": 0}),
            ("rewind", "fit", 5),
            ("drain", "fit/loss"),
            ("delete_run", "fit"),
            ("append", "new", 1),
        ]:
            with pytest.raises(Refused, match="read-only"):
                wire.call(*request)
        assert wire.call("values", "fit/loss", plain=True)["value"] == list(range(300))
    assert files_in(writer.data_dir) == before


def test_a_run_has_crashed_once_its_daemon_is_gone(start_daemon, read_only):
    writer = start_daemon(persist=True)
    with writer.connect() as wire:
        wire.call("hold", "fit", 1)
    for status in ["running", "crashed"]:
        with read_only(writer) as wire:
            assert wire.call("runs")[0]["status"] == status
        writer.kill()


def test_it_makes_no_directory(folder):
    reader = Daemon(folder, "--read-only", persist=True)
    reader.spawn()
    assert reader.process.wait() == 1
    assert "No such file" in reader.log and not reader.data_dir.exists()


def test_rows_keep_their_numbers_through_rewinds_and_restarts(start_daemon):
    chance = random.Random(0)
    daemon = start_daemon("--compact-slack", "1K", "--max-attrs", "64", persist=True)
    number = 0
    for _ in range(4):
        with daemon.connect() as wire:
            for _ in range(100):
                options = {"step": chance.randrange(20), "worker": chance.randrange(3)}
                wire.call("log", "fit", {"number": number}, max_rows=60, **options)
                number += 1
                if chance.random() < 0.1:
                    wire.call("rewind", "fit", chance.randrange(20), worker=chance.randrange(3))
            assert wire.call("set_attrs", "fit/number", {"k": 1}).keys() == {"run", "key", "k"}
        daemon.kill()
        with daemon.start().connect() as wire:
            info = wire.call("info", "fit/number")
            gone = {each for gap in info["rewound"]["gaps"] for each in range(*gap)}
            placed = [each for each in range(number) if each not in gone]
            held = wire.call("values", "fit/number", plain=True)["value"]
            assert held == placed[info["total"] - info["size"] :]


def test_later_rows_keep_their_numbers_past_the_most_gaps(wire):
    steps = list(range(600))
    rows = {"step": steps, "time": steps, "worker": [0, 1] * 300, "value": steps}
    wire.call("log_rows", "fit", "loss", rows)
    assert wire.call("rewind", "fit", 0, worker=1, until=598, key="loss") == 299
    rewound = wire.call("info", "fit/loss")["rewound"]
    assert (len(rewound["gaps"]), rewound["gaps"][-1]) == (256, [597, 598])
    assert sum(stop - start for start, stop in rewound["gaps"]) == 299
    assert rewound["losses"] == [[0, 1, 1, 597]]
