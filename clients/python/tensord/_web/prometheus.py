"""The daemon's figures and each metric's last value, for /metrics."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from tensord import Client, _older

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# By their names in `stats`.
_GAUGES = {
    "buffers": ("tensord_buffers", "Buffers, metrics and accumulators."),
    "bytes": ("tensord_memory_bytes", "Memory in use."),
    "max_memory": ("tensord_max_memory_bytes", "The most memory that the daemon uses."),
    "connections": ("tensord_connections", "Open connections."),
    "uptime": ("tensord_uptime_seconds", "Time since the daemon started."),
    "disk": ("tensord_disk_bytes", "Disk space in use."),
    "max_disk": ("tensord_max_disk_bytes", "Disk space past which writes are refused."),
}


def _stats(client: Client) -> dict[str, Any]:
    with _older.unless_outdated():
        return client.stats(calls=True)
    return client.stats()


def _call_figures(stats: dict[str, Any]) -> Iterator[Metric]:
    times = HistogramMetricFamily("tensord_call_seconds", "How long calls take.", labels=["method"])
    for method, calls in stats.get("calls", {}).items():
        within = [(str(bound), count) for bound, count in calls["within"]]
        times.add_metric([method], [*within, ("+Inf", calls["count"])], calls["seconds"])
    yield times
    refusals = CounterMetricFamily("tensord_refusals", "Refused calls.", labels=["cause"])
    for cause, count in stats.get("refusals", {}).items():
        refusals.add_metric([cause], count)
    yield refusals


class _Collector:
    def __init__(self, client: Client) -> None:
        self._client = client

    def collect(self) -> Iterator[Metric]:
        stats = _stats(self._client)
        for key, (name, meaning) in _GAUGES.items():
            if stats.get(key) is not None:
                yield GaugeMetricFamily(name, meaning, stats[key])
        yield CounterMetricFamily("tensord_requests", "Requests served.", stats["requests"])
        yield from _call_figures(stats)
        labels = ["run", "key"]
        values = GaugeMetricFamily("tensord_metric_value", "A metric's last value.", labels=labels)
        steps = GaugeMetricFamily("tensord_metric_step", "The step of that value.", labels=labels)
        for run in self._client.runs():
            for key, metric in run["metrics"].items():
                if isinstance(metric["last"], int | float):
                    values.add_metric([run["name"], key], metric["last"])
                    steps.add_metric([run["name"], key], metric["step"])
        yield values
        yield steps


def exposition(client: Client) -> bytes:
    return generate_latest(_Collector(client))
