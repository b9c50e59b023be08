"""Sends a persistent daemon's rows to rest, and waits until they are there."""

from support.daemon import wait_until

# Rows leave memory once nobody has written or read them for a second.
SOON_IDLE = ("--idle-seconds", "1")

# A buffer that has never had this many bytes of rows keeps them in memory.
LEAST_SPILLED = 1024


def is_at_rest(info, beside=0):
    """`beside` is the memory of what stays there, such as an index."""
    return info["disk"] > 0 and info["memory"] < beside + 2 * LEAST_SPILLED


def wait_until_at_rest(daemon, *names):
    """Each buffer or metric needs more than LEAST_SPILLED bytes of rows. Returns their infos."""
    with daemon.connect() as wire:

        def infos():
            found = [wire.call("info", name) for name in names]
            return found if all(map(is_at_rest, found)) else None

        return wait_until(infos, f"{', '.join(names)} to leave memory")


def row_files(daemon, pattern="*"):
    """Such as "*.pack" or "*.column"."""
    return sorted((daemon.data_dir / "rows").glob(pattern))
