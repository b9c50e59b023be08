"""A directory that looks like a build, whose clients come from one build and daemon from another.

Tests that are pointed at it run unchanged."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from releases.history import C_PROGRAMS


class Mixture:
    """The C programs are always the release's. They load the libtensord of `clients`."""

    def __init__(self, folder, release, *, clients, daemon):
        self.path = folder / "mixture"
        package = self.path / "python" / "tensord"
        links = {package / entry.name: entry for entry in (clients / "python/tensord").iterdir()}
        links.pop(package / "__pycache__", None)
        links |= {
            package / "bin": self.path / "bin",
            self.path / "bin/tensord": daemon / "bin/tensord",
            self.path / "bin/tensorctl": clients / "bin/tensorctl",
            self.path / "CMakeCache.txt": daemon / "CMakeCache.txt",
        }
        links |= {self.path / "bin" / name: release.build / "bin" / name for name in C_PROGRAMS}
        for link, target in links.items():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)

        self.env = {name: text for name, text in os.environ.items() if "PYTEST" not in name}
        self.env["TD_TEST_BUILD"] = str(self.path)
        # Python starts many times, and these make that cheaper.
        self.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}
        for name, first in {
            "PYTHONPATH": package.parent,
            "LD_LIBRARY_PATH": clients / "lib",
        }.items():
            self.env[name] = os.pathsep.join(filter(None, [str(first), self.env.get(name)]))

    def pytest(self, checkout, *arguments):
        """Runs tests of `checkout`, and fails with their report unless some run and all pass."""
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short"]
        command += ["-p", "no:cacheprovider", "-p", "pytest_timeout"]
        command += ["--timeout=120", "--maxfail=5", f"--basetemp={self.path / 'tmp'}", *arguments]
        report = self.path / "report"
        with report.open("w") as output:
            process = subprocess.Popen(
                command,
                cwd=checkout,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            status = process.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        print(report.read_text())
        assert status == 0, "tests failed in the mixture; their report is in the captured output"
