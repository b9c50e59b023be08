import os
import re
import subprocess

import pytest

from support.places import ROOT


@pytest.fixture(autouse=True)
def nothing_from_the_build(folder, monkeypatch):
    """What is installed must work with no help from the checkout."""
    monkeypatch.delenv("PYTHONPATH")
    path = os.environ["PATH"].split(os.pathsep)
    kept = [entry for entry in path if not os.path.exists(f"{entry}/tensorctl")]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))
    monkeypatch.chdir(folder)


@pytest.fixture
def run():
    def run(*command, **options):
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def version():
    return re.search(r"tensord VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
