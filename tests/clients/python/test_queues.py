"""Queues, as the Python package has them. The daemon's rules are in tests/daemon/test_flow.py."""

import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensord


def test_a_claim_is_confirmed_by_leaving_its_block_and_void_after_an_exception(td):
    queue = td.buffer("q")
    queue.extend({"job": [0, 1, 2]})
    with pytest.raises(ZeroDivisionError), queue.claim(2):
        raise ZeroDivisionError
    with queue.claim(1, info=True) as (rows, info), queue.claim() as others:
        assert (rows["job"].tolist(), others["job"].tolist()) == ([0], [1, 2])
        assert {key: each.tolist() for key, each in info.items()} == {
            "positions": [0],
            "deliveries": [2],
        }
    with queue.claim() as rows:
        assert len(rows["job"]) == len(queue) == 0
    with pytest.raises(tensord.TimeoutError), queue.claim(timeout=0.01):
        pass


def test_confirming_a_void_claim_raises(td):
    queue = td.buffer("q")
    queue.append(1)
    with pytest.raises(tensord.NotFoundError, match="void"), queue.claim(lease=0.01):
        assert queue.drain(min_rows=1).tolist() == [1]


def test_a_restart_voids_claims_and_a_waiting_writer_rides_it_out(start_daemon):
    daemon = start_daemon(persist=True)
    with ThreadPoolExecutor() as pool, tensord.connect(daemon.address) as td:
        queue = td.buffer("q", max_rows=1, on_full="wait")
        queue.append(0)
        writing = pool.submit(queue.append, 1)
        for restart in daemon.restart, lambda: (daemon.kill(), daemon.start()):
            with pytest.raises(tensord.NotFoundError), queue.claim():
                restart()
        assert queue.drain().tolist() == [0]
        assert (writing.result(), queue.total) == (1, 2)


def test_a_handles_no_wait_writes_block_only_their_own_thread(td):
    made = td.buffer("q", max_rows=2, on_full="wait")

    def produce(queue):
        for n in range(0, 20, 2):
            assert queue.append(n, wait=False) is None
            assert queue.extend([n + 1], wait=False) is None
        queue.flush()

    for queue in made, td["q"], td.buffer("q"), pickle.loads(pickle.dumps(made)):
        with ThreadPoolExecutor() as pool:
            producing = pool.submit(produce, queue)
            got = [made.drain(1, min_rows=1, timeout=60).item() for _ in range(20)]
            producing.result()
        assert got == list(range(20))
    queue.client.close()


@pytest.mark.parametrize("size", [1, 100_000])
def test_any_other_write_that_cannot_wait_is_full(td, size):
    row = np.zeros(size)
    waiting, refusing = (td.buffer(each, max_rows=1, on_full=each) for each in ("wait", "refuse"))
    for queue in waiting, refusing:
        queue.append(row)
        td.append(queue.name, row, wait=False)
        with pytest.raises(tensord.FullError):
            td.flush()
    with pytest.raises(tensord.FullError, match="1 of its 1 rows"):
        refusing.append(row)
    for write in waiting.append, lambda row, **options: td.append("wait", row, **options):
        with pytest.raises(tensord.TimeoutError, match="no room"):
            write(row, timeout=0.01)


@pytest.mark.parametrize("size", [50_000, 2_500_000], ids=["scratch", "parcel"])
def test_large_rows_wait_on_either_side(td, size):
    queue = td.buffer("q", max_rows=1, on_full="wait")
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [queue.append(np.full(size, n)) for n in range(4)])
        for n in range(4):
            with queue.claim(timeout=60) as rows:
                assert rows.shape == (1, size) and (rows == n).all()
        assert writing.result() == [1] * 4


def test_a_paced_buffer_is_imported_without_waiting(start_daemon, folder):
    with tensord.connect(start_daemon("--max-message", "64K").address) as td:
        td.buffer("paced", samples_per_insert=1).extend(np.arange(30_000), paced=False)
        td.export("paced", folder / "paced.npz")
        td.delete("paced")
        td.import_file(folder / "paced.npz")
        assert td["paced"].append(0, timeout=0) == 30_001


def test_waiting_for_room_is_not_the_silence_that_a_deadline_ends(daemon, td):
    queue = td.buffer("q", max_rows=1, on_full="wait")
    queue.append(0)
    with ThreadPoolExecutor() as pool, tensord.connect(daemon.address, deadline=1) as hasty:
        writing = pool.submit(hasty["q"].append, 1)
        with pytest.raises(tensord.TimeoutError):
            td.drain("other", min_rows=1, timeout=1.5)
        queue.drain()
        assert writing.result() == 1


@pytest.mark.parametrize("call", ["append", "drain", "claim"])
def test_an_interrupted_wait_is_withdrawn_and_spares_other_claims(td, call):
    queue = td.buffer("q", max_rows=2, on_full="wait")
    queue.extend([0, 1])
    waits = {
        "append": lambda: queue.append(9),
        "drain": lambda: queue.drain(min_rows=2),
        "claim": lambda: queue.claim(min_rows=2).__enter__(),
    }
    timer = threading.Timer(0.05, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with queue.claim(1):
            with pytest.raises(KeyboardInterrupt):
                timer.start()
                waits[call]()
            assert len(queue) == 2
    finally:
        signal.signal(signal.SIGUSR1, before)
    queue.append(2, timeout=60)
    assert queue.drain(min_rows=2, timeout=60).tolist() == [1, 2]


def test_a_forked_child_neither_ends_nor_keeps_its_parents_claim(script, td):
    td.extend("q", [0, 1])
    script("""
        queue = tensord.connect()["q"]
        with queue.claim(1):
            if not os.fork():
                sys.exit()
            os.wait()
        with queue.claim(1):
            os._exit(0)
    """)
    assert td.drain("q", min_rows=1, timeout=60).tolist() == [1]


def test_a_drain_that_waited_may_come_in_pages(start_daemon, tcp_address, monkeypatch):
    monkeypatch.setenv("TENSORD_TOKEN", "secret")
    start_daemon("--listen", tcp_address, "--max-message", "64K")
    with tensord.connect(tcp_address) as td:
        td.extend("q", np.arange(50_000))
        assert len(next(td["q"].follow(on_gap="raise"))) == 50_000
        assert np.array_equal(td.drain("q", min_rows=50_000), np.arange(50_000))


def test_follow_can_raise_at_a_gap(td):
    buffer = td.buffer("b", max_rows=2)
    buffer.append(0)
    batches = buffer.follow(on_gap="raise")
    assert next(batches).tolist() == [0]
    buffer.extend([1, 2, 3])
    with pytest.raises(tensord.RangeError) as raised:
        next(batches)
    assert raised.value.data["missed"] == 1
