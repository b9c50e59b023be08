"""A lone, busy client's messages switch between the mailbox and the socket, unseen."""

import random
import threading
import time

import numpy as np
import pytest

import tensord


def test_every_kind_of_call_keeps_its_answer(daemon):
    rng, rows = random.Random(1), []
    with tensord.connect(daemon.address) as td:
        td.create("b", shape=(), dtype="int32")
        for _ in range(5000):
            count = rng.choice([1] * 20 + [rng.randrange(980, 1040)])  # about a slot's room
            kind = rng.randrange(100)
            if kind < 60:
                added = np.arange(len(rows), len(rows) + count, dtype="int32")
                rows += added.tolist()
                assert td.extend("b", added) == len(rows)
            elif kind < 90:
                assert td.values("b", start=-count).tolist() == rows[-count:]
            elif kind < 99:
                with pytest.raises(tensord.DTypeError):
                    td.append("b", 0.5)
            else:
                with pytest.raises(tensord.TimeoutError):
                    td.tail("b", len(rows), timeout=0.001)


def test_each_append_counts_once_through_kills(start_daemon):
    daemon, done = start_daemon(persist=True), threading.Event()

    def kill_now_and_then():
        for _ in range(10):
            time.sleep(0.03)
            daemon.kill()
            daemon.start()
        done.set()

    with tensord.connect(daemon.address) as td:
        killer, size = threading.Thread(target=kill_now_and_then), 0
        killer.start()
        try:
            while not done.is_set():
                size += 1
                assert td.append("b", size) == size
        finally:
            killer.join()
        assert td.values("b").tolist() == list(range(1, size + 1))
