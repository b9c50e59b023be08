"""Pack and column files that are changed, cut short or removed: reads, --check and --repair."""

import random
import re
import shutil
import tempfile
from pathlib import Path

import msgpack
import numpy as np
import pytest

from durability import disk, everything
from durability import rows as numbered
from durability.disk import flip, tree
from support.daemon import Daemon, wait_until
from support.resting import SOON_IDLE, row_files, wait_until_at_rest
from support.wire import Refused, array, metric_rows, tensor

FIRST = 700  # of the buffers that have been drained
LOSS = re.compile(r"rows/(\S+) is (\w+): (\S+) \D+ (\d+) rows, at positions (\d+) to (\d+)")
COLUMN_FLAGS = re.compile(r"\.column\n(?:.*\n)*?VmFlags:(.*)")


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


# The first two rest in column files, and the others in packs.
ROWS = {
    "frames": noise(1, 5000, 1000),
    "texts": [f"{n} " * (1 + n % 400) for n in range(6000)],
    "small": noise(2, 5000, 8),
    "words": [f"word {n * n}" for n in range(3000)],
    "run/loss": np.random.default_rng(3).random(5000),
}
FIRSTS = {name: FIRST if name in ("frames", "small") else 0 for name in ROWS}


def held(name):
    return ROWS[name][FIRSTS[name] :]


def log_rows(wire, key, values, first_step=0):
    count = len(values)
    rows = metric_rows(np.arange(count) + first_step, values, times=1)
    wire.call("log_rows", "run", key, rows)


def add(wire, name, rows):
    if name.startswith("run/"):
        log_rows(wire, name.removeprefix("run/"), rows)
    else:
        wire.call("extend", name, rows if isinstance(rows, list) else tensor(rows))


def read(wire, name, *indices, **options):
    """The rows, or with indices, a gather of them."""
    method = "gather" if indices else "values"
    if isinstance(ROWS[name], list):
        return wire.call(method, name, *indices, plain=True, **options)
    rows = wire.call(method, name, *indices, **options)
    return array(rows["record"]["value"] if name.startswith("run/") else rows)


def same(left, right):
    return left == right if isinstance(left, list) else np.array_equal(left, right)


def pick(rows, indices):
    return [rows[i] for i in indices] if isinstance(rows, list) else rows[indices]


@pytest.fixture(scope="module")
def original():
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, *SOON_IDLE, persist=True).start()
        try:
            with daemon.connect() as wire:
                for name, rows in ROWS.items():
                    add(wire, name, rows)
                wait_until_at_rest(daemon, *ROWS)
                for name in ("frames", "small"):
                    wire.call("drain", name, limit=FIRST)
                wire.call("set_priorities", "small", [FIRST, 4999], [0.0, 1e12])
        finally:
            daemon.stop()
        yield daemon.data_dir


@pytest.fixture
def daemon(original, folder):
    """It has yet to start."""
    copy = Daemon(folder, *SOON_IDLE, persist=True)
    shutil.copytree(original, copy.data_dir)
    yield copy
    copy.stop()


def damage(daemon, how, kind, chance):
    files = sorted(row_files(daemon, f"*.{kind}"), key=lambda path: path.stat().st_size)
    victims = chance.sample(files, min(len(files), 2))
    for path in victims:
        size = path.stat().st_size
        if how == "remove":
            path.unlink()
        elif how == "cut":
            with path.open("r+b") as file:
                file.truncate(chance.randrange(size))
        else:
            for offset in chance.sample(range(size), 4):
                flip(path, offset)
    return {path.name for path in victims}


def losses(output):
    """The files, and for each buffer the positions, that a check or a repair names."""
    files, positions = set(), {name: set() for name in ROWS}
    for file, _, name, count, first, last in LOSS.findall(output):
        assert int(count) == int(last) - int(first) + 1
        files.add(file)
        positions[name].update(range(int(first), int(last) + 1))
    return files, positions


def is_readable(wire, name, victims, index=None):
    """Fails unless the read is right, or is refused for a file that was damaged."""
    try:
        rows = read(wire, name) if index is None else read(wire, name, [index])
    except Refused as refusal:
        assert refusal.code == "io" and any(file in refusal.message for file in victims)
        return False
    assert same(rows, held(name) if index is None else pick(held(name), [index]))
    return True


HOW = pytest.mark.parametrize("how", ["flip", "cut", "remove"])
KIND = pytest.mark.parametrize("kind", ["pack", "column"])


@HOW
@KIND
@pytest.mark.parametrize("running", [False, True])
def test_damage_fails_only_the_reads_that_need_it(daemon, how, kind, running):
    chance = random.Random(f"{how} {kind} {running}")
    if running:
        with daemon.start().connect() as wire:
            assert all(is_readable(wire, name, ()) for name in ROWS)
    victims = damage(daemon, how, kind, chance)
    with (daemon if running else daemon.start()).connect() as wire:
        damaged = {name for name in ROWS if not is_readable(wire, name, victims)}
        assert damaged or how == "flip"  # which may hit bytes that no row needs
        assert damaged <= (
            {"frames", "texts"} if kind == "column" else {"small", "words", "run/loss"}
        )
        for name in ROWS:
            for index in chance.sample(range(len(held(name))), 20):
                is_readable(wire, name, victims, index)
        try:
            assert sum(array(wire.call("series", "run/loss", points=50)["count"])) == 5000
        except Refused as refusal:
            assert "run/loss" in damaged and refusal.code == "io"
        assert len(wire.call("list")) == len(ROWS) and len(wire.call("runs")) == 1
        for name in damaged:
            add(wire, name, ROWS[name][:3])
            assert same(read(wire, name, start=-3), ROWS[name][:3])
            wire.call("delete", name)


@HOW
@KIND
def test_check_names_the_rows_that_a_repair_drops(daemon, how, kind):
    victims = damage(daemon, how, kind, random.Random(f"{how} {kind}"))
    for path in row_files(daemon, f"*.{kind}")[:: 1 if how == "flip" else 99]:
        flip(path, path.stat().st_size - 1) if path.stat().st_size else path.unlink()
        victims.add(path.name)
    before = tree(daemon.data_dir)
    check = disk.run_to_exit(daemon, "--check")
    assert check.returncode == 1 and tree(daemon.data_dir) == before
    files, lost = losses(check.stderr)
    total = sum(map(len, lost.values()))
    assert files and files <= victims and f" {total} of " in check.stderr.splitlines()[-1]

    with daemon.start().connect() as wire:
        old_id = wire.call("info", "small")["id"]
        for name, positions in lost.items():
            edges = {p + step for p in positions for step in (-1, 1)} - positions
            edges |= {p + step for p in edges for step in (-1, 1)} & positions
            for position in edges & set(range(FIRSTS[name], len(ROWS[name]))):
                readable = is_readable(wire, name, victims, position - FIRSTS[name])
                assert readable == (position not in positions)
    daemon.stop()

    repair = disk.run_to_exit(daemon, "--repair")
    assert repair.returncode == 0 and losses(repair.stderr) == (files, lost)
    assert f" {total} rows at rest" in repair.stderr
    assert disk.run_to_exit(daemon, "--check").returncode == 0
    with daemon.start().connect() as wire:
        for name, rows in ROWS.items():
            kept = [p for p in range(FIRSTS[name], len(rows)) if p not in lost[name]]
            assert wire.call("info", name)["total"] == FIRSTS[name] + len(kept)
            assert not kept or same(read(wire, name), pick(rows, kept))
        assert wire.call("info", "small")["id"] != old_id
    for path, contents in before.items():
        if path.parent.name == "rows":
            assert (daemon.data_dir / "damaged-1/rows" / path.name).read_bytes() == contents


def test_rows_keep_their_priorities_through_a_repair(daemon):
    positions = np.arange(FIRST, 5000)
    with daemon.start().connect() as wire:
        wire.call("set_priorities", "frames", tensor(positions), tensor(positions * 1.0))
    daemon.stop()
    for path in row_files(daemon, "*.column"):
        flip(path, path.stat().st_size * 3 // 4)
    lost = losses(disk.run_to_exit(daemon, "--repair").stderr)[1]["frames"]
    kept = [position for position in positions if position not in lost]
    assert kept[0] < min(lost) < kept[-1]
    with daemon.start().connect() as wire:
        assert wire.call("priorities", "frames", tensor(positions[: len(kept)]), plain=True) == kept
        drawn = wire.call("sample", "frames", 1, prioritized=True)
        assert drawn["min_probability"] == pytest.approx(FIRST / sum(kept))


def test_check_of_a_sound_directory(daemon):
    (daemon.data_dir / "lock").unlink()
    before = tree(daemon.data_dir)
    check = disk.run_to_exit(daemon, "--check")
    rows = sum(len(held(name)) for name in ROWS)
    assert check.returncode == 0 and tree(daemon.data_dir) == before
    assert check.stderr.endswith(f"is sound: 5 buffers, 1 runs and {rows} rows at rest\n")
    assert "left as it is" in disk.run_to_exit(daemon, "--repair").stderr


def test_check_refuses_what_it_cannot_judge(daemon):
    for flag in ("--repair", "--no-persist"):
        refused = disk.run_to_exit(daemon, "--check", flag)
        assert refused.returncode == 2 and f"not {flag}" in refused.stderr
    refused = disk.run_to_exit(daemon.start(), "--check")
    assert refused.returncode == 1 and "is locked" in refused.stderr
    daemon.stop()
    shutil.rmtree(daemon.data_dir)
    refused = disk.run_to_exit(daemon, "--check")
    assert refused.returncode == 1 and "No such file" in refused.stderr
    assert not daemon.data_dir.exists()


def test_check_and_repair_of_format_1(start_daemon):
    daemon = start_daemon(persist=True)
    daemon.stop()
    shutil.rmtree(daemon.data_dir)
    shutil.copytree(Path(__file__).parent / "format-1", daemon.data_dir)
    before = tree(daemon.data_dir)
    assert disk.run_to_exit(daemon, "--check").returncode == 0
    assert tree(daemon.data_dir) == before
    [snapshot] = disk.files(daemon, "*.snapshot")
    flip(snapshot, snapshot.stat().st_size // 2)
    check = disk.run_to_exit(daemon, "--check")
    assert check.returncode == 1 and f"{snapshot} has lost" in check.stderr
    assert disk.run_to_exit(daemon, "--repair").returncode == 0
    sound, _ = msgpack.unpackb((Path(__file__).parent / "format-1.msgpack").read_bytes())
    kept, _ = everything.read_everything(daemon.start())
    later = [name for name in sound if name.startswith("journal/")]
    assert later and all(kept[name][1] == sound[name][1] for name in later)


@pytest.mark.parametrize("how", ["flip", "cut"])
def test_tidying_saves_the_neighbours_of_a_damaged_chunk(start_daemon, how):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    rows = {f"b{n}": noise(n, 100, 100) for n in range(8)} | {"junk": noise(9, 9000, 100)}
    with daemon.connect() as wire:
        for name, values in rows.items():
            add(wire, name, values)
    daemon.stop()
    with daemon.start().connect() as wire:
        wait_until_at_rest(daemon, *rows)
        pack = max(row_files(daemon), key=lambda path: path.stat().st_size)
        contents = pack.read_bytes()
        last = max(list(rows)[:8], key=lambda name: contents.find(rows[name][0].tobytes()))
        offset = contents.index(rows[last][0].tobytes())
        if how == "cut":
            pack.write_bytes(contents[:offset])
        else:
            flip(pack, offset)
        wire.call("delete", "junk")
        wait_until(lambda: set(row_files(daemon)) - {pack}, "the pack to be tidied")
        daemon.stop()
    assert len(row_files(daemon)) <= 2
    pack.unlink(missing_ok=True)
    with daemon.start().connect() as wire:
        for name in set(rows) - {"junk", last}:
            assert same(array(wire.call("values", name)), rows[name])
        with pytest.raises(Refused, match=r"^io: .*\.pack"):
            wire.call("values", last)


def test_a_file_that_changes_after_it_was_verified_is_verified_again(start_daemon):
    daemon = start_daemon(*SOON_IDLE, "--max-memory", "16M", persist=True)
    with daemon.connect() as wire:
        for _ in range(20):  # too many to come back into memory
            wire.call("extend", "x", tensor(np.zeros((256, 4096), np.uint8)))
        wait_until_at_rest(daemon, "x")
        assert not array(wire.call("values", "x", stop=200)).any()
        for path in row_files(daemon, "*.column"):
            flip(path, 64 << 10)
        with pytest.raises(Refused, match=r"^io: .*\.column is damaged"):
            wire.call("values", "x", stop=200)


def is_read_ahead(daemon):
    """Whether it has a column file mapped with the advice that it is read in order."""
    mappings = Path(f"/proc/{daemon.process.pid}/smaps").read_text()
    return any("sr" in flags.split() for flags in COLUMN_FLAGS.findall(mappings))


def test_a_long_read_is_left_to_read_ahead_and_verified_to_its_end(start_daemon):
    daemon = start_daemon(*SOON_IDLE, persist=True)
    count, start, stop = 17_000, 3, 4200  # a file takes a quarter, and over 16 MiB of one is read
    with daemon.connect() as wire:
        numbered.extend(wire, "x", 0, count, step=count)
        wait_until_at_rest(daemon, "x")
        wire.send("values", "x", start=start, stop=stop)  # mapped until the response is taken
        wait_until(lambda: is_read_ahead(daemon), "the advice")
        assert same(array(wire.result()), numbered.rows(start, stop))
        last = numbered.rows(stop - 1, stop).tobytes()
        for path in row_files(daemon, "*.column"):
            if (offset := path.read_bytes().find(last)) >= 0:
                flip(path, offset + len(last) - 1)
        with pytest.raises(Refused, match=r"^io: .*\.column is damaged"):
            wire.call("values", "x", start=start, stop=stop)
        shorter = wire.call("values", "x", start=start, stop=stop - 1)
        assert same(array(shorter), numbered.rows(start, stop - 1))


def test_confirmed_rows_stay_the_same_rows_through_a_repair(daemon):
    with daemon.start().connect() as wire:
        _, middle, _, last = (wire.call("claim", "frames", limit=n) for n in (3000, 500, 700, 100))
        for lent in middle, last:
            wire.call("confirm", "frames", lent["claim"])
    daemon.stop()
    for path in row_files(daemon, "*.column"):
        flip(path, path.stat().st_size // 2)
    lost = losses(disk.run_to_exit(daemon, "--repair").stderr)[1]["frames"]
    confirmed = {*array(middle["positions"]), *array(last["positions"])}
    kept = [p for p in range(FIRST, 5000) if p not in lost | confirmed]
    with daemon.start().connect() as wire:
        assert lost and same(array(wire.call("claim", "frames")["rows"]), ROWS["frames"][kept])
