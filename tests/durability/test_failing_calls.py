"""Each allocation and system call fails once. The work is then done all the same, or it is refused
and can be done again. Under ASan nothing may leak either."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import msgpack
import numpy as np
import pytest

from durability import disk
from durability.failures import Failures
from durability.model.mix import Mix
from durability.model.pair import Pair, answer
from support.daemon import Daemon, wait_until
from support.grants import Guarded
from support.places import BIN, FULL_SIZE
from support.resting import SOON_IDLE, row_files
from support.wire import Refused, tensor

MEMORY = 16 << 20
SEEDS = range(*map(int, os.environ.get("TD_TEST_SEEDS", "1").split(":")))
ONLY_AT_FULL_SIZE = pytest.mark.skipif(not FULL_SIZE, reason="slow; set TD_TEST_FULL=1")
READS = {"values", "gather", "reduce", "histogram", "series", "tail", "list", "priorities"}


@pytest.fixture
def failures(folder):
    made = Failures(folder, callers=7 if FULL_SIZE else 2)
    yield made
    assert made.count > 0


class FailingPair(Pair):
    """Sends one call at a time, and again for as long as it is refused or a read has a failure."""

    def __init__(self, subject, model, failures):
        self.failures = failures
        super().__init__(subject, model)

    def attempt(self, wire, send):
        wait_until(lambda: disk.is_accepted(wire, "flush", sync=True), "a journal that works")
        self.failures.arm()
        send(wire)
        return answer(wire), self.failures.disarm()

    def is_done(self, wire, call):
        got, failed = self.attempt(wire, call.send)
        # A summary is left out if its rows cannot be read.
        if (is_failure(got) or (failed and call.method == "runs")) and call.difference(got):
            return False
        call.check(got)
        return not (failed and call.method in READS)

    def pipeline(self, wire, calls):
        for call in calls:
            wait_until(partial(self.is_done, wire, call), call)

    def tell(self, wire, method, /, *arguments, **options):
        def outcome():
            got, _ = self.attempt(wire, lambda wire: wire.send(method, *arguments, **options))
            return None if is_failure(got) else [got]

        [got] = wait_until(outcome, method)
        if isinstance(got, Refused):
            raise got
        return got


def is_failure(got):
    return isinstance(got, Refused) and got.code in ("limit", "io")


@ONLY_AT_FULL_SIZE
@pytest.mark.parametrize("seed", SEEDS)
def test_a_daemon_gives_the_same_answers(start_daemon, failures, seed):
    flags = "--max-memory", str(MEMORY), "--compact-slack", "256K", *SOON_IDLE
    subject = start_daemon(*flags, persist=True, env=failures.env)
    with closing(FailingPair(subject, start_daemon("--max-memory", "2G"), failures)) as pair:
        try:
            mix = Mix(pair, seed, 3 * MEMORY)
            ways = [mix.one_by_one, mix.pipelined, mix.again_and_again, mix.more_than_memory]
            ways += [mix.reshape, mix.read_a_pinned_view, mix.claim_and_confirm]
            for way in ways * 12:
                mix.grow(mix.data_size)
                way()
            mix.kill()
            mix.runs()
            for each in mix.everything():
                each.read_all()
        finally:
            print(subject.log[-4000:])


@pytest.fixture
def new_daemon(folder):
    """Makes daemons that have yet to start."""
    made = []

    def make():
        made.append(Daemon(tempfile.mkdtemp(dir=folder), persist=True))
        return made[-1]

    yield make
    for daemon in made:
        daemon.stop()


def lay_out(daemon, sample="format-2"):
    shutil.rmtree(daemon.data_dir, ignore_errors=True)
    shutil.copytree(Path(__file__).with_name(sample), daemon.data_dir)
    return daemon


def rows_of(sample="format-2"):
    entries, _ = msgpack.unpackb(Path(__file__).with_name(f"{sample}.msgpack").read_bytes())
    return {name: rows for name, (_, rows) in entries.items()}


def rows_in(daemon):
    with daemon.connect() as wire:
        names = [each["name"] for each in wire.call("list") if each["name"][0] != "_"]
        return {name: wire.call("values", name) for name in names}


def rows_after_a_start(daemon):
    try:
        return rows_in(daemon.start())
    finally:
        daemon.kill()


def test_rows_at_rest_are_read_and_removed_as_usual(new_daemon, folder):
    failures = Failures(folder, callers=8)
    subject, model = lay_out(new_daemon()), lay_out(new_daemon())
    subject.env = failures.env
    with closing(FailingPair(subject.start(), model.start(), failures)) as pair:
        names = [f"snapshot/{name}" for name in ("queue", "words", "old/loss", "old/note")]
        for name, wire in itertools.product(names, pair.wires[:2]):
            pair.do("values", name)
            pair.do("gather", name, [900, 3])
            pair.do("sample", name, 2, window=[0, 2], seed=1)
            pair.do("drain", name, limit=2)
            pair.settle(wire)
        pair.do("reduce", "snapshot/queue", "max")
        pair.do("series", "snapshot/old/loss", points=5)
        pair.do("runs", pattern="snapshot/old")
        pair.do("rewind", "snapshot/old", 500)
        pair.settle()
    subject.stop()
    assert rows_after_a_start(subject) == rows_in(model)
    assert failures.count > 10


def sweep(failures, prepare, attempt, check):
    """`attempt` gives a program's exit status and its output. It is repeated until it succeeds, and
    the whole until no call fails. `check` is told which call the success has got over."""

    def succeeds():
        nonlocal failed
        failures.arm()
        status, output = attempt()
        failed = failures.disarm()
        assert status == 0 or (status == 1 and output), output
        assert "Sanitizer" not in output and "runtime error" not in output, output
        return status == 0

    failed = "none yet"
    while failed:
        prepare()
        wait_until(succeeds, "a success", seconds=300)
        check(failed)


def run(env, *command):
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stderr


def start_and_stop(env, daemon):
    def has_answered_or_ended():
        with suppress(OSError, Refused), daemon.connect() as wire:
            return wire.call("hello")
        return process.poll() is not None

    with subprocess.Popen(daemon.command, env=os.environ | env, stderr=subprocess.PIPE) as process:
        try:
            wait_until(has_answered_or_ended)
            process.terminate()
            output = process.communicate(timeout=60)[1].decode()
        finally:
            process.kill()
    assert "--repair" not in output
    return process.returncode, output


@pytest.mark.parametrize("sample", ["format-1", "format-2"])
def test_a_start_loses_nothing(new_daemon, failures, sample):
    daemon = new_daemon()

    def prepare():
        with disk.last_journal(lay_out(daemon, sample)).open("ab") as journal:
            journal.write(b"a tail that was torn by a power cut")

    def check(_):
        assert rows_after_a_start(daemon) == rows_of(sample)

    sweep(failures, prepare, partial(start_and_stop, failures.env, daemon), check)


@ONLY_AT_FULL_SIZE
def test_a_start_that_writes_rows_out_loses_nothing(new_daemon, failures, pair, tls_address):
    original, daemon = new_daemon(), new_daemon()
    original.command += ["--compact-slack", "1G"]
    with original.start().connect() as wire:
        for number in range(14):
            wire.call("extend", "large", tensor(np.full((32, 4096), number)))
            wire.call("log", "run", {"a": number})
    expected = rows_in(original)
    original.kill()
    daemon.command += ["--max-memory", str(MEMORY), "--listen", tls_address, *pair.flags]

    def prepare():
        shutil.rmtree(daemon.data_dir, ignore_errors=True)
        shutil.copytree(original.data_dir, daemon.data_dir)

    def check(_):
        with daemon.start().connect() as wire:
            assert wire.call("values", "run/a") == expected["run/a"]
            sums = wire.call("reduce", "large", "sum", axis=1, plain=True)
        daemon.kill()
        assert sums == [4096 * (row // 32) for row in range(14 * 32)]

    sweep(failures, prepare, partial(start_and_stop, failures.env, daemon), check)


def test_grants_that_cannot_be_read_leave_the_old_ones_in_force(folder):
    failures = Failures(folder, callers=8)
    grants = "[job]\ntoken = t\nmax_memory = 1M\nwrite = {}/*\n".format
    with Guarded(folder, grants(0), env=failures.env) as daemon:
        wire, number, failed = daemon.enter("t"), 0, True
        while failed:
            wire.call("append", f"{number}/b", 1)
            failures.arm()
            taken = "in force:" in daemon.reload(grants(number + 1))
            failed = failures.disarm()
            assert taken or failed
            number += taken
    assert failures.count > 0


def test_a_repair_drops_only_what_is_damaged_or_cannot_be_read(new_daemon, failures):
    daemon = new_daemon()

    def prepare():
        for path in row_files(lay_out(daemon)):
            if len(data := bytearray(path.read_bytes())) > 4096:
                data[-100] ^= 1
                path.write_bytes(data)

    def check(failed):
        assert rows_after_a_start(daemon) == expected or failed == "pread"

    prepare()
    assert disk.run_to_exit(daemon, "--repair").returncode == 0
    expected = rows_after_a_start(daemon)
    assert expected != rows_of()
    sweep(failures, prepare, partial(run, failures.env, *daemon.command, "--repair"), check)


@pytest.mark.parametrize("side", ["client", "daemon"])
def test_a_backup_is_whole(new_daemon, failures, side):
    source, target = lay_out(new_daemon()), new_daemon()
    env, source.env = (failures.env, {}) if side == "client" else ({}, failures.env)
    command = BIN / "tensorctl", "-a", source.start().address, "backup", target.data_dir

    def check(_):
        assert rows_after_a_start(target) == rows_of()

    prepare = partial(shutil.rmtree, target.data_dir, ignore_errors=True)
    sweep(failures, prepare, partial(run, env, *command), check)


@pytest.mark.parametrize("side", ["client", "daemon"])
def test_sync_copies_each_row_once(new_daemon, failures, side):
    source, target = lay_out(new_daemon()).start(), new_daemon()
    env, target.env = (failures.env, {}) if side == "client" else ({}, failures.env)
    command = BIN / "tensorctl", "-a", target.address, "sync", source.address

    def prepare():
        target.stop()
        shutil.rmtree(target.data_dir, ignore_errors=True)
        target.start()

    def check(_):
        assert rows_in(target) == expected

    prepare()
    assert run({}, *command)[0] == 0
    expected = rows_in(target)
    assert len(expected) > 20
    sweep(failures, prepare, partial(run, env, *command), check)
