"""Pinned views, and the reads in pages that use them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from support.resting import SOON_IDLE, row_files, wait_until_at_rest

WIDTH = 1000


def numbered(start, count):
    return np.arange(start, start + count).repeat(WIDTH).reshape(count, WIDTH)


def add(buffer, count):
    total = buffer.total
    for done in range(0, count, 50):
        buffer.extend(numbered(total + done, min(50, count - done)))


@contextmanager
def writing(buffer):
    stop = threading.Event()

    def write():
        while not stop.is_set():
            add(buffer, 50)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
        writer.result()


def test_a_view_stays_as_it_was(td):
    ring = td.buffer("ring", max_rows=4)
    ring.extend([{"n": n, "text": "x" * n} for n in range(6)])
    pinned = td.pin("ring")
    view, info = pinned["view"], ring.info
    assert pinned == {"view": view} | {k: info[k] for k in ("id", "spec", "size", "total", "bytes")}
    ring.extend([{"n": 9, "text": ""}] * 9)
    ring.delete()
    assert td.pin("ring", view=view) == pinned
    assert td.values("ring", view=view, start=-2, plain=True) == {
        "n": [4, 5],
        "text": ["xxxx", "xxxxx"],
    }
    assert td.values("ring", view=view, step=-3, fields=["n"])["n"].tolist() == [5, 2]
    assert td.gather("ring", [5, 2], view=view, absolute=True)["n"].tolist() == [5, 2]
    with pytest.raises(tensord.RangeError):
        td.gather("ring", [4], view=view)
    for name, options in [("other", {}), ("ring", {"id": "stale"})]:
        with pytest.raises(tensord.NotFoundError):
            td.gather(name, [0], view=view, **options)
    assert (td.unpin(view), td.unpin(view)) == (True, False)
    with pytest.raises(tensord.NotFoundError, match="no view"):
        td.values("ring", view=view)


def test_what_has_no_rows(td):
    td.buffer("empty")
    td.accumulate("sum", 1)
    assert len(td.values("empty", view=td.pin("empty")["view"])) == 0
    assert list(td["empty"].pages()) == []
    with pytest.raises(tensord.InvalidError, match="accumulator"):
        td.pin("sum")
    with pytest.raises(tensord.NotFoundError):
        td.pin("missing")


def test_views_are_bounded_and_end_with_their_connection(daemon, td):
    td.extend("b", [1, 2, 3])
    with tensord.connect(daemon.address) as other:
        views = [other.pin("b")["view"] for _ in range(256)]
        with pytest.raises(tensord.LimitError) as caught:
            other.pin("b")
        assert caught.value.data["limit"] == "views"
        assert [page.tolist() for page in other["b"].pages(2)] == [[1, 2], [3]]
        assert td.values("b", view=views[0]).tolist() == [1, 2, 3]
        td.delete("b")
        held = td.stats()["memory"]
    wait_until(lambda: td.stats()["memory"] < held - 256 * 100, "the views to end")
    assert not any(map(td.unpin, views))


def test_a_view_keeps_its_files(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    with tensord.connect(daemon.address) as td:
        add(td.buffer("b"), 1000)
        td.log_rows(
            "r", "loss", {name: np.arange(5000) for name in ("step", "time", "worker", "value")}
        )
        wait_until_at_rest(daemon, "b", "r/loss")
        add(td["b"], 10)
        rows, losses = td["b"].pages(300), td["r/loss"].pages(1500, fields=["step"])
        first_rows, first_losses = next(rows), next(losses)
        td.delete("b")
        td.rewind("r", 100)
        td.delete_run("r")
        td.flush(sync=True)
        assert np.array_equal(np.concatenate([first_rows, *rows]), numbered(0, 1010))
        steps = np.concatenate([page["step"] for page in [first_losses, *losses]])
        assert np.array_equal(steps, np.arange(5000))
        wait_until(lambda: not row_files(daemon), "the files to go")


@pytest.mark.parametrize("persist", [True, False])
def test_a_views_rows_leave_memory_for_writers(start_daemon, persist):
    daemon = start_daemon("--max-memory", "32M", persist=True)
    with tensord.connect(daemon.address) as td:
        text = [str(n) * (n % 7) for n in range(1200)]
        old = td.buffer("old", persist=persist)
        for start in range(0, 1200, 50):
            old.extend({"x": numbered(start, 50), "text": text[start : start + 50]})
        view = td.pin("old")["view"]
        old.delete()
        for name in "abcd":
            add(td.buffer(name, persist=False), 500)
        rows = td.values("old", view=view)
        assert np.array_equal(rows["x"], numbered(0, 1200)) and rows["text"].tolist() == text


def test_with_no_disk_a_view_ends_rather_than_refuse_writers(start_daemon):
    with tensord.connect(start_daemon("--max-memory", "32M").address) as td:
        add(td.buffer("old"), 1200)
        add(td.buffer("kept"), 10)
        old, kept = td.pin("old")["view"], td.pin("kept")["view"]
        td.delete("old")
        for name in "abcd":
            add(td.buffer(name), 500)
        assert (td.unpin(old), td.unpin(kept)) == (False, True)


def test_pages_go_on_after_a_restart(start_daemon):
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address) as td:
        td.extend("b", np.arange(10))
        pages = td["b"].pages(4)
        assert next(pages).tolist() == [0, 1, 2, 3]
        daemon.restart()
        assert [page.tolist() for page in pages] == [[4, 5, 6, 7], [8, 9]]


def test_a_capped_buffer_larger_than_memory_is_read_beside_its_writer(
    start_daemon, tcp_address, folder, monkeypatch
):
    flags = ["--max-memory", "16M", "--max-message", "1M", "--listen", tcp_address]
    daemon = start_daemon(*flags, persist=True, env={"TENSORD_TOKEN": "secret"})
    with tensord.connect(daemon.address) as td, tensord.connect(tcp_address, token="secret") as far:
        ring = td.buffer("ring", max_rows=4000)
        add(ring, 4100)

        def let_rows_give_way(*_):
            total = ring.total
            wait_until(lambda: ring.total > total + 1200, "the writer")

        monkeypatch.setattr("tensord._files.progress.Progress.advance", let_rows_give_way)
        with writing(ring):
            assert td.export("ring", folder / "ring.npy") == {"ring": 4000}
            results = [
                np.load(folder / "ring.npy"),
                far.values("ring"),
                far.tail("ring", 0)["rows"],
            ]
            backwards = far.values("ring", step=-1)
        for rows in [*results, backwards[::-1]]:
            assert np.array_equal(rows, numbered(rows[0, 0], 4000))
        ring.delete()
        wait_until(lambda: not row_files(daemon), "the views to end")


def test_a_view_larger_than_a_message_is_paged(start_daemon):
    with tensord.connect(start_daemon("--max-message", "16K").address) as td:
        td.extend("b", np.arange(9000))
        view = td.pin("b")["view"]
        td.drain("b")
        assert np.array_equal(td.values("b", view=view, start=5), np.arange(5, 9000))
        assert np.array_equal(td.values("b", view=view, step=-1), np.arange(9000)[::-1])
        assert td.unpin(view)
