import os

import pytest

import tensord
from support.daemon import wait_until


def test_a_handle_makes_its_buffer_again_with_the_ttl_that_it_last_knew(td):
    rows = td.buffer("rows", ttl=0.05)
    wait_until(lambda: "rows" not in td)
    rows.append(1, wait=False)
    td.flush()
    wait_until(lambda: "rows" not in td)

    total = td.accumulator("total", ttl=1e6)
    for handle, write in (total, total.add), (kept := td.buffer("kept"), kept.append):
        for ttl in 2e6, None:
            handle.set_ttl(ttl)
            td.delete(handle.name)
            write(1)
            assert handle.info["settings"].get("ttl") == ttl
    with pytest.raises(tensord.ExistsError, match="no ttl"):
        td.buffer("kept", ttl=5)


def test_a_run_goes_once_it_has_ended(td):
    with td.run("trial", ttl=1e6) as run:
        assert run.info["ttl"] == 1e6
        run.set_ttl(0.01)
        run.log({"loss": 1})
        td.buffer("clock", ttl=0.05)
        wait_until(lambda: "clock" not in td)
        holders = {c["pid"] for c in td.clients() if {"kind": "run", "name": "trial"} in c["holds"]}
        assert holders == {os.getpid()}
    wait_until(lambda: not td.runs())
    assert td.list() == [] and td.slow()["threshold"] == 0.01
