"""What /proc says of a process."""

import os
from pathlib import Path


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def status_number(path, key):
    line = next(line for line in Path(path).read_text().splitlines() if line.startswith(f"{key}:"))
    return int(line.split()[1])


def resident_bytes(pid):
    return 1024 * status_number(f"/proc/{pid}/status", "VmRSS")


def wakeups(pid):
    """How often any of its threads has been scheduled."""
    return sum(
        status_number(task / "status", key)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for key in ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    )
