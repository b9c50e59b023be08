"""Mapped results get only a share of the mappings that a process may have."""

from pathlib import Path

import numpy as np
import pytest


def test_kept_slices_leave_the_process_mappings_to_allocate_with(td):
    limit = int(Path("/proc/sys/vm/max_map_count").read_text())
    if limit > 300_000:
        pytest.skip("this machine allows too many mappings to fill")

    def mappings():
        return Path("/proc/self/maps").read_text().count("/memfd:")

    rows = np.random.default_rng(0).integers(0, 256, (8, 1 << 18), np.uint8)
    td.extend("v", rows)
    kept = [td.values("v", start=1, stop=2) for _ in range(limit // 2 + 20)]
    assert limit // 4 < mappings() < limit // 2 + 10
    assert np.array_equal(kept[0], rows[1:2]) and np.array_equal(kept[-1], rows[1:2])
    kept.clear()
    before = mappings()
    kept.append(td.values("v", start=1, stop=2))
    assert mappings() == before + 1
