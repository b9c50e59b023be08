import os
import subprocess

import pytest

from support.places import ROOT


@pytest.mark.heavy
def test_a_stock_client_appends_reads_and_outlives_a_refusal(daemon, wire, folder):
    subprocess.run(
        ["go", "build", "-buildvcs=false", "-o", folder / "points"],
        cwd=ROOT / "clients/examples/go",
        env={**os.environ, "CGO_ENABLED": "0"},
        check=True,
    )
    output = subprocess.check_output([folder / "points", daemon.address], text=True)
    refusal, *results = output.splitlines()
    assert refusal.startswith("refused:") and "inconsistent shape" in refusal
    assert results == ["values float32 [2 3] [1 2 3 4 5 6.5]", "mean [2.5 3.5 4.75]", "buffers 1"]
    assert wire.call("values", "points", plain=True) == [[1, 2, 3], [4, 5, 6.5]]
