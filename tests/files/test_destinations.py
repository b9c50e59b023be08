"""What an export does to what is already there."""

import os

import numpy as np
import pytest

import tensord
from tensord._files.output import filling


@pytest.fixture
def out(td, folder):
    td.log("r", {"loss": 1})
    (folder / "out").mkdir()
    return folder / "out"


def content(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def test_a_file_is_replaced_in_one_step_through_a_link_and_keeps_its_mode(td, out):
    (old := out / "old.bin").write_text("old")
    old.chmod(0o640)
    (link := out / "link.npy").symlink_to(old)
    with old.open() as reader:
        td.export("r", link)
        assert reader.read() == "old"
    assert np.load(old)["value"].tolist() == [1]
    assert link.is_symlink() and old.stat().st_mode & 0o777 == 0o640
    assert set(out.iterdir()) == {old, link}


def test_an_empty_directory_is_filled_where_it_stands(td, out, monkeypatch):
    monkeypatch.chdir(out)
    td.export("r", ".")
    assert os.listdir() == ["events.out.tfevents.0.tensord"]


def test_a_directory_may_have_any_name(td, out):
    td.export("r", f"{out}/tfevents/")
    assert os.listdir(out / "tfevents") == ["events.out.tfevents.0.tensord"]


def test_what_is_there_is_neither_lost_nor_doubled(td, out):
    td.export("r", f"{out}/logs/")
    (out / "notes").write_text("mine")
    (out / "empty").mkdir()
    before = content(out)
    for path, options, says in [
        ("logs/", {}, "not empty"),
        ("", {}, "not empty"),
        ("logs/more.tfevents", {}, "add its rows to those of events.out.tfevents.0.tensord"),
        ("notes/", {}, "a file, not a directory"),
        ("empty", {"format": "npy"}, "npy is one file"),
        ("new/", {"format": "csv"}, "csv is one file"),
        ("missing/r.npy", {}, "no directory .*missing; make it first"),
    ]:
        with pytest.raises(tensord.Error, match=says):
            td.export("r", f"{out}/{path}", **options)
        assert content(out) == before, path
    td.export("r", out / "logs/events.out.tfevents.0.tensord")
    assert td.import_file(out / "logs", run="back") == {"back/loss": 1}


@pytest.mark.parametrize("name", [".", "new"])
def test_a_directory_filled_by_another_meanwhile_is_left_alone(out, name):
    with pytest.raises(tensord.ExistsError, match="not empty"), filling(out / name) as draft:
        (draft / "log").write_text("ours")
        (out / name).mkdir(exist_ok=True)
        (out / name / "log").write_text("theirs")
    assert [data for data in content(out).values() if data] == [b"theirs"]


def test_a_killed_exports_draft_is_not_imported(td, out):
    td.export("r", out)
    td.export("r", f"{out}/.tensord-left/")
    assert td.import_file(out, run="back") == {"back/loss": 1}


def test_each_direction_lists_its_own_formats(td, out):
    (out / "r.xyz").touch()
    with pytest.raises(tensord.InvalidError, match=r"'xyz' is not .* parquet, tensorboard$"):
        td.export("r", out / "r.xyz")
    with pytest.raises(tensord.InvalidError, match=r"'xyz' is not .* logs, trainer_state$"):
        td.import_file(out / "r.xyz")
    with pytest.raises(tensord.InvalidError, match="no suffix"):
        td.export("r", out / "r")
    with pytest.raises(tensord.InvalidError, match="only imported"):
        td.export("r", out / "r.json")
