"""Data directories and daemons as sources."""

import os
import random
import select
import shutil
import signal
import struct
import subprocess
from contextlib import suppress

import msgpack
import numpy as np
import pytest

import tensord
from support.daemon import wait_until
from support.places import preloading
from support.proxy import Proxy
from support.sync import files_in, names_in, rows_of


@pytest.mark.parametrize("seed", range(2))
def test_the_copy_follows_its_source_through_anything(start_host, home, seed):
    chance, source = random.Random(seed), start_host("--compact-slack", "4K")
    td, run, keys, steps = source.td, "run", ["a", "b"], [0, 0, 0]
    td.call("log", run, dict.fromkeys(keys, 0), step=0)
    for turn in range(1, 150):
        worker, luck = chance.randrange(3), chance.random()
        if luck < 0.6:
            for _ in range(chance.randrange(6)):
                steps[worker] += 1
                when = chance.choice([None, steps[worker]])
                values = dict.fromkeys(keys, turn)
                td.call("log", run, values, step=steps[worker], worker=worker, time=when)
        elif luck < 0.75:
            steps[worker] = chance.randint(steps[worker] // 2, steps[worker])
            td.call("rewind", run, steps[worker] + 1, worker=chance.choice([None, worker]))
        elif luck < 0.79:
            td.rename_run(run, run := f"run{turn}")
        elif luck < 0.83:
            td.rename(f"{run}/{keys[0]}", f"{run}/k{turn}")
            keys[0] = f"k{turn}"
        elif luck < 0.85:
            source.kill()
            source.start()
        else:
            home.sync(chance.choice([source.data_dir, source.address]))
            assert names_in(home) == names_in(td)
            for name in names_in(td):
                assert rows_of(home, name) == rows_of(td, name)
    assert len(home.runs()) == 1


@pytest.mark.parametrize("change", ["resume", "rename"])
def test_a_metric_that_changes_during_a_pass_comes_in_that_pass(start_host, home, change):
    source = start_host()
    for step in range(10):
        source.td.call("log", "run", {"loss": step}, step=step)
    changes = [
        {
            "resume": lambda: source.td.run("run", resume_step=8).flush(),
            "rename": lambda: source.td.rename("run/loss", "run/error"),
        }[change]
    ]

    def change_once_listed(request, response):
        if request[0] == "list" and changes:
            changes.pop()()
        return msgpack.packb(response)

    with Proxy(source, respond=change_once_listed) as proxy:
        home.sync(proxy.address)
    (name,) = names_in(source.td)
    assert not changes and names_in(home) == [name]
    assert rows_of(home, name) == rows_of(source.td, name)


def test_buffers_come_with_their_rows_at_rest_and_nothing_is_written(start_host, home):
    source = start_host("--compact-slack", "4K")
    large = np.arange(1_500_000, dtype=np.float32).reshape(-1, 100)
    source.td.extend("large", large)
    source.td.call(
        "create", "steps", {"record": {"e": {"dtype": "int64"}}}, episode="e", attrs={"k": 1}
    )
    source.td.call("accumulate", "sum", 1.0)
    wait_until(lambda: source.td.info("large")["disk"], "rows to rest")
    source.stop()
    before = files_in(source.data_dir)
    assert home.sync(source.data_dir) == {str(source.data_dir): len(large)}
    assert np.array_equal(home.values("large"), large)
    assert names_in(home) == ["large", "steps"]
    assert files_in(source.data_dir) == before
    source.start().connect().call("append", "steps", {"e": 1})
    home.sync(source.data_dir)
    info = home.info("steps")
    assert (info["settings"], info["attrs"]["k"], info["size"]) == ({"episode": "e"}, 1, 1)


def test_a_cap_rises_with_its_source_unless_it_was_changed_here(start_host, home):
    source, names = start_host(), ["lifted", "raised", "lowered", "chosen"]
    for name in names:
        source.td.call("create", name, {}, max_rows=3)
        source.td.extend(name, [0, 1, 2])
    home.sync(source.data_dir)
    home.call("set_max_rows", "chosen", 4)
    for name, cap in zip(names, [None, 5, 2, 9], strict=True):
        source.td.call("set_max_rows", name, cap)
        source.td.extend(name, [3, 4])
    home.sync(source.data_dir)
    assert [home.info(name)["max_rows"] for name in names] == [None, 5, 3, 4]
    assert [home.values(name)[0] for name in names] == [0, 0, 2, 1]


def test_a_directory_is_known_when_it_is_moved_or_copied(start_host, home, folder):
    source = start_host()
    source.td.call("log", "fit", {"loss": 0}, step=0)
    shutil.copytree(source.data_dir, folder / "backup")
    source.td.call("log", "fit", {"loss": 1}, step=1)
    home.sync(source.data_dir)
    source.stop()
    assert home.sync(source.data_dir.rename(folder / "moved"), folder / "backup") == {}
    assert len(home["fit/loss"]) == 2


def test_what_is_meant_for_this_daemon_does_not_reach_the_reader(start_host, home, monkeypatch):
    source = start_host()
    source.td.append("points", 1)
    for name in ("GRANTS", "TLS_CERT", "TLS_KEY", "GROUP"):
        monkeypatch.setenv(f"TENSORD_{name}", "no-such-thing")
    assert home.sync(source.data_dir) == {str(source.data_dir): 1}


def test_a_name_that_is_given_up_may_be_taken_again(start_host, home):
    source = start_host()
    for name in "ab":
        source.td.append(name, ord(name))
    home.sync(source.data_dir)
    source.td.rename("b", "c")
    source.td.rename("a", "b")
    source.td.append("a", 0)
    home.sync(source.data_dir)
    assert [home.values(name).tolist() for name in "abc"] == [[0], [97], [98]]


def test_bad_sources_are_named_and_the_others_go_on(start_host, home, folder):
    source = start_host()
    source.td.call("log", "fit", {"loss": 0})
    source.stop()
    for name, offset, junk in [("damaged", 80, b"junk"), ("newer", 8, struct.pack("<I", 99))]:
        shutil.copytree(source.data_dir, folder / name)
        with next((folder / name).glob("*.journal")).open("r+b") as journal:
            journal.seek(offset)
            journal.write(junk + bytes(28))
    bad = [folder / name for name in ("damaged", "newer", "missing")]
    command = ["tensorctl", "-a", home.address, "sync", *bad, source.data_dir]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, f"{source.data_dir}: 1 row\n")
    for path, cause in zip(bad, ["is damaged", "format 99", "No such file"], strict=True):
        assert any(str(path) in line and cause in line for line in done.stderr.splitlines())
    with pytest.raises(tensord.Error, match="damaged"):
        home.sync(bad[0])


def test_rows_that_are_refused_come_once_there_is_a_place_for_them(start_host, home):
    source = start_host()
    source.td.append("points", [1, 2])
    home.append("points", "text")
    with pytest.raises(tensord.Error, match="refused 1 rows"):
        home.sync(source.data_dir)
    home.delete("points")
    home.sync(source.data_dir)
    assert home.values("points").tolist() == [[1, 2]]


def test_no_row_comes_back_to_its_own_daemon(start_host, folder):
    one, other = start_host(), start_host()
    (folder / "state/tensord").mkdir(parents=True)
    for number, host in enumerate([one, other]):
        (folder / f"state/tensord/host{number}").symlink_to(host.data_dir)
        host.td.call("log", f"run{number}", {"loss": number})
    for host in [one, other, one, other]:
        host.td.sync()
    assert one.td.sync(other.address) == {}
    for host in [one, other]:
        assert [len(host.td[name]) for name in names_in(host.td)] == [1, 1]
    with pytest.raises(tensord.Error, match="own data"):
        one.td.sync(one.data_dir)


def test_following_outlasts_a_daemon_that_loses_everything(start_host, daemon, home, follow):
    source = start_host()
    source.td.call("log", "fit", {"loss": 0}, step=0)
    following = follow(daemon.address, source.data_dir)
    for _ in range(2):
        wait_until(lambda: rows_of(home, "fit/loss") == [(0, 0, 0)], "the row")
        daemon.restart()
    following.terminate()
    assert following.wait() == 0


def test_a_kill_as_the_reader_starts_leaves_no_process(start_host, daemon):
    env = os.environ | preloading("dying_parent")
    command = ["tensorctl", "-a", daemon.address, "sync", "-f", start_host().data_dir]
    ended, inherited = os.pipe()
    syncing = subprocess.Popen(command, env=env, pass_fds=[inherited], start_new_session=True)
    os.close(inherited)
    try:
        assert syncing.wait(60) == -signal.SIGKILL
        assert select.select([ended], [], [], 20)[0], "the reader still holds its end of the pipe"
    finally:
        os.close(ended)
        with suppress(ProcessLookupError):
            os.killpg(syncing.pid, signal.SIGKILL)
