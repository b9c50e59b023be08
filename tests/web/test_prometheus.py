"""A real Prometheus, set up as the manual says."""

import json
import shutil
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest

from support.daemon import wait_until
from support.ports import reserved_port

pytestmark = pytest.mark.heavy


def ask(port, query):
    """The samples that it has, which are none while it starts."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as link, suppress(ConnectionError):
        link.request("GET", f"/api/v1/query?{urlencode({'query': query})}")
        if (response := link.getresponse()).status == 200:
            return json.load(response)["data"]["result"]
    return []


def test_prometheus_scrapes_the_last_values(spawn_dashboard, td, folder):
    program = shutil.which("prometheus")
    assert program, "this test needs prometheus on PATH"
    run, key = 'a"} 1 \\n', "损失, x=\\"
    td.log(run, {key: 0.5}, step=7)
    dashboard = spawn_dashboard("--port", "0", "--token-file", folder / "token").wait_for_url()
    assert dashboard.fetch("/metrics").status == 200  # The first is slow, and a scrape must not be.
    job = {
        "job_name": "tensord",
        "scrape_interval": "1s",
        "authorization": {"credentials_file": str(folder / "token")},
        "static_configs": [{"targets": [f"127.0.0.1:{dashboard.port}"]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    with reserved_port() as port:
        command = [program, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command += [f"--web.listen-address=127.0.0.1:{port}"]
        command += ["--scrape.discovery-reload-interval=100ms"]
        with subprocess.Popen(command, cwd=folder) as server:
            try:
                (value,) = wait_until(lambda: ask(port, "tensord_metric_value"), "a scrape", 120)
                (step,) = wait_until(lambda: ask(port, "max_over_time(tensord_metric_step[1h])"))
            finally:
                server.kill()
    assert (value["metric"]["run"], value["metric"]["key"]) == (run, key)
    assert (value["value"][1], step["value"][1]) == ("0.5", "7")
