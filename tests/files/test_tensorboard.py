"""Event files as other writers make them, and exports as TensorBoard reads them."""

import os
import random

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_ndarray, make_tensor_proto

import tensord
from tensord._files import projector, records

HISTOGRAM = {"histo": {"min": 0, "max": 2, "bucket_limit": [1, 2], "bucket": [3, 4]}}


def summary(tag, step=0, **fields):
    return Event(step=step, summary={"value": [{"tag": tag, **fields}]})


def scalar(tag, step=0, value=1):
    return summary(tag, step, simple_value=value)


def of_plugin(name, array):
    return {"tensor": make_tensor_proto(array), "metadata": {"plugin_data": {"plugin_name": name}}}


def write(folder, events, number=0):
    folder.mkdir(parents=True, exist_ok=True)
    with (path := folder / f"events.out.tfevents.{number:03}").open("wb") as file:
        for event in [Event(file_version="brain.Event:2"), *events]:
            RecordWriter(file).write(event.SerializeToString())
    return path


def test_a_file_that_is_cut_anywhere_gives_its_whole_records(folder):
    path = write(folder, [scalar("x", step) for step in (1, 2)])
    whole = path.read_bytes()
    steps, ends = zip(*((e.step, end) for e, end in records.read(path, len(whole))), strict=True)
    assert (steps, ends[-1]) == ((0, 1, 2), len(whole))
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        assert [end for _, end in records.read(path, size)] == [e for e in ends if e <= size]


def test_every_tag_gets_a_key_of_its_own(td, folder):
    tags = ["", "a\nb", "a b", "/x/", "*", "é" * 900, "sub/loss", "w"]
    text = summary("w/text_summary", **of_plugin("text", ["hi"]))
    write(folder / "r", [*map(scalar, tags), summary("w", **HISTOGRAM), text])
    write(folder / "r" / "sub", [scalar("loss")])
    made = td.import_file(folder / "r")
    assert list(made.values()) == [1] * 11
    assert {"r/_", "r/a b", "r/a b/scalar", "r/w/histogram", "r/w/text"} < made.keys()
    assert list(td.runs("r/sub")[0]["metrics"]) == ["loss/scalar"]


def test_histograms_keep_their_digits_and_their_key(td, folder, plain):
    weighted = {"min": 0.1, "max": 1e300, "bucket_limit": [0, 0.3, 1e308], "bucket": [0, 0.5, 2]}
    write(folder / "r", [summary("h", histo=weighted), summary("h", **HISTOGRAM)])
    assert td.import_file(folder / "r") == {"r/h": 2}
    expected = {"counts": [[0.5, 2], [3, 4]], "edges": [[0.1, 0.3, 1e300], [0, 1, 2]]}
    assert plain(td.values("r/h")["value"]) == expected


@pytest.mark.filterwarnings("ignore:.*purge_step")
def test_a_log_is_followed_through_a_purge(td, folder, plain):
    for start in 0, 1:
        opening = Event(step=start, session_log={"status": "START"})
        write(folder / "r", [opening, *(scalar("x", start + n, start) for n in (0, 1))], start)
        td.sync(folder / "r")
    rows = td.values("r/x", fields=["step", "value"])
    assert plain(rows) == {"step": [0, 1, 2], "value": [0, 1, 1]}


def test_what_has_no_form_is_named(td, folder):
    odd = [summary("m", **of_plugin("mesh", [1.0])), summary("h", **of_plugin("histograms", [1.0]))]
    write(folder / "r", [Event(graph_def=b""), *odd])
    with pytest.warns(RuntimeWarning) as said:
        assert td.import_file(folder / "r") == {}
    assert all(word in str([w.message for w in said]) for word in ("graphs", "mesh", "malformed"))
    assert [run["name"] for run in td.runs()] == ["r"]


@pytest.mark.filterwarnings("ignore:.*purge_step")
@pytest.mark.parametrize("seed", range(5))
def test_abandoned_steps_stay_away(td, folder, seed):
    draw, kept = random.Random(seed), []
    td.log("r", {"mine": 1}, step=99)
    for number in range(4):
        events = []
        for _ in range(30):
            if draw.random() < 0.1:
                events.append(Event(step=draw.randrange(5, 20), session_log={"status": "START"}))
                kept = [row for row in kept if row[0] < events[-1].step]
            else:
                kept.append(row := (draw.randrange(20), draw.randrange(1000)))
                events.append(scalar("x", *row))
        write(folder / "r", events, number)
    td.import_file(folder / "r")
    rows = td.values("r/x")
    assert list(zip(rows["step"], rows["value"], strict=True)) == kept
    assert len(td["r/mine"]) == 1


def test_linked_directories_are_read_once(td, folder):
    write(folder / "elsewhere", [scalar("x")])
    write(folder / "logs" / "run", [scalar("x")])
    links = {"far": "../elsewhere", "latest": "run", "run/up": "../..", "gone": "nothing"}
    for name, target in links.items():
        os.symlink(target, folder / "logs" / name)
    with pytest.warns(RuntimeWarning, match="is a link") as said:
        assert td.import_file(folder / "logs") == {"logs/run/x": 1, "logs/far/x": 1}
    assert len(said) == 3


def test_an_embedding_is_read_only_from_its_own_directory(td, folder):
    write(folder / "r", [scalar("x")])
    (folder / "other.tsv").write_text("1\t2\n")
    config = 'embeddings { tensor_name: "e" tensor_path: "../other.tsv" }'
    (folder / "r" / "projector_config.pbtxt").write_text(config)
    with pytest.warns(RuntimeWarning, match="not in the run's directory"):
        assert td.import_file(folder / "r") == {"r/x": 1}


@pytest.mark.parametrize("target", ["logs/", "logs/one.tfevents"])
def test_tensorboard_shows_every_workers_points(td, folder, plain, target):
    for step in range(10):
        for worker in range(11):
            td.log("r", {"loss": 100 * worker + step, "note": "n"}, step=step, worker=worker)
    (folder / "logs").mkdir()
    td.export("r", f"{folder}/{target}")
    board = EventMultiplexer().AddRunsFromDirectory(str(folder / "logs")).Reload()
    curves = [
        [(point.step, make_ndarray(point.tensor_proto)) for point in board.Tensors(run, tag)]
        for run, tags in board.PluginRunToTagToContent("scalars").items()
        for tag in tags
    ]
    assert sorted(curves) == [[(s, 100 * w + s) for s in range(10)] for w in range(11)]
    for name in td.import_file(folder / "logs", run="back"):
        assert plain(td.values(name)) == plain(td.values(name.replace("back", "r")))
    assert len(td.list("back/*")) == 2


def log_each_kind(writer, tensor):
    for step in 1, 2:
        writer.add_audio("sound", np.linspace(-1, 1, 8), step, 8000)
        writer.add_pr_curve_raw("pr", *np.arange(18.0).reshape(6, 3), step)
        writer.add_text("words", "hello", step)
        for dtype in "float16", "float32", "uint8", "int64", "bool", "complex64":
            writer.add_tensor(
                dtype, tensor(np.arange(3 * step).reshape(step, 3).astype(dtype)), step
            )
        writer.add_tensor("one", tensor(np.array(2.0)), step)
        labels, images = (
            [["a", 1], ["b", 2], ["c", 3]],
            np.arange(3 * 3 * 4).reshape(3, 3, 2, 2) % 2,
        )
        points = np.eye(3) / 3, labels, tensor(images.astype("float32"))
        writer.add_embedding(*points, step, "a/b:c", ["name", "number"])
    writer.close()


def assert_same_metrics(td, plain, made, members):
    assert len(made) == len(td.list("own/*")) == 11
    for name in made:
        own = name.replace("back", "own", 1)
        assert td.info(name)["spec"] == td.info(own)["spec"]
        assert td[name].attrs.get("display") == td[own].attrs.get("display")
        assert plain(td.values(name, fields=members)) == plain(td.values(own, fields=members))


@pytest.mark.heavy
def test_each_kind_of_pytorch_is_stored_as_our_writer_does(td, folder, monkeypatch, plain):
    import torch
    from torch.utils.tensorboard import SummaryWriter

    monkeypatch.chdir(folder)
    log_each_kind(SummaryWriter("theirs"), torch.tensor)
    log_each_kind(tensord.SummaryWriter("own", client=td), torch.tensor)
    assert_same_metrics(td, plain, td.import_file("theirs", run="back"), ["step", "value"])


def test_each_kind_goes_to_tensorboard_and_back(td, folder, monkeypatch, plain):
    monkeypatch.chdir(folder)
    log_each_kind(tensord.SummaryWriter("own", client=td), np.asarray)
    td.export("own", "logs/")
    made = td.import_file("logs", run="back")
    assert_same_metrics(td, plain, made, ["step", "time", "worker", "value"])
    board = EventMultiplexer().AddRunsFromDirectory("logs").Reload()
    for plugin, tag in {"audio": "sound", "pr_curves": "pr", "text": "words"}.items():
        assert list(board.PluginRunToTagToContent(plugin)["."]) == [tag]
    info = projector.listed(folder / "logs", {})[1]
    tag, step, _, (value, _) = projector.read(folder / "logs", info, {})
    assert (tag, step, plain(value)) == ("a/b:c", 2, plain(td["own/a/b:c"][1]["value"]))
