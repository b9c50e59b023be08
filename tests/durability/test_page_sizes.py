"""Pages of 64 KiB, as large_pages.c makes them seem."""

import os
import subprocess
import sys

import pytest

from durability.rows import check_losses, check_rows, extend, log_losses
from support.daemon import wait_until
from support.places import preloading

pytestmark = pytest.mark.unsanitized

LARGE_PAGES = preloading("large_pages")

READER = """
import mmap, sys, numpy as np, tensord
from durability.rows import rows
assert mmap.PAGESIZE == 65536
td, stop = tensord.connect(sys.argv[1]), int(sys.argv[2])
for start in (0, 1, 17, 255, stop - 70):
    assert np.array_equal(td.call("values", "b", start=start), rows(start, stop))
assert np.array_equal(td.call("values", "b", step=-1), rows(0, stop)[::-1])
td.extend("copy", rows(0, 4099))
assert np.array_equal(td.call("drain", "copy", limit=1001), rows(0, 1001))
assert np.array_equal(td.call("drain", "copy"), rows(1001, 4099))
"""


def test_rows_written_with_one_page_size_open_with_the_other(start_daemon):
    daemon, count = start_daemon("--compact-slack", "4K", persist=True), 0
    for pages in (LARGE_PAGES, {}, LARGE_PAGES):
        with daemon.connect() as wire:
            extend(wire, "b", count, count + 1203)
            log_losses(wire, 0, count, count + 1203)
            count += 1203
            wait_until(
                lambda n=count: wire.call("info", "b")["disk"] > (n - 1000) * 4096, "rows to rest"
            )
        daemon.kill()
        daemon.env = pages
        with daemon.start().connect() as wire:
            assert check_rows(wire, "b") == check_losses(wire, 0) == count
    environment = os.environ | LARGE_PAGES | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", READER, daemon.address, str(count)]
    subprocess.run(command, env=environment, check=True)


def test_parcels_need_no_huge_page_there(start_daemon):
    with start_daemon(env=LARGE_PAGES).connect() as wire:
        wire.call("hello", mapped=True)
        wire.call("open_parcel", 1 << 24)
        assert os.fstat(wire.descriptors[0]).st_size == 1 << 24
