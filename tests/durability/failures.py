"""The controls of failing_calls.c."""

import mmap

from support.places import preloading


class Failures:
    """`env` is for the programs whose calls shall fail. Calls that have so many `callers` in common
    count as one."""

    def __init__(self, folder, callers):
        path = folder / "failures"
        path.write_bytes(bytes([0, callers, *bytes(254)]))
        with path.open("r+b") as file:
            self.plan = mmap.mmap(file.fileno(), 0)
        self.count = 0
        self.env = preloading("failing_calls") | {"TD_FAILURES": str(path)}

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
