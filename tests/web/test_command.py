"""The command, its guards and /metrics."""

import json
import math
import signal
import socket
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import tensord
from support.pausing import paused
from support.places import ROOT

DATA_ROUTES = ["/metrics", "/api/runs", "/api/changes", "/api/rows?name=secret", "/api/unknown"]


def test_data_needs_the_token_and_a_loopback_host(dashboard, td):
    td.append("secret", 1.0)
    token = dashboard.token
    for path in DATA_ROUTES:
        for wrong in [None, "Bearer", f"Bearer {token[:-1]}", f"Basic {token}", "Bearer é"]:
            assert dashboard.fetch(path, Authorization=wrong).status == 401, (path, wrong)
    for path in ["/", *DATA_ROUTES]:
        for host in ["example.test", "localhost.example.test", "127.0.0.1@example.test", ""]:
            assert dashboard.fetch(path, Host=host).status == 403, (path, host)
    for host in ["localhost", "localhost:9000", "[::1]:9000"]:
        assert dashboard.fetch("/api/rows?name=secret", Host=host).status == 200
    for path in ["/static/../api/runs", "/static/../cli.py", "/static/%2e%2e/cli.py"]:
        assert dashboard.fetch(path, Authorization=None).status == 404
    for method in ["POST", "PUT", "DELETE", "OPTIONS"]:
        assert dashboard.fetch("/api/runs", method).status == 405


def test_the_page_is_on_loopback_with_a_strict_policy_and_no_secret(dashboard):
    page = dashboard.fetch("/", Authorization=None)
    assert page.status == 200
    assert dashboard.token not in page.text + str(page.headers)
    for response in [page, dashboard.fetch("/metrics"), dashboard.fetch("/", Host="example.test")]:
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert "Set-Cookie" not in response.headers
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [s[1] for s in sockets if s[1].endswith(f":{dashboard.port:04X}") and s[3] == "0A"]
    assert listening == [f"0100007F:{dashboard.port:04X}"]


def test_a_daemon_over_tls(tls_daemon, tls_address, spawn_dashboard):
    with tls_daemon.connect() as wire:
        wire.call("append", "b", 1)
    dashboard = spawn_dashboard(address=tls_address).wait_for_url()
    assert "\ntensord_buffers 1" in dashboard.fetch("/metrics").text


def test_metrics_keep_odd_names_and_values(dashboard, td, daemon):
    run, key = 'a"} 1 \\n\\', "损失, x=\\"
    td.log(run, {key: 0.5, "nan": math.nan, "low": -math.inf, "note": "text"}, step=7)
    response = dashboard.fetch("/metrics")
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = {
        (sample.name, sample.labels.get("run"), sample.labels.get("key")): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }
    assert samples["tensord_metric_value", run, key] == 0.5
    assert samples["tensord_metric_step", run, key] == 7
    assert samples["tensord_metric_value", run, "low"] == -math.inf
    assert math.isnan(samples["tensord_metric_value", run, "nan"])
    assert ("tensord_metric_value", run, "note") not in samples
    assert samples["tensord_buffers", None, None] == 4
    assert samples["tensord_requests_total", None, None] > 0

    daemon.stop()
    assert dashboard.fetch("/metrics").status == 503
    daemon.start()
    assert "tensord_buffers 0" in dashboard.fetch("/metrics").text


def test_metrics_have_latency_by_method_refusals_by_cause_and_disk(dashboard, td):
    for _ in range(3):
        td.append("b", 1.0)
    with pytest.raises(tensord.ShapeError):
        td.append("b", [1.0, 2.0])
    samples = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(dashboard.fetch("/metrics").text)
        for sample in family.samples
    }
    assert samples["tensord_call_seconds_count", "append"] == 4
    assert samples["tensord_call_seconds_bucket", "+Inf", "append"] == 4
    assert samples["tensord_call_seconds_bucket", "0.001", "append"] <= 4
    assert samples["tensord_call_seconds_sum", "append"] > 0
    assert samples["tensord_refusals_total", "shape"] == 1
    assert ("tensord_disk_bytes",) in samples


def test_a_token_file_outlives_the_command(spawn_dashboard, folder):
    path = folder / "token"
    first = spawn_dashboard("--port", "0", "--token-file", path).wait_for_url()
    second = spawn_dashboard("--port", "0", "--token-file", path).wait_for_url()
    assert first.token == second.token == path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert second.fetch("/metrics").status == 200


def test_bad_flags_are_named(spawn_dashboard, dashboard, folder):
    for name, text, mode in [("short", "abc", 0o600), ("open", "a" * 32, 0o644)]:
        (folder / name).write_text(text)
        (folder / name).chmod(mode)
    cases = [
        (["--port", "70000"], 2, "from 0 to 65535, got '70000'"),
        (["--port", str(dashboard.port)], 1, f"port {dashboard.port}: Address already in use"),
        (["--port", "0", "--token-file", folder / "short"], 1, "expected 16 to 512 letters"),
        (["--port", "0", "--token-file", folder / "open"], 1, "open to every user"),
        (["--port", "0", "--token-file", folder / "no" / "file"], 1, "No such file"),
    ]
    for flags, status, says in cases:
        process = spawn_dashboard(*flags).process
        printed, complaint = process.communicate()
        assert (process.returncode, printed) == (status, "")
        assert says in complaint and "Traceback" not in complaint


def test_a_missing_extra_says_how_to_install_it(daemon):
    hide = "import sys; sys.modules['uvicorn'] = None; import runpy; "
    hide += "runpy.run_module('tensord', run_name='__main__')"
    command = [sys.executable, "-c", hide, "-a", daemon.address, "web", "--port", "0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "needs uvicorn" in result.stderr and "pip install '.[web]'" in result.stderr


def test_ctrl_c_ends_it_while_a_page_is_waiting(dashboard):
    assert dashboard.api("runs")["runs"] == []
    with closing(dashboard.open("/api/changes")) as stream:
        assert json.loads(stream.readline())["reset"]
        dashboard.process.send_signal(signal.SIGINT)
        assert dashboard.process.wait(30) == 0


def test_ctrl_c_ends_it_while_a_query_waits_for_the_daemon(daemon, dashboard):
    assert dashboard.api("runs")["runs"] == []
    with paused(daemon), socket.create_connection(("127.0.0.1", dashboard.port)) as page:
        headers = f"Host: localhost\r\nAuthorization: Bearer {dashboard.token}\r\n"
        page.sendall(f"GET /api/runs HTTP/1.1\r\n{headers}\r\n".encode())
        assert dashboard.fetch("/").status == 200
        dashboard.process.send_signal(signal.SIGINT)
        assert dashboard.process.wait(30) == 0


def test_the_shipped_libraries_are_the_pinned_ones(dashboard):
    pinned = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    for library, path in [
        ("uplot", "uPlot.iife.min.js"),
        ("marked", "marked/marked.esm.js"),
        ("dompurify", "dompurify/purify.es.js"),
    ]:
        assert pinned[library] in dashboard.fetch(f"/static/vendor/{path}").text[:100]
