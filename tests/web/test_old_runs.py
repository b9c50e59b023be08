"""The dashboard's server, for runs and buffers that have left memory."""

import numpy as np
import pytest

from support.resting import SOON_IDLE, wait_until_at_rest


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("--max-memory", "8M", "--max-disk", "1G", *SOON_IDLE, persist=True)


def test_old_runs_and_rows_are_shown(daemon, dashboard, td, log_curve):
    for run in range(8):
        log_curve(f"r{run}", "loss", np.where(np.arange(50_000) == 12_345, 9, run))
    for start in range(0, 2000, 100):
        td.extend("wide", np.arange(start, start + 100).repeat(1000).reshape(100, 1000))
    runs = [f"r{run}" for run in range(8)]
    wait_until_at_rest(daemon, "wide", *(f"{run}/loss" for run in runs))

    curves = dashboard.api("series", run=runs, key="loss", points=10)["series"]
    assert [curve["max"] for curve in curves] == [[n, n, 9] + [n] * 7 for n in range(8)]
    assert dashboard.api("rows", name="wide")["rows"][-1][0].startswith("[1999, 1999")
    (listed,) = dashboard.api("buffers")["buffers"]
    assert listed["memory"] < listed["disk"]
    lines = dashboard.fetch("/metrics").text.splitlines()
    figures = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    assert float(figures['tensord_metric_value{key="loss",run="r7"}']) == 7
    assert float(figures["tensord_memory_bytes"]) < 8e6 < float(figures["tensord_disk_bytes"])
    assert float(figures["tensord_max_disk_bytes"]) == 1 << 30
