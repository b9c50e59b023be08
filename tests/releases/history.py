"""Builds each release from this repository's history, once, in build/releases/COMMIT.

`python -m releases.history`, run from tests/, builds them all ahead of the tests."""

import fcntl
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.places import ROOT


@dataclass(frozen=True)
class Release:
    version: str
    commit: str

    @property
    def source(self):
        return ROOT / "build" / "releases" / self.commit[:12]

    @property
    def build(self):
        # Where a checkout has it, so that ccache finds the files that have not changed.
        return self.source / "build" / "release"


RELEASES = [
    Release("1.0.0", "684273036fdca2cb2d653d48e3568a7b5ca70993"),
]

# The release's Check programs that keep to the public headers.
PUBLIC_CHECKS = ["mapping", "methods", "paging", "tensor", "writes"]
C_PROGRAMS = [f"client_{name}" for name in [*PUBLIC_CHECKS, "faults", "probe", "cpp"]]
C_PROGRAMS += ["example_sensor", "example_fit_line"]
TARGETS = ["tensord-daemon", "tensorctl", "tensord-python", *C_PROGRAMS]


def in_history(release):
    command = ["git", "-C", ROOT, "cat-file", "-e", release.commit]
    return shutil.which("git") and subprocess.run(command, capture_output=True).returncode == 0


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def build(release):
    """Any number of processes may call it at once, and one that is killed does no harm."""
    release.source.parent.mkdir(parents=True, exist_ok=True)
    with release.source.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A change to this file builds it again.
        stamp, recipe = release.source / "built-by", Path(__file__).read_text()
        if not stamp.exists() or stamp.read_text() != recipe:
            extract(release)
            compile_targets(release)
            link_checks_dynamically(release)
            stamp.write_text(recipe)


def extract(release):
    shutil.rmtree(release.source, ignore_errors=True)
    release.source.mkdir()
    archive = run("git", "-C", ROOT, "archive", release.commit)
    run("tar", "-x", "-C", release.source, input=archive)


def compile_targets(release):
    env = {**os.environ, "CCACHE_BASEDIR": str(release.source), "CCACHE_NOHASHDIR": "1"}
    flags = ["-DTENSORD_TESTS=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    if shutil.which("ccache"):
        flags += [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("C", "CXX")]
    run("cmake", "-S", release.source, "-B", release.build, "-G", "Ninja", *flags, env=env)
    has_libnats = "tensord-bridge" in (release.build / "build.ninja").read_text()
    run("ninja", "-C", release.build, *TARGETS, *["tensord-bridge"] * has_libnats, env=env)


def link_checks_dynamically(release):
    """The release links them statically, and then no other libtensord could be swapped in."""
    libraries = ["tests/clients/c/libclient_test_support.a", "tests/unit/libtest_support.a"]
    libraries += ["-Llib", "-ltensord", f"-Wl,-rpath,{release.build / 'lib'},--enable-new-dtags"]
    libraries += run("pkg-config", "--libs", "check").decode().split()
    for name in PUBLIC_CHECKS:
        code = f"tests/clients/c/CMakeFiles/client_{name}.dir/check_{name}.c.o"
        run("cc", code, *libraries, "-o", f"bin/client_{name}", cwd=release.build)


if __name__ == "__main__":
    for each in filter(in_history, RELEASES):
        build(each)
