"""What a daemon uses over time, and the rule that only its data may grow."""

from statistics import median

from durability.disk import MIB, disk_usage
from support.daemon import Daemon
from support.process import descriptor_count, mappings, own_memory

from .model import expect

MEMORY_MIB = 36
SLACK_MIB = 4

# How far each may drift. `untracked` is the memory that the daemon's own count leaves out.
DRIFT = {"untracked": 8, "descriptors": 16, "mappings": 48}
COLUMNS = ("memory", *DRIFT, "disk", "data")

Sample = dict[str, float]


def measure(daemon: Daemon, counted: int, data: int) -> Sample:
    """Sizes are in MiB."""
    pid = daemon.process.pid
    memory = own_memory(pid)
    return {
        "memory": memory / MIB,
        "untracked": max(0, memory - counted) / MIB,
        "descriptors": descriptor_count(pid),
        "mappings": len(mappings(pid)),
        "disk": disk_usage(daemon) / MIB,
        "data": data / MIB,
    }


def check_growth(name: str, samples: list[Sample]) -> None:
    """The samples are of one process. A peak is no growth, so it compares what lasts."""
    third = max(1, len(samples) // 3)
    early, late = samples[:third], samples[-third:]
    for key, drift in DRIFT.items():
        before, after = max(each[key] for each in early), median(each[key] for each in late)
        expect(after <= before + drift, f"{name}: {key} grew from {before:.0f} to {after:.0f}")
    memory = max(each["memory"] for each in samples)
    expect(memory <= MEMORY_MIB + 16, f"{name}: {memory:.0f} MiB of memory, of {MEMORY_MIB}")
    excess = min(each["disk"] - 1.5 * each["data"] for each in late)
    expect(excess <= 4 * SLACK_MIB, f"{name}: {excess:.0f} MiB more disk than its data needs")
