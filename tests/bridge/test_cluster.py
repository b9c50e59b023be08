"""Three real NATS servers, and everything killed in turn under load."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from support.daemon import wait_until
from support.nats import PROGRAM, Nats
from support.places import FULL_SIZE, ROOT
from support.wire import Refused, array, tensor

BLOB_EVERY = 100
BLOB_BYTES = 1_200_000
TRIALS, FAILOVERS = (10, 10) if FULL_SIZE else (1, 1)


def load(node, worker, done):
    """Logs steps 0, 1, ... and now and then a row that needs two messages."""
    with node.daemon.connect() as wire:
        step = 0
        while not done.wait(0.01):
            for _ in range(5):
                wire.call("log", "run", {"loss": step}, worker=worker)
                step += 1
            if step % (5 * BLOB_EVERY) == 0:
                blob = tensor(np.zeros(BLOB_BYTES, "uint8"))
                wire.call("append", f"blobs/{worker}", {"step": step, "blob": blob})
        return step


def column(node, name, field):
    try:
        return array(node("values", name, fields=[field])["record"][field])
    except Refused:
        return np.array([])


@pytest.mark.parametrize("trial", range(TRIALS))
def test_every_row_comes_once_and_in_order_whatever_is_killed(site, folder, trial):
    hosts, hub = [site.node(name, persist=True) for name in "ab"], site.node("hub", persist=True)

    def rows_of(host):
        infos = hub("list", pattern="run/loss")
        return infos[0]["attrs"].get(f"@{host.host}", [0, 0])[1] if infos else 0

    def catch_up():
        for host in hosts:
            count = sum(info["total"] for info in host("list", pattern="run/loss"))
            wait_until(lambda h=host, n=count: rows_of(h) > n, "rows to cross", 120)

    done = threading.Event()
    with Nats(folder, 3) as cluster, ThreadPoolExecutor() as pool:
        site.url = cluster.url
        # The shortest window that NATS allows, so that no repeat is caught there.
        settings = {"subjects": [f"tensord.{site.stream}.>"], "duplicate_window": 100_000_000}
        cluster.api(f"STREAM.CREATE.{site.stream}", name=site.stream, num_replicas=3, **settings)
        forwarders, collector = [host.forward() for host in hosts], hub.collect()
        loads = [pool.submit(load, host, worker, done) for worker, host in enumerate(hosts)]
        try:
            for pause in (0, 0.02, 0.05):
                catch_up()
                for bridge in (forwarders[0], collector):
                    time.sleep(pause)
                    bridge.kill()
                    bridge.start()
            for failover in range(FAILOVERS):
                catch_up()
                print(f"failover {failover}")
                cluster.leader(site.stream).kill()
                catch_up()
                cluster.start()

            cluster.stop()
            wait_until(lambda: hosts[0].figure("forward/lag_seconds") > 1)
            forwarders[0].kill()
            forwarders[0].start()
            cluster.start()
            catch_up()
        except AssertionError:
            for each in (*forwarders, collector, *cluster.servers):
                print(each.log_path, each.log_path.read_text()[-3000:])
            raise
        finally:
            done.set()
        counts = [each.result() for each in loads]
        for forwarder in forwarders:
            forwarder.kill()
        for last in [host.forward("--once", "--receipts", "1") for host in hosts]:
            last.wait()
        collector.kill()
    said = collector.log
    print(f"trial {trial}: {sum(counts)} rows\n{said}")

    workers, values = column(hub, "run/loss", "worker"), column(hub, "run/loss", "value")
    for worker, count in enumerate(counts):
        assert values[workers == worker].tolist() == list(range(count))
        steps = range(5 * BLOB_EVERY, count + 1, 5 * BLOB_EVERY)
        assert column(hub, f"blobs/{worker}", "step").tolist() == list(steps)
    assert "never came" not in said
    version = re.search(r"v([\d.]+)", subprocess.check_output([PROGRAM, "-v"], text=True))[1]
    diverges = tuple(map(int, version.split("."))) < (2, 10, 27)
    assert (f"the replicas of NATS {version} can diverge" in said) == diverges


CTRL_C_IN_A_FORK = """
import os, runpy, signal, sys
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
runpy.run_path(sys.argv[1], run_name="__main__")
"""


@pytest.mark.parametrize("interrupt", [None, "from outside", "in a fork"])
def test_the_example_leaves_nothing_running(interrupt):
    wrapper = ["-c", CTRL_C_IN_A_FORK] if interrupt == "in a fork" else []
    command = [sys.executable, "-u", *wrapper, ROOT / "clients/examples/cluster.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as example:
        try:
            assert "NATS" in example.stdout.readline()
            if interrupt == "from outside":
                assert "forward" in example.stdout.readline()
                os.killpg(example.pid, signal.SIGINT)
            output = example.communicate(timeout=120)[0]
            assert example.returncode == (130 if interrupt else 0)
            with pytest.raises(ProcessLookupError):
                os.killpg(example.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(example.pid, signal.SIGKILL)
    assert interrupt or re.search(r"collector has 1200 of the 1200 rows.*loss", output, re.S)
