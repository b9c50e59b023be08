import shutil
import subprocess

import pytest

from support.places import ROOT


@pytest.mark.heavy
def test_a_stock_client_appends_and_reads(daemon, wire, folder):
    example = shutil.copytree(ROOT / "clients/examples/node", folder / "example")
    subprocess.run(
        ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"],
        cwd=example,
        check=True,
    )
    output = subprocess.check_output(["node", "points.js", daemon.address], cwd=example, text=True)
    *results, refusal = output.splitlines()
    assert results == [
        "shape [ 2, 3 ]",
        "values [ [ 1, 2, 3 ], [ 4, 5, 6.5 ] ]",
        "mean [ 2.5, 3.5, 4.75 ]",
    ]
    assert refusal.startswith("refused:") and "inconsistent shape" in refusal
    assert wire.call("values", "points", plain=True) == [[1, 2, 3], [4, 5, 6.5]]
