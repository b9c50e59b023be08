"""`system=True`. NVIDIA's library is the real one, with the calls that need a card replaced."""

import gc
import sys
import threading

import psutil
import pynvml
import pytest

from support.daemon import wait_until
from tensord import _dropping, _system


def newest(run):
    return {key: metric["last"] for key, metric in run.info["metrics"].items()}


def test_it_logs_at_the_trainings_step_until_the_run_closes(td, monkeypatch):
    monkeypatch.setattr(_system, "_FIRST_SECONDS", 0.01)
    monkeypatch.setattr(_system, "_EVERY_SECONDS", 0.01)
    threads = threading.active_count()
    run = td.run("r", worker=3, system=True)
    for step in 7, 9:
        with run:
            run.log({"loss": 1}, step)
            wait_until(
                lambda at=step: run.info["metrics"].get("system/cpu_percent", {}).get("step") == at
            )
        assert threading.active_count() == threads
    assert set(run["system/cpu_percent"]["worker"].tolist()) == {3}
    found = newest(run)
    assert 0 <= found["system/cpu_percent"] <= 100 and found["system/process/cpu_percent"] >= 0
    assert 0 < found["system/memory_percent"] <= 100
    resident = psutil.Process().memory_info().rss / 1e9
    assert found["system/process/memory_gb"] == pytest.approx(resident, rel=0.5)


def test_a_forgotten_run_takes_its_thread_along(td):
    threads = threading.active_count()
    td.run("r", system=True)
    gc.collect()
    wait_until(lambda: threading.active_count() == threads)


def test_each_gpu_gives_the_sensors_that_it_has(td, monkeypatch):
    def power(gpu):
        if gpu == 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return 250_000

    for name, function in {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetUtilizationRates": lambda gpu: pynvml.c_nvmlUtilization_t(gpu=90 + gpu),
        "nvmlDeviceGetMemoryInfo": lambda gpu: pynvml.c_nvmlMemory_t(used=2 * 10**9),
        "nvmlDeviceGetPowerUsage": power,
        "nvmlDeviceGetTemperature": lambda gpu, sensor: 60,
    }.items():
        monkeypatch.setattr(pynvml, name, function)
    (run := td.run("r", system=True)).close()
    assert {k.removeprefix("system/gpu/"): v for k, v in newest(run).items() if "gpu" in k} == {
        **{"0/percent": 90, "0/memory_gb": 2, "0/celsius": 60, "0/watts": 250},
        **{"1/percent": 91, "1/memory_gb": 2, "1/celsius": 60},
    }


def test_a_missing_library_is_named(td, monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    monkeypatch.setitem(sys.modules, "pynvml", None)
    _dropping.warn_once.cache_clear()
    with pytest.warns(RuntimeWarning, match=r"without psutil.*\[system\]"):
        (run := td.run("r", system=True)).close()
    assert newest(run) == {}
