import subprocess
import sys

import pytest

from support.places import BIN, shared

GROUPS = "framing buffers values structures queries accumulators metrics server"


@pytest.mark.parametrize("group", GROUPS.split())
def test_conformance_group(group):
    command = [sys.executable, shared("conformance/run"), BIN / "tensord", group]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
