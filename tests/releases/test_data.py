"""A data directory that a release's daemon wrote opens whole."""

import os
import shutil

import numpy as np
import pytest

from durability import disk, everything
from support.wire import array, tensor


@pytest.fixture
def upgrade(start_daemon):
    """Starts today's daemon on a copy of a stopped daemon's directory."""

    def start(old):
        new = start_daemon(persist=True)
        new.stop()
        shutil.rmtree(new.data_dir)
        shutil.copytree(old.data_dir, new.data_dir)
        return new.start()

    return start


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("compacted", [False, True], ids=["journal", "snapshot"])
def test_every_kind_of_state_opens(release, start_daemon, upgrade, compacted, end):
    slack = "4K" if compacted else "64M"
    old = start_daemon("--compact-slack", slack, persist=True, build=release.build)
    everything.write_everything(old, "early")
    if compacted:
        disk.compact(old)
    everything.write_everything(old, "late")
    written = everything.read_everything(old)
    getattr(old, end)()

    new = upgrade(old)
    assert everything.read_everything(new) == written
    assert not disk.files(new, "*torn*")
    for prefix in ("early", "late"):
        everything.check_hidden_state(new, prefix)
        everything.check_writers(new, prefix)

    # What it adds to the release's files opens too.
    written = everything.read_everything(new)
    new.kill()
    assert everything.read_everything(new.start()) == written


def test_a_write_that_was_cut_short_costs_no_other(release, start_daemon, upgrade):
    old = start_daemon(persist=True, build=release.build)
    rows = np.random.default_rng(1).random((300, 1000))
    with old.connect() as wire:
        wire.call("extend", "b", tensor(rows))
        whole = len(disk.last_journal(old).read_bytes().rstrip(b"\0"))
        wire.call("extend", "b", tensor(-rows))
    old.kill()
    os.truncate(disk.last_journal(old), whole + rows.nbytes // 2)

    with upgrade(old).connect() as wire:
        np.testing.assert_array_equal(array(wire.call("values", "b")), rows)
        assert wire.call("append", "b", tensor(rows[0])) == 301
