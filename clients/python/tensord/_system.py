"""Logs the use of the machine to a run, from a thread."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tensord._dropping import warn_once
from tensord._errors import Error
from tensord._extras import how_to_install
from tensord._methods import Methods

if TYPE_CHECKING:
    from tensord._run import Run

_Source = Callable[[], dict[str, float]]

PREFIX = "system/"
_FIRST_SECONDS = 2.0
_EVERY_SECONDS = 10.0
_GB = 1e9
_NVIDIA_DRIVER = "/proc/driver/nvidia"


class Monitor:
    """It has a connection of its own and tells of no failure, so the training never notices it."""

    def __init__(self, run: "Run") -> None:
        self._address, self._token = run.client.address, run.client._token
        self._name = run.name
        self._options = {key: run._options[key] for key in ("worker", "max_rows", "persist")}
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        # A run that is dropped without `close` takes its thread with it.
        weakref.finalize(run, self._stopping.set).atexit = False

    def start(self) -> None:
        if not self._thread and (sources := list(filter(None, (_processor(), _graphics())))):
            self._stopping.clear()
            self._thread = threading.Thread(target=self._work, args=[sources], daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Logs once more, except in a forked child, where the thread is gone."""
        thread, self._thread = self._thread, None
        if thread and thread.is_alive():
            self._stopping.set()
            thread.join()

    def _work(self, sources: list[_Source]) -> None:
        wait, last = _FIRST_SECONDS, False
        while not last:
            wait, last = _EVERY_SECONDS, self._stopping.wait(wait)
            values = {PREFIX + key: each for source in sources for key, each in source().items()}
            with (
                suppress(Error),
                Methods(self._address, token=self._token, retry=0, deadline=1) as client,
            ):
                self._log(client, values)

    def _log(self, client: Methods, values: dict[str, float]) -> None:
        """At the training's step, so that charts line up and a resume removes the right rows."""
        if run := client._run_named(self._name):
            own = (each for key, each in run["metrics"].items() if not key.startswith(PREFIX))
            step = max((each["step"] or 0 for each in own), default=0)
            client.log(self._name, values, step=step, **self._options)


def _missing(purpose: str, package: str) -> None:
    warn_once(f"{purpose} is not logged without {package}; {how_to_install('system')}")


def _processor() -> _Source | None:
    try:
        import psutil
    except ImportError:
        _missing("the use of CPU and memory", "psutil")
        return None
    process = psutil.Process()

    def clocks() -> tuple[float, float, float]:
        # psutil's own percentages are kept for each thread, and the first is meaningless.
        machine = psutil.cpu_times()
        busy = machine.user + machine.nice + machine.system + machine.irq + machine.softirq
        return time.monotonic(), time.process_time(), busy / (psutil.cpu_count() or 1)

    before = clocks()

    def read() -> dict[str, float]:
        nonlocal before
        now = clocks()
        passed, own, machine = (new - old for new, old in zip(now, before, strict=True))
        before = now
        return {
            "cpu_percent": min(max(100 * machine / passed, 0), 100),
            "memory_percent": psutil.virtual_memory().percent,
            "process/cpu_percent": 100 * own / passed,
            "process/memory_gb": process.memory_info().rss / _GB,
        }

    return read


def _graphics() -> _Source | None:
    try:
        import pynvml as nvml
    except ImportError:
        if os.path.exists(_NVIDIA_DRIVER):
            _missing("the use of GPUs", "nvidia-ml-py")
        return None
    measures: dict[str, Callable[[Any], float]] = {
        "percent": lambda gpu: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu,
        "memory_gb": lambda gpu: nvml.nvmlDeviceGetMemoryInfo(gpu).used / _GB,
        "watts": lambda gpu: nvml.nvmlDeviceGetPowerUsage(gpu) / 1000,
        "celsius": lambda gpu: nvml.nvmlDeviceGetTemperature(gpu, nvml.NVML_TEMPERATURE_GPU),
    }
    try:
        nvml.nvmlInit()
        count = nvml.nvmlDeviceGetCount()
    except nvml.NVMLError:
        return None

    def read() -> dict[str, float]:
        values = {}
        for index in range(count):
            for key, measure in measures.items():
                with suppress(nvml.NVMLError):  # not every card has every sensor
                    values[f"gpu/{index}/{key}"] = measure(nvml.nvmlDeviceGetHandleByIndex(index))
        return values

    return read
