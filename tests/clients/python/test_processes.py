"""Threads, forks, pools, and what is said at exit."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensord
from support.places import ROOT, shared

START_METHODS = ["fork", "spawn", "forkserver"]


def test_threads_share_a_client(td):
    buffer, run = td.buffer("b"), td.run("r")

    def work(thread):
        for i in range(500):
            buffer.append(np.array([thread, i]), wait=i % 50 == 0)
            run.log({f"t{thread}": i})
        return td.allreduce("sync", np.full(20_000, thread), parties=4, rank=thread, timeout=60)

    with ThreadPoolExecutor(5) as pool:
        waiting = pool.submit(td.take, "done", timeout=60)
        assert all((total == 6).all() for total in pool.map(work, range(4)))
        td.accumulate("done", 1)
        assert waiting.result()["count"] == 1
    rows = buffer.values
    for thread in range(4):
        assert rows[rows[:, 0] == thread, 1].tolist() == list(range(500))
        assert run[f"t{thread}"]["value"].tolist() == list(range(500))


def test_closing_ends_other_threads_waits(td):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(td.take, "never")
        td.stats()
        td.close()
        with pytest.raises(tensord.ConnectionError):
            waiting.result(60)


def test_unpickled_handles_share_a_client_but_clients_do_not(td):
    buffer, run, client = pickle.loads(pickle.dumps((td.buffer("b"), td.run("r"), td)))
    client.close()
    assert buffer.client is run.client
    assert buffer.append(1) == 1


@pytest.mark.parametrize("method", START_METHODS)
def test_handles_pass_to_a_pool(td, script, method):
    script(
        """
        import multiprocessing

        def work(task):
            i, td, buffer, total, run = task
            td.append("direct", i), buffer.append(i), total.add(i), run.log({"x": i}, i)

        if __name__ == "__main__":
            td = tensord.connect()
            handles = td, td.buffer("b"), td.accumulator("total"), td.run("r", worker=2)
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                pool.map(work, [(i, *handles) for i in range(10)])
        """,
        method,
    )
    assert td["total"].value == td["direct"].sum() == td["b"].sum() == td["r/x"].sum() == 45
    assert set(td["r/x"]["worker"]) == {2}


@pytest.mark.parametrize("method", START_METHODS)
def test_each_process_prints_its_own_refusal_at_exit(script, method):
    done = script(
        """
        import multiprocessing

        def work(buffer):
            buffer.append(np.zeros(77), wait=False)

        if __name__ == "__main__":
            buffer = tensord.connect().buffer("b", shape=[2])
            buffer.append(np.zeros(88), wait=False)
            child = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=[buffer])
            child.start()
            child.join()
        """,
        method,
        quiet=False,
    )
    first, second = done.stderr.splitlines()
    assert "77" in first and "88" in second


@pytest.mark.unsanitized  # a child can inherit a lock of ASan's own allocator, held
def test_forks_while_threads_write(td, script):
    script("""
        import threading, warnings
        warnings.filterwarnings("ignore", ".*multi-threaded")  # Python's own, from 3.12 on
        td = tensord.connect()
        run = td.run("r", max_rows=10)

        def churn():
            while True:
                run.log({"thread": 1})
                td.stats()

        threading.Thread(target=churn, daemon=True).start()
        threading.Thread(target=td.take, args=["never"], daemon=True).start()
        for i in range(20):
            if (child := os.fork()) == 0:
                td.append("children", i)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    """)
    assert td.values("children").tolist() == list(range(20))


def test_four_processes_append_the_digits(td, script):
    path = shared("data/digits.csv")
    script(
        """
        import multiprocessing
        images = np.loadtxt(sys.argv[1], np.uint8, delimiter=",")[:, :64].reshape(-1, 8, 8)
        td = tensord.connect()

        def work(part):
            td.allreduce("start", 0, parties=4)
            for image in images[part::4]:
                td.append("digits", image)

        for part in range(4):
            multiprocessing.get_context("fork").Process(target=work, args=[part]).start()
        """,
        path,
    )
    images = np.loadtxt(path, np.uint8, delimiter=",")[:, :64]
    assert td.shape("digits") == [1797, 8, 8]
    assert sorted(map(bytes, td.values("digits"))) == sorted(map(bytes, images))


def test_sixteen_processes_add_while_another_takes(script):
    script("""
        import multiprocessing
        td = tensord.connect()
        total = td.accumulator("total")

        def work(row):
            for i in range(10_000):
                total.add(row, wait=i % 100 == 0)

        context = multiprocessing.get_context("fork")
        adders = [context.Process(target=work, args=[row]) for row in np.eye(16, dtype=np.int64)]
        for adder in adders:
            adder.start()
        count, value = 0, 0
        while count < 160_000:
            taken = td.take("total", timeout=60)
            assert taken["value"].sum() == taken["count"]
            count, value = count + taken["count"], value + taken["value"]
        for adder in adders:
            adder.join()
        assert value.tolist() == [10_000] * 16 and total.count == 0
    """)


@pytest.mark.parametrize(
    ("example", "says"),
    [
        ("data_parallel", "weights: [ 2. -3.  1.]"),
        ("replay_buffer", "the way takes 5 moves"),
        ("pool_metrics", "best: sweep/lr=0.1"),
    ],
)
def test_examples(script, example, says):
    path = ROOT / "clients" / "examples" / f"{example}.py"
    assert says in script("os.execv(sys.executable, [sys.executable, sys.argv[1]])", path).stdout
