"""Connecting, closing, errors, and the daemons that the package starts."""

import os
import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import tensord
from support.daemon import wait_until


def test_names(td):
    for i in range(1005):
        td.append(f"old/{i:04}", 1, wait=False)
    td.append("kept", 1)
    assert [info["name"] for info in td.list("old/*")] == [f"old/{i:04}" for i in range(1005)]
    assert len(td.list(limit=1002)) == 1002
    assert td.delete_matching("old/*") == 1005
    assert td and "kept" in td and "gone" not in td and 7 not in td
    del td["kept"]
    for missing in (lambda: td["kept"], lambda: td.__delitem__("kept")):
        with pytest.raises(KeyError, match="kept") as caught:
            missing()
        assert str(caught.value) == caught.value.args[0]


def test_wire_methods_give_dicts(td):
    td.accumulate("sum", {"a": 2})
    assert td.take("sum") == {"count": 1, "value": {"a": 2}}
    td.extend("b", [1, 2, 3])
    assert td.values("b", start=-2, repeats=np.array([1, 2]), plain=True) == [2, 3, 3]
    assert td.tail("b", 1)["rows"].tolist() == td.tail("b", 1, plain=True)["rows"] == [2, 3]
    assert td.shape("b") == td.call("shape", "b") == [3]
    assert td.changes()["changed"] == ["b", "sum"]
    assert (td.hello()["version"], td.stats()["buffers"]) == (tensord.__version__, 2)


@pytest.mark.parametrize(
    ("name", "builtin"),
    [
        *[(name, ValueError) for name in ("ShapeError", "InvalidError")],
        *[(name, Exception) for name in ("ExistsError", "LimitError", "ProtocolError")],
        ("DTypeError", TypeError),
        ("NotFoundError", KeyError),
        ("RangeError", IndexError),
        ("DeniedError", PermissionError),
        ("StorageError", OSError),
        ("TimeoutError", TimeoutError),
        ("ConnectionError", ConnectionError),
    ],
)
def test_errors(name, builtin):
    error = pickle.loads(pickle.dumps(getattr(tensord, name)("why")))
    assert isinstance(error, builtin) and isinstance(error, tensord.Error)
    assert str(error) == "why"


def test_a_refused_no_wait_write_raises_once(td):
    buffer = td.buffer("b", shape=[2])
    buffer.append(np.zeros(3), wait=False)
    with pytest.raises(tensord.ShapeError, match="inconsistent shape"):
        td.flush()
    td.flush()
    buffer.append(np.zeros(3), wait=False)
    with pytest.raises(tensord.ShapeError):
        wait_until(lambda: buffer.append(np.zeros(2), wait=False))
    buffer.append(np.zeros(3), wait=False)
    with pytest.raises(tensord.ShapeError):
        td.close()


def test_a_dropped_client_prints_its_refusal(daemon, capsys):
    tensord.connect(daemon.address).append("b", None, wait=False)
    assert "refused" in capsys.readouterr().err


def test_closed(td):
    buffer, run = td.buffer("b"), td.run("r")
    td.close()
    for call in (td.stats, lambda: buffer.append(np.eye(2), wait=False), lambda: run.log({"a": 1})):
        with pytest.raises(tensord.ConnectionError, match="closed"):
            call()


def test_no_daemon(folder):
    with pytest.raises(tensord.ConnectionError, match="nothing"):
        tensord.connect(folder / "nothing")
    with pytest.raises(tensord.ConnectionError):
        tensord.connect()


def test_tcp_needs_the_token(start_daemon, tcp_address):
    start_daemon("--listen", tcp_address, env={"TENSORD_TOKEN": "a test's token"})
    with pytest.raises(tensord.DeniedError):
        tensord.connect(tcp_address, token="another")
    with pickle.loads(pickle.dumps(tensord.connect(tcp_address, token="a test's token"))) as td:
        td.append("b", np.ones(100_000), wait=False)
        td.run("r").log({"a": 2})
        assert (td.values("b").sum(), td["r/a"].sum()) == (100_000, 2)


def test_a_lost_daemon_is_an_error_in_the_end(daemon):
    td = tensord.connect(daemon.address, retry=0.1)
    daemon.kill()
    with pytest.raises(tensord.ConnectionError):
        td.append("b", 1)


@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_rides_out_a_restart(start_daemon, stop):
    daemon = start_daemon(persist=True)
    with tensord.connect(daemon.address) as td:
        buffer, run = td.buffer("b"), td.run("r")
        restart = threading.Thread(target=daemon.start)
        for i in range(300):
            if i == 100:
                getattr(daemon, stop)()
                restart.start()
            run.log({"x": i})
            buffer.append(np.int64(i), wait=i % 50 == 49)
        restart.join()
        assert buffer.values.tolist() == run["x"]["value"].tolist() == list(range(300))


def test_serve(folder, monkeypatch):
    monkeypatch.setenv("TENSORD_ADDRESS", "/before")
    with tensord.serve(folder / "runs", max_rank=5) as td:
        assert td.hello()["limits"]["max_rank"] == 5
        left_open = tensord.connect()
        left_open.append("b", 1, wait=False)
        with pytest.raises(tensord.ConnectionError, match="runs"):
            tensord.serve(folder / "runs")
        assert os.environ["TENSORD_ADDRESS"] == td.address
    assert os.environ["TENSORD_ADDRESS"] == "/before"
    assert not Path(td.address).parent.exists()
    with tensord.serve(folder / "runs") as td:
        assert td.values("b").tolist() == [1]


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_served_daemon_ends_with_its_process(start_script, folder, ending):
    process = start_script(f"""
        td = tensord.serve({str(folder / "runs")!r})
        print(td.address, flush=True)
        td.run("r").log({{"a": 1}})
        {ending}
    """)
    address, errors = process.communicate()
    assert not errors
    wait_until(lambda: not Path(address).parent.exists(), "the socket's folder to go")

    def served_again():
        try:
            return tensord.serve(folder / "runs")
        except tensord.ConnectionError:
            return None

    with wait_until(served_again, "the data directory to be free") as td:
        assert len(td["r/a"]) == 1


def test_auto_start_uses_the_packaged_daemon(start_script):
    process = start_script(
        """
        td = tensord.connect()
        try:
            print(td.append("b", 1))
        finally:
            td.shutdown()
        """,
        TENSORD_AUTOSTART="1",
        PATH="/nowhere",
    )
    out, err = process.communicate()
    assert (process.returncode, out, err.count("\n")) == (0, "1\n", 1), err
    default = Path(os.environ["TENSORD_RUNTIME_DIR"]) / "tensord.sock"
    wait_until(lambda: not default.exists(), "the daemon to stop")


def test_import_is_light(script):
    script('assert not {"torch", "pandas", "ml_dtypes", "tensord._files"} & set(sys.modules)')


@pytest.mark.parametrize("wait", ['td.take("never")', 'next(td.buffer("b").follow())'])
def test_ctrl_c_ends_a_wait(start_script, daemon, td, wait):
    process = start_script(
        f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        td = tensord.connect()
        try:
            td.append("ready", 1)
            {wait}
        except KeyboardInterrupt:
            td.accumulate("never", 5)
            print(td.take("never")["value"])
        """,
        TENSORD_ADDRESS=daemon.address,
    )
    td.tail("ready", 0)
    threading.Timer(0.1, process.send_signal, [signal.SIGINT]).start()
    assert process.communicate(timeout=60) == ("5\n", "")


def test_a_signal_handler_may_use_the_client_that_is_waiting(script):
    script("""
        import signal
        td = tensord.connect()
        run = td.run("r")

        def handle(*_):
            run.log({"a": 1})
            run.flush()
            td.accumulate("sum", 7)

        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        assert td.take("sum", timeout=60)["value"] == 7
    """)


def test_commands_are_handed_over(td, script, folder):
    source = """
        import runpy, types

        def main(client, arguments, as_json):
            print(arguments, as_json, client.shape(arguments[1]))
            return 0

        sys.modules["tensord._files.cli"] = types.SimpleNamespace(main=main)
        runpy.run_module("tensord", run_name="__main__")
    """
    td.append("b", 1)
    done = script(source, "--json", "export", "b", "--run", "r")
    assert done.stdout == "['export', 'b', '--run', 'r'] True [1]\n"
    for address, status in [(td.address, 1), (folder / "nothing", 3)]:
        done = script(source, "-a", address, "import", "missing", status=status, quiet=False)
        assert done.stderr.startswith("tensorctl: ") and done.stderr.count("\n") == 1
