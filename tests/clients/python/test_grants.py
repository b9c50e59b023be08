"""A job that has a token, and a grant of its own names."""

import pytest

import tensord
from support.grants import Guarded

GRANTS = "[job]\ntoken = t\nwrite = job/*\nmax-memory = 1M\nmax-disk = 1M"


@pytest.fixture
def job(folder):
    with (
        Guarded(folder, GRANTS, persist=True) as daemon,
        tensord.connect(daemon.address, token="t") as td,
    ):
        yield daemon, td


def test_tracking_needs_only_the_right_to_write(job):
    _, td = job
    for _ in range(2):
        with td.run("job/fit", attrs={"rate": 0.1}, mode="new") as run:
            for step in range(100):
                run.log({"loss": 1 / (step + 1)}, step=step)
    runs = [(run["name"], run["status"], run["metrics"]["loss"]["count"]) for run in td.runs()]
    assert runs == [("job/fit", "finished", 100), ("job/fit-2", "finished", 100)]
    with pytest.raises(tensord.DeniedError, match=r"job .* may not administer this run"):
        td.delete_run("job/fit")


def test_a_name_outside_the_grant_is_not_in_the_client(job):
    daemon, td = job
    daemon.enter().call("append", "theirs", 1)
    td.append("job/rows", 1)
    assert [name in td for name in ("job/rows", "theirs", "nobodys")] == [True, False, False]


def test_a_withdrawn_token_is_told_so_and_its_writes_stop(job):
    daemon, td = job
    td.append("job/rows", 1, wait=False)
    td.flush()
    daemon.reload(GRANTS.replace("= t", "= other"))
    with pytest.raises(tensord.DeniedError, match="token"):
        td.append("job/rows", 2, wait=False)
        td.flush()
    with pytest.raises(tensord.DeniedError, match="token"):
        td.values("job/rows")
    with pytest.raises(tensord.DeniedError, match="token"):
        _ = "job/rows" in td
    assert daemon.enter().call("values", "job/rows", plain=True) == [1]
    with pytest.raises(tensord.DeniedError, match="no-wait write was refused"):
        td.close()
