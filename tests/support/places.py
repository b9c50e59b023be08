"""Where the checkout, the build and the optional shared files are."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TD_TEST_BUILD", ROOT / "build" / "release")).resolve()
BIN = BUILD / "bin"

# Tests that are long at full size run smaller unless this is set.
FULL_SIZE = bool(os.environ.get("TD_TEST_FULL"))


def sanitized():
    return "TENSORD_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def emulated():
    return "\nCMAKE_TOOLCHAIN_FILE:" in (BUILD / "CMakeCache.txt").read_text()


def preloading(library):
    """The variables that load one of the tests' libraries into a program, ahead of a sanitizer."""
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(BIN / f"{library}.so"), "ASAN_OPTIONS": sanitizer}


def shared(name):
    """A file or folder beside the checkout. The test skips if it is missing."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is missing")
    return path
