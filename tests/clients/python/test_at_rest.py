"""Reading rows that lie in the daemon's files."""

import json
import subprocess

import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from support.process import mappings
from support.resting import SOON_IDLE, row_files, wait_until_at_rest

MIB = 1 << 20


def counting(start, rows, width=1000):
    return np.arange(start * width, (start + rows) * width, dtype="int64").reshape(rows, width)


def fill(td, name, rows):
    for start in range(0, rows, 100):
        td.extend(name, counting(start, min(100, rows - start)))


def bytes_in_column_files(array):
    """How many of its bytes are mapped from them."""
    start, end = array.ctypes.data, array.ctypes.data + array.nbytes
    columns = [each for each in mappings() if ".column" in each.name]
    return sum(max(min(each.end, end) - max(each.start, start), 0) for each in columns)


def test_a_large_read_is_mapped_and_outlives_its_files(start_daemon):
    daemon = start_daemon("--max-memory", "16M", "--max-message", "4M", *SOON_IDLE, persist=True)
    with tensord.connect(daemon.address) as td:
        fill(td, "b", 12_345)
        wait_until_at_rest(daemon, "b")
        assert len(row_files(daemon, "*.column")) > 1
        whole, part = td.values("b"), td.values("b", start=777, stop=-333)
        td.extend("b", counting(12_345, 3))
        with_newer = td.values("b")
        drained = td.drain("b", limit=5000)
        for rows in (whole, part, with_newer, drained):
            assert bytes_in_column_files(rows) > rows.nbytes - MIB
        whole[0] = -1
        td.delete("b")
        wait_until(lambda: not row_files(daemon), "the files to go")
    daemon.stop()
    assert (whole[0] == -1).all() and np.array_equal(whole[1:], counting(1, 12_344))
    assert np.array_equal(part, counting(777, 12_345 - 777 - 333))
    assert np.array_equal(with_newer, counting(0, 12_348))
    assert np.array_equal(drained, counting(0, 5000))


def test_damaged_rows_are_not_mapped(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    with tensord.connect(daemon.address) as td:
        fill(td, "b", 3000)
        wait_until_at_rest(daemon, "b")
        row = counting(1500, 1).tobytes()[:16]
        path = next(path for path in row_files(daemon, "*.column") if row in path.read_bytes())
        with path.open("r+b") as file:
            file.seek(path.read_bytes().index(row))
            file.write(b"\xff")
        with pytest.raises(tensord.StorageError, match=path.name):
            td.values("b")
        assert np.array_equal(td.values("b", stop=1000), counting(0, 1000))


def test_tcp_reads_many_times_the_memory(start_daemon, tcp_address):
    flags = ["--max-memory", "8M", "--listen", tcp_address]
    daemon = start_daemon(*flags, persist=True, env={"TENSORD_TOKEN": "secret"})
    with tensord.connect(tcp_address, token="secret") as td:
        fill(td, "b", 6000)
        assert np.array_equal(td.values("b"), counting(0, 6000))
        assert np.array_equal(td.values("b", step=-2), counting(0, 6000)[::-2])
        assert np.array_equal(td.drain("b"), counting(0, 6000))
    wait_until(lambda: not row_files(daemon), "the files to go")


def test_memory_and_disk_are_shown_apart(start_daemon):
    daemon = start_daemon("--max-disk", "1G", *SOON_IDLE, persist=True)

    def tensorctl(*words):
        return subprocess.check_output(["tensorctl", "-a", daemon.address, *words], text=True)

    with tensord.connect(daemon.address) as td:
        td.extend("b", np.random.default_rng(0).random((512, 1024)))
        (info,) = wait_until_at_rest(daemon, "b")
        stats = td.stats()
    assert info["bytes"] >= 4 * MIB and info["disk"] > 3 * MIB
    assert stats["bytes"] < MIB and stats["disk"] >= info["disk"] and stats["max_disk"] == 1 << 30
    assert json.loads(tensorctl("ls", "--json")) == [info]
    heading, line = (text.split() for text in tensorctl("ls").splitlines())
    assert heading == ["NAME", "KIND", "ROWS", "MEMORY", "UPDATED", "TYPE", "DISK"]
    assert line[4] in ("B", "KiB") and line[-1] == "MiB"
    for command, key, unit in [(["info", "b"], "disk", "MiB"), (["stats"], "max_disk", "GiB")]:
        shown = dict(text.split(maxsplit=1) for text in tensorctl(*command).splitlines())
        assert shown[key].endswith(unit)
