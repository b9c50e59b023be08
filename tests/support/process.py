"""What /proc says of a process."""

import os
from pathlib import Path
from typing import NamedTuple


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def open_files(pid):
    return [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]


def status_number(path, key):
    line = next(line for line in Path(path).read_text().splitlines() if line.startswith(f"{key}:"))
    return int(line.split()[1])


def resident_bytes(pid):
    return 1024 * status_number(f"/proc/{pid}/status", "VmRSS")


def own_memory(pid):
    """The resident bytes that no file on a disk backs."""
    return 1024 * sum(status_number(f"/proc/{pid}/status", key) for key in ("RssAnon", "RssShmem"))


def wakeups(pid):
    """How often any of its threads has been scheduled."""
    return sum(
        status_number(task / "status", key)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for key in ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    )


class Mapping(NamedTuple):
    start: int
    end: int
    inode: int
    name: str


def mappings(pid="self"):
    found = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, _, _, _, inode, *name = line.split()
        start, end = (int(bound, 16) for bound in span.split("-"))
        found.append(Mapping(start, end, int(inode), " ".join(name)))
    return found


def mapping_of(array):
    return next(each for each in mappings() if each.start <= array.ctypes.data < each.end)
