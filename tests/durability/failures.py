"""The controls of failing_calls.c."""

import mmap
import os

from support.places import BIN


class Failures:
    """`env` is for the programs whose calls shall fail. Calls that have so many `callers` in common
    count as one."""

    def __init__(self, folder, callers):
        path = folder / "failures"
        path.write_bytes(bytes([0, callers, *bytes(254)]))
        with path.open("r+b") as file:
            self.plan = mmap.mmap(file.fileno(), 0)
        self.count = 0
        self.env = {
            "LD_PRELOAD": str(BIN / "failing_calls.so"),
            "TD_FAILURES": str(path),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def arm(self):
        self.plan[0] = 1

    def disarm(self):
        """Returns the name of the call that has failed, or None."""
        armed, self.plan[0] = self.plan[0], 0
        if armed:
            return None
        self.count += 1
        call = self.plan[2:].partition(b"\0")[0].decode()
        print("failed:", call)
        return call.partition(" ")[0] or "a call"
