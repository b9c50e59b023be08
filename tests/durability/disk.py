"""A daemon's data directory, and the controls of disk_faults.c."""

import os
import random
import select
import subprocess
from contextlib import suppress

from support.daemon import wait_until
from support.places import preloading
from support.wire import Refused

MIB = 1 << 20
PAGE = 4096


def preload_faults(daemon):
    daemon.env = preloading("disk_faults") | {"TD_DISK": str(daemon.folder)}


def set_fault(daemon, name, number=0):
    draft = daemon.folder / "draft"
    draft.write_text(str(number))
    draft.rename(daemon.folder / name)


def clear_fault(daemon, name):
    (daemon.folder / name).unlink(missing_ok=True)


def synced_size(daemon, path):
    lines = (daemon.folder / "synced").read_text().splitlines()
    return dict(map(int, line.split()) for line in lines).get(path.stat().st_ino, 0)


def files(daemon, pattern):
    return sorted(daemon.data_dir.glob(pattern))


def last_journal(daemon):
    return files(daemon, "*.journal")[-1]


def is_compacting(daemon):
    return bool(files(daemon, "*.tmp")) or len(files(daemon, "*.journal")) > 1


def disk_usage(daemon, pattern="**/*"):
    used = 0
    for path in files(daemon, pattern):
        with suppress(FileNotFoundError):
            used += path.stat().st_blocks * 512 if path.is_file() else 0
    return used


def peak_usage(daemon):
    """Since `peak` was set."""
    return int((daemon.folder / "peak").read_text())


def contents(daemon):
    return {path.name: path.read_bytes() for path in files(daemon, "*") if path.is_file()}


def make_garbage(wire, size=32 << 10):
    wire.call("append", "garbage", bytes(size))
    wire.call("delete", "garbage")


def compact(daemon):
    """Returns once a snapshot holds all that was written. The slack has to be small."""
    journal = last_journal(daemon)
    with daemon.connect() as wire:
        wait_until(lambda: make_garbage(wire) or not journal.exists(), "a compaction")


def run_to_exit(daemon, *flags):
    return subprocess.run([*daemon.command, *flags], capture_output=True, text=True, timeout=60)


def is_accepted(wire, *request, **options):
    try:
        wire.call(*request, **options)
    except Refused as refusal:
        assert refusal.code == "io"
        return False
    return True


def fill(wire, name):
    """Appends until not even a small row fits. The rows are noise, which takes its size at rest."""
    count, noise = 0, random.Random(0).randbytes
    for size in (256 << 10, 8 << 10, 100):
        while is_accepted(wire, "append", name, noise(size)):
            count += 1
    return count


def rows_after_a_kill(daemon, name):
    daemon.kill()
    with daemon.start().connect() as wire:
        return wire.call("values", name, plain=True)


def is_unanswered(wire):
    return not select.select([wire.socket], [], [], 0.15)[0]


def cut_power(daemon, rng):
    """Of each journal's unsynced pages some are on the disk, and others hold zeros or old bytes.
    Files of rows lose what was not synced, be it their end or their name."""
    daemon.kill()
    listed = daemon.folder / "listed"
    names = set(listed.read_text().split()) if listed.exists() else set()
    for path in files(daemon, "rows/*"):
        if path.name in names:
            os.truncate(path, min(synced_size(daemon, path), path.stat().st_size))
        else:
            path.unlink()
    for path in files(daemon, "*.journal"):
        synced, size = synced_size(daemon, path), path.stat().st_size
        with path.open("r+b") as file:
            for page in range(synced - synced % PAGE, size, PAGE):
                start, fate = max(page, synced), rng.random()
                if fate < 0.3:
                    stale = os.pread(file.fileno(), PAGE, 0) if fate < 0.15 else bytes(PAGE)
                    os.pwrite(file.fileno(), stale[start - page :], start)
            file.truncate(rng.choice([size, rng.randint(synced, size)]))


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def flip(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))
