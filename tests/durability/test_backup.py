"""A backup is one instant, copies only what is new, and never spoils the one before it."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest

from durability import disk, everything
from durability.disk import MIB, tree
from durability.writers import Churner, RequestWriter
from support.daemon import Daemon, wait_until
from support.places import BIN
from support.process import open_files
from support.proxy import Proxy
from support.resting import row_files
from support.wire import Refused, array, tensor

SMALL_SLACK = ("--compact-slack", "256K")
ROW = 16 << 10


def tensorctl(address, *words, env=None):
    return subprocess.run(
        [BIN / "tensorctl", "-a", address, "--json", *words],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=120,
    )


def back_up(address, target, env=None):
    done = tensorctl(address, "backup", target, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(address, target, env=None):
    done = tensorctl(address, "backup", target, env=env)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


@pytest.fixture
def spare(folder):
    """A daemon that has not started, whose data directory takes the backups."""
    daemon = Daemon(tempfile.mkdtemp(dir=folder), persist=True)
    yield daemon
    daemon.stop()


@pytest.fixture
def source(start_daemon):
    return start_daemon(*SMALL_SLACK, persist=True)


@contextmanager
def restored(target):
    """A daemon on a copy, which leaves the backup as it is."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        daemon = Daemon(folder, persist=True)
        shutil.copytree(target, daemon.data_dir)
        try:
            yield daemon.start()
        finally:
            daemon.kill()
        assert "torn" not in daemon.log


def held_in(target):
    """Ids are new in a daemon that starts from a backup."""
    with restored(target) as daemon:
        return rows_of(daemon)


def rows_of(daemon):
    with daemon.connect() as wire:
        return {each["name"]: hash(repr_of(wire, each["name"])) for each in wire.call("list")}


def repr_of(wire, name):
    return msgpack.packb(wire.call("values", name))


def add_noise(daemon, name, size, seed=0):
    """Returns once it is at rest: in column files from 4 MiB, and otherwise in a pack."""
    noise = np.random.default_rng(seed).integers(0, 256, (size // ROW, ROW), np.uint8)
    with daemon.connect() as wire:
        total = wire.call("extend", name, tensor(noise)) * ROW
        wait_until(lambda: wire.call("info", name)["disk"] >= total, "rows to go to rest")


def call(daemon, *request, **options):
    with daemon.connect() as wire:
        return wire.call(*request, **options)


@contextmanager
def during_reads(daemon, action, times=1):
    """A proxy that calls `action` before it passes on the first piece of so many backups."""
    state = SimpleNamespace(due=False, left=times)

    def respond(request, response):
        if request[0] == "open_backup":
            state.due, state.left = state.left > 0, state.left - 1
        elif request[0] == "read_backup" and state.due:
            state.due = False
            action()
        return msgpack.packb(response)

    with Proxy(daemon, respond=respond) as proxy:
        yield proxy
    Path(proxy.address).unlink()


def test_every_kind_of_state_comes_back_over_tcp(start_daemon, tcp_address, spare):
    token = {"TENSORD_TOKEN": "secret"}
    daemon = start_daemon(*SMALL_SLACK, "--listen", tcp_address, persist=True, env=token)
    everything.write_everything(daemon, "old")
    add_noise(daemon, "packed", MIB)
    disk.compact(daemon)
    everything.write_everything(daemon, "new")
    back_up(tcp_address, spare.data_dir, token)
    assert disk.run_to_exit(spare, "--check").returncode == 0
    spare.start()
    assert rows_of(spare) == rows_of(daemon)
    assert everything.read_everything(spare)[1] == everything.read_everything(daemon)[1]
    assert call(spare, "info", "packed")["id"] != call(daemon, "info", "packed")["id"]
    everything.check_hidden_state(spare, "new")
    assert spare.data_dir.stat().st_mode & 0o777 == 0o700


def test_the_least_max_message_is_enough(start_daemon, spare):
    daemon = start_daemon("--max-message", "1K", persist=True)
    with daemon.connect() as wire:
        for n in range(100):
            wire.call("append", "n", n)
    back_up(daemon.address, spare.data_dir)
    assert call(spare.start(), "values", "n", plain=True) == list(range(100))


def test_a_repeat_copies_what_is_new_and_drops_what_has_gone(source, spare):
    add_noise(source, "large", 16 * MIB)
    add_noise(source, "doomed", MIB)
    disk.compact(source)
    first = back_up(source.address, spare.data_dir)
    assert first["copied"] == first["bytes"] > 17 * MIB
    source.restart()
    assert back_up(source.address, spare.data_dir)["copied"] < 64 << 10

    add_noise(source, "large", MIB, seed=1)
    call(source, "delete", "doomed")
    disk.compact(source)
    assert MIB < back_up(source.address, spare.data_dir)["copied"] < 2 * MIB
    assert held_in(spare.data_dir) == rows_of(source)
    assert not row_files(spare, "*.pack")
    assert len(disk.files(spare, "*.snapshot")) == 1


def test_a_journal_that_has_grown_costs_its_growth(start_daemon, spare):
    daemon = start_daemon(persist=True)
    call(daemon, "append", "bytes", bytes(2 * MIB + 5))
    back_up(daemon.address, spare.data_dir)
    call(daemon, "append", "n", 1)
    assert back_up(daemon.address, spare.data_dir)["copied"] < 4096
    assert held_in(spare.data_dir) == rows_of(daemon)


class Spiller(RequestWriter):
    """Its rows go to column files, which grow and turn over."""

    def write(self):
        if self.count == 0:
            self.call("create", self.name, {"dtype": "int64"}, {"max_rows": 320})
        self.call("extend", self.name, tensor(self.rows(self.count, self.count + 8)))
        self.count += 8

    def rows(self, first, end):
        return np.arange(first * ROW // 8, end * ROW // 8).reshape(-1, ROW // 8)


def check_prefix(daemon, counter, spiller, least, most):
    """The counter writes its buffer, its sum and its metrics in turn."""
    with daemon.connect() as wire:
        rows = wire.call("values", "w/rows", plain=True)
        added = wire.call("info", "w/sum")["size"]
        logged = wire.call("values", "w/a", plain=True)["value"]
        assert rows == list(range(len(rows)))
        assert logged == list(range(len(logged))) == wire.call("values", "w/b", plain=True)["value"]
        assert wire.call("values", "w/sum", plain=True) == sum(range(added))
        assert least[counter] <= len(logged) <= added <= len(rows) <= len(logged) + 1
        assert len(rows) <= most[counter] + 1
        info = wire.call("info", spiller.name)
        assert least[spiller] <= info["total"] <= most[spiller] + 8
        expected = spiller.rows(info["total"] - info["size"], info["total"])
        assert np.array_equal(array(wire.call("values", spiller.name)), expected)


def test_backups_during_writes_spills_compactions_and_kills_hold_a_prefix(source, spare):
    counter, spiller = RequestWriter(source, "w"), Spiller(source, "large")
    writers, stop = [counter, spiller, Churner(source, "churn")], threading.Event()

    def keep_writing(writer):
        while not stop.wait(0.005):
            writer.write()
        writer.close()

    def kill():
        source.kill()
        source.start()

    with ThreadPoolExecutor(len(writers)) as pool:
        jobs = [pool.submit(keep_writing, writer) for writer in writers]
        try:
            wait_until(lambda: counter.count and row_files(source, "*.column"))
            for kills in 0, 0, 1, 0, 1, 0:
                least = {writer: writer.count for writer in writers}
                wait_until(lambda: disk.is_compacting(source), "a compaction")
                with during_reads(source, kill, kills) as proxy:
                    back_up(proxy.address, spare.data_dir)
                most = {writer: writer.count for writer in writers}
                with restored(spare.data_dir) as daemon:
                    check_prefix(daemon, counter, spiller, least, most)
        finally:
            stop.set()
        for job in jobs:
            job.result()


def test_what_happens_after_its_instant_is_not_in_it(source, spare):
    add_noise(source, "large", 5 * MIB)
    add_noise(source, "packed", MIB)
    before = rows_of(source)

    def change_everything():
        add_noise(source, "large", MIB, seed=1)
        for name in before:
            call(source, "delete", name)
        disk.compact(source)

    with during_reads(source, change_everything) as proxy:
        back_up(proxy.address, spare.data_dir)
    assert held_in(spare.data_dir) == before
    wait_until(lambda: not row_files(source), "the files to go")


def test_a_backup_in_the_middle_of_a_compaction(start_on_faulty_disk, spare):
    daemon = start_on_faulty_disk(*SMALL_SLACK)
    call(daemon, "append", "n", 0)
    back_up(daemon.address, spare.data_dir)
    disk.set_fault(daemon, "hold_snapshot")
    with daemon.connect() as wire:
        disk.make_garbage(wire, 140 << 10)
        second = daemon.data_dir / "00000002.journal"
        wait_until(
            lambda: wire.call("append", "n", 1) and second.exists() and disk.files(daemon, "*.tmp")
        )
        wait_until(lambda: wire.call("append", "n", 2) and second.stat().st_size > 512)
    back_up(daemon.address, spare.data_dir)
    assert len(disk.files(spare, "*.journal")) == 2
    assert held_in(spare.data_dir) == rows_of(daemon)


@pytest.fixture
def outdated(source, spare):
    """A backup that lacks a snapshot, a pack and the end of a column, and has a pack too many."""
    add_noise(source, "large", 4 * MIB + 16 * ROW)
    add_noise(source, "doomed", 8 * ROW)
    disk.compact(source)
    back_up(source.address, spare.data_dir)
    old = rows_of(source)
    call(source, "delete", "doomed")
    add_noise(source, "large", 8 * ROW, seed=1)
    add_noise(source, "packed", 8 * ROW, seed=2)
    disk.compact(source)
    faulty = SimpleNamespace(folder=spare.folder)
    disk.preload_faults(faulty)
    return SimpleNamespace(old=old, new=rows_of(source), faults=faulty.env)


def test_a_client_that_dies_in_any_call_leaves_the_old_backup_or_the_new(source, spare, outdated):
    original = spare.data_dir.rename(spare.folder / "original")
    found = []
    for number in itertools.count(1):
        shutil.copytree(original, spare.data_dir)
        disk.set_fault(spare, "crash_at", number)
        done = tensorctl(source.address, "backup", spare.data_dir, env=outdated.faults)
        if done.returncode == 0:
            break
        assert done.returncode == -signal.SIGKILL, done.stderr
        found.append([outdated.old, outdated.new].index(held_in(spare.data_dir)))
        if number % 6 == 0:
            back_up(source.address, spare.data_dir)
            assert held_in(spare.data_dir) == outdated.new
        shutil.rmtree(spare.data_dir)
    assert found == sorted(found)
    assert min(found.count(0), found.count(1)) > 5


def test_all_is_synced_when_it_returns(source, spare, outdated):
    def sizes():
        paths = [path for path in spare.data_dir.rglob("*") if path.is_file()]
        return {(path, path.stat().st_size) for path in paths}

    before = sizes()
    back_up(source.address, spare.data_dir, outdated.faults)
    changed = sizes() - before
    assert {path.suffix for path, _ in changed} == {".journal", ".snapshot", ".pack", ".column"}
    assert all(disk.synced_size(spare, path) == size for path, size in changed)
    assert {path.name for path in row_files(spare)} <= set(
        (spare.folder / "listed").read_text().split()
    )


def test_a_full_target_keeps_the_old_backup_and_gets_its_room_back(source, spare, outdated):
    disk.set_fault(spare, "quota", disk.disk_usage(spare) + 2 * ROW)
    said = refusal(source.address, spare.data_dir, outdated.faults)
    assert f"in {spare.data_dir}: No space left on device" in said
    assert not disk.files(spare, "incoming/*")
    assert held_in(spare.data_dir) == outdated.old
    back_up(source.address, spare.data_dir)
    assert held_in(spare.data_dir) == outdated.new


def test_one_that_was_cut_short_in_its_last_step_is_finished_by_a_check(source, spare):
    call(source, "append", "n", 1)
    back_up(source.address, spare.data_dir)
    journal, incoming = disk.last_journal(spare), spare.data_dir / "incoming"
    incoming.mkdir()
    journal.rename(incoming / journal.name)
    (incoming / "complete").write_text(f"{journal.name}\n")
    reader = disk.run_to_exit(spare, "--read-only")
    assert reader.returncode == 1
    assert "tensord --check" in reader.stderr
    assert disk.run_to_exit(spare, "--check").returncode == 0
    assert journal.exists()


def test_a_first_backup_that_is_interrupted_does_not_start_and_is_resumed(source, spare):
    add_noise(source, "large", 8 * MIB)
    disk.compact(source)
    sizes = []

    def fail_late(request, response):
        sizes.append(request[1][2] if request[0] == "read_backup" else 0)
        late = sum(sizes) > 7 * MIB
        return msgpack.packb([*response[:2], [1, "no"], None] if late else response)

    with Proxy(source, respond=fail_late) as proxy:
        assert tensorctl(proxy.address, "backup", spare.data_dir).returncode != 0
    started = disk.run_to_exit(spare)
    assert started.returncode == 1
    assert "the first backup into it did not finish" in started.stderr
    assert back_up(source.address, spare.data_dir)["copied"] < 6 * MIB
    assert held_in(spare.data_dir) == rows_of(source)


def test_a_backup_that_a_daemon_only_read_takes_the_next(source, spare):
    add_noise(source, "large", 5 * MIB)
    call(source, "append", "n", 0)
    back_up(source.address, spare.data_dir)
    assert rows_of(spare.start()) == rows_of(source)
    assert "is locked" in refusal(source.address, spare.data_dir)
    spare.stop()
    add_noise(source, "large", MIB, seed=1)
    disk.compact(source)
    assert back_up(source.address, spare.data_dir)["copied"] < 2 * MIB
    assert held_in(spare.data_dir) == rows_of(source)


def test_a_backup_that_was_written_to_is_never_replaced(source, spare):
    back_up(source.address, spare.data_dir)
    call(spare.start(), "append", "precious", 1)
    spare.kill()
    before = tree(spare.data_dir)
    assert "a daemon has written to" in refusal(source.address, spare.data_dir)
    assert tree(spare.data_dir) == before


@pytest.mark.parametrize("slack", ["256K", "1G"])
def test_files_that_went_on_differently_after_a_restore_are_replaced(source, spare, slack):
    add_noise(source, "large", 4 * MIB + 16 * ROW)
    disk.compact(source)
    older = source.folder / "older"
    back_up(source.address, older)
    source.command[-1] = slack  # so the rows differ in a column file, or in the journal alone
    for seed in 1, 2:
        source.stop()
        shutil.rmtree(source.data_dir)
        shutil.copytree(older, source.data_dir)
        source.start()
        if slack == "1G":
            call(source, "append", "large", tensor(np.full(ROW, seed, np.uint8)))
        else:
            add_noise(source, "large", 8 * ROW, seed)
        back_up(source.address, spare.data_dir)
        assert held_in(spare.data_dir) == rows_of(source)


def test_directories_that_hold_something_else_are_left_alone(source, start_daemon, folder):
    other = start_daemon(persist=True)
    back_up(other.address, folder / "theirs")
    other.stop()
    (folder / "papers").mkdir()
    (folder / "papers" / "thesis.tex").write_text("mine")
    for target, says in [
        (folder / "papers", 'holds other files, such as "thesis.tex"'),
        (folder / "papers" / "thesis.tex", "Not a directory"),
        (folder / "theirs", "a backup of other data"),
        (other.data_dir, "is a data directory"),
    ]:
        before = tree(target)
        assert says in refusal(source.address, target)
        assert tree(target) == before
    assert "is locked" in refusal(source.address, source.data_dir)
    assert "1 to" in refusal(source.address, "")
    (folder / "new disk" / "lost+found").mkdir(parents=True)
    back_up(source.address, folder / "new disk")
    back_up(source.address, folder / "made" / "with parents")


def test_a_daemon_with_no_files_says_so(daemon, folder):
    assert "--no-persist" in refusal(daemon.address, folder / "backup")
    assert not (folder / "backup").exists()


@pytest.mark.parametrize("kind", ["pack", "column"])
def test_a_file_that_the_daemon_has_lost_does_not_spoil_the_backup(source, spare, kind):
    add_noise(source, "rows", 5 * MIB if kind == "column" else MIB)
    disk.compact(source)
    before = rows_of(source)
    back_up(source.address, spare.data_dir)
    source.stop()
    lost = row_files(source, f"*.{kind}")[0]
    lost.unlink()
    source.start()
    assert lost.name in refusal(source.address, source.folder / "fresh")
    tensorctl(source.address, "backup", spare.data_dir)
    assert held_in(spare.data_dir) == before


@pytest.mark.parametrize("ending", ["stalls", "dies"])
def test_a_client_that_stalls_or_dies_keeps_no_file(source, ending):
    add_noise(source, "large", 5 * MIB)
    with source.connect() as wire:
        wire.call("open_backup", lease=0.2 if ending == "stalls" else 3600)
        call(source, "delete", "large")
        disk.compact(source)
        if ending == "dies":
            assert row_files(source)
            wire.send("read_backup", 0, 0, 40)
            wire.close()
        wait_until(lambda: not row_files(source), "the files to go")
        pid = source.process.pid
        wait_until(lambda: not any(".journal (deleted)" in each for each in open_files(pid)))
        if ending == "stalls":
            with pytest.raises(Refused, match=r"not_found: .*stalled"):
                wire.call("read_backup", 0, 0, 40)


def test_it_gives_way_to_writers_that_need_its_room(start_daemon, spare):
    daemon = start_daemon("--max-disk", "16M", persist=True)
    with daemon.connect() as writer, daemon.connect() as slow:
        disk.fill(writer, "old")
        back_up(daemon.address, spare.data_dir)  # a full disk alone is no obstacle
        assert held_in(spare.data_dir) == rows_of(daemon)
        slow.call("open_backup", lease=3600)
        writer.call("delete", "old")
        row = random.Random(1).randbytes(256 << 10)
        for _ in range(24):
            wait_until(lambda: disk.is_accepted(writer, "append", "new", row), "room")
        with pytest.raises(Refused, match=r"not_found: .*--max-disk"):
            slow.call("list_backup", 0)


def test_requests_outside_the_backup_are_refused(source):
    add_noise(source, "large", 5 * MIB)
    with source.connect() as wire:
        with pytest.raises(Refused, match=r"not_found: .*no backup open"):
            wire.call("read_backup", 0, 0, 1)
        with pytest.raises(Refused, match=r"invalid: .*lease"):
            wire.call("open_backup", lease=1e9)
        opened = wire.call("open_backup")
        listed = wire.call("list_backup", 0)
        assert len(listed) == opened["files"]
        assert wire.call("read_backup", 0, 0, 8) == b"tensord\n"
        size, last = listed[0][1], len(listed) - 1
        for outside in (-1, 0, 1), (last + 1, 0, 1), (0, size, 1), (0, -1, 1), (0, 1, -1):
            with pytest.raises(Refused, match="range"):
                wire.call("read_backup", *outside)
        largest = max(
            range(len(listed)), key=lambda index: listed[index][1] * (listed[index][2] > 0)
        )
        with pytest.raises(Refused, match="limit"):
            wire.call("hash_backup", largest, 0, opened["piece"] + 1)
        wire.call("hash_backup", last, 0, 8)
        with pytest.raises(Refused, match=r"range: .*in order"):
            wire.call("read_backup", 0, 0, 8)


def test_a_listed_name_cannot_lead_out_of_the_directory(source, spare):
    def rename(request, response):
        if request[0] == "list_backup":
            response[3][0][0] = "../00000001.journal"
        return msgpack.packb(response)

    with Proxy(source, respond=rename) as proxy:
        assert "makes no sense" in refusal(proxy.address, spare.data_dir)
    assert not list(spare.folder.iterdir())


@pytest.mark.parametrize("is_run", [False, True])
def test_what_has_passed_its_ttl_has_all_of_it_again_after_a_restore(source, spare, is_run):
    ttl = 0.5
    with source.connect() as wire:
        if is_run:
            wire.call("log", "run", {"loss": 1})
            wire.call("set_run_ttl", "run", ttl)
        else:
            wire.call("append", "rows", 1, create={"ttl": ttl})
        back_up(source.address, spare.data_dir)
        in_time = bool(wire.call("list"))
        wait_until(lambda: not wire.call("list"))
    started = time.time()
    with spare.start().connect() as wire:
        wait_until(lambda: not wire.call("list"))
    assert time.time() >= started + ttl or not in_time
