"""A daemon with a file of grants, which a test can change."""

import signal
from contextlib import ExitStack

from support.daemon import Daemon, wait_until


class Guarded(Daemon):
    """Its connections close when it stops. One with no token is the operator's."""

    def __init__(self, folder, grants, *flags, **options):
        self.file = folder / "grants"
        self.file.write_bytes(grants.encode())
        self.wires = ExitStack()
        super().__init__(folder, "--grants", self.file, *flags, **options)

    def enter(self, token=None, **options):
        wire = self.wires.enter_context(self.connect())
        wire.call("hello", errors="data", **options, **({"token": token} if token else {}))
        return wire

    def reload(self, grants):
        """Returns the log's line about the outcome."""

        def outcomes():
            return [line for line in self.log.split("\n")[:-1] if " grants " in line]

        known = len(outcomes())
        self.file.write_bytes(grants if isinstance(grants, bytes) else grants.encode())
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: outcomes()[known:], "the grants to be read")[0]

    def stop(self):
        self.wires.close()
        super().stop()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.stop()
