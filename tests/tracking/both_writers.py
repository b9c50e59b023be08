"""Runs one script with PyTorch's writer, then with its import changed, and compares the two."""

import contextlib
import inspect
import io
import os
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import PIL.Image
from numpy.testing import assert_allclose, assert_array_equal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray
from torch.utils.tensorboard import SummaryWriter as Theirs

import tensord

IMPORT = "from torch.utils.tensorboard import SummaryWriter"
SOURCE = Path(__file__).with_name("train_with_tensorboard.py").read_text()


def run(source, folder):
    os.mkdir(folder)
    with contextlib.chdir(folder), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exec(source, scope := {})
        assert os.path.exists("runs/all/model.pt")
    told = [str(each.message) for each in caught if each.category is RuntimeWarning]
    return scope["writer"], told


def pixels(data):
    return np.asarray(PIL.Image.open(io.BytesIO(data)).convert("RGB"))


matplotlib.use("agg")
theirs, _ = run(SOURCE, "theirs")
ours, told = run(SOURCE.replace(IMPORT, "from tensord import SummaryWriter"), "ours")
assert told == [
    f"{what} are not kept" for what in ("graphs", "layouts of custom scalars", "meshes")
]
assert ours.default_bins == theirs.default_bins

for name in dir(theirs):
    if not name.startswith("_"):
        assert hasattr(ours, name), name
    if name.startswith("add_") and name != "add_onnx_graph":  # which needs ONNX
        assert f"writer.{name}(" in SOURCE, name
for name, method in inspect.getmembers(Theirs, inspect.isfunction):
    if name == "__init__" or not name.startswith("_"):
        wanted = inspect.signature(method).parameters.values()
        found = inspect.signature(getattr(tensord.SummaryWriter, name)).parameters.values()
        for a, b in zip(wanted, list(found)[: len(wanted)], strict=True):
            assert a.name == b.name and a.default in (a.empty, b.default), (name, a, b)

td = tensord.connect()
kept = td.run("runs/all")
keep_all = {"images": 0, "histograms": 0}
events = EventAccumulator("theirs/runs/all", keep_all, purge_orphaned_data=False).Reload()


def pairs(their_events, key):
    for event, row in zip(their_events, kept[key], strict=True):
        assert event.step == row["step"], key
        yield event, row["value"]


scalars = [tag for tag in events.Tags()["scalars"] if 0 < len(tag) < 50 and "\n" not in tag]
assert len(scalars) == 10, scalars
for tag in scalars:
    for event, value in pairs(events.Scalars(tag), tag):
        assert_allclose(value, event.value, 1e-6)
assert kept["loss"]["time"].tolist() == [100, 101]
assert [len(kept[key]) for key in ("_", "two lines", "scores/low", "loss/exact")] == [2] * 4
assert sum(key.startswith("longlong") for key in kept.info["metrics"]) == 1

for event, value in pairs(events.Tensors("loss/text_summary"), "loss/text"):
    assert value.encode() == event.tensor_proto.string_val[0]
for tag in "loss", "narrow", "auto", "edges", "raw":
    for event, value in pairs(events.Histograms(tag), "loss/histogram" if tag == "loss" else tag):
        assert value["counts"].sum() == event.histogram_value.num
assert kept["mask"][0]["value"]["counts"].sum() == 4
assert kept["raw"][0]["value"]["edges"].tolist() == [0, 1, 2, 3]
for event, value in pairs(events.Tensors("tensor"), "tensor"):
    assert_array_equal(value.to_list(), make_ndarray(event.tensor_proto))
for tag in "image", "gray", "images", "figure":
    for event, value in pairs(events.Images(tag), tag):
        assert_array_equal(pixels(value), pixels(event.encoded_image_string), tag)
for event, value in pairs(events.Images("boxes"), "boxes"):
    assert pixels(value).shape == pixels(event.encoded_image_string).shape
    assert pixels(value)[40, 56:64, 0].max() > 200
for event, value in pairs(events.Audio("audio"), "audio"):
    assert value["data"][0] == event.encoded_audio_string
for tag in "pr", "pr_raw":
    for event, value in pairs(events.Tensors(tag), tag):
        assert_allclose(list(value.values()), make_ndarray(event.tensor_proto), 1e-6)

video = PIL.Image.open(io.BytesIO(kept["video"][0]["value"]["data"][0]))
assert (video.n_frames, video.size, video.info["duration"]) == (4, (16, 16), 500)
points, named = kept["default"][1]["value"], kept["named"][1]["value"]
assert_allclose(
    points["vectors"].to_list(), np.loadtxt("theirs/runs/all/00001/default/tensors.tsv")
)
assert (points["metadata"].to_list()[:2], len(points["images"])) == ([["0"], ["1"]], 12)
assert [list(named["header"]), *named["metadata"].to_list()] == [
    ["word", "n"],
    ["a", "1"],
    ["b", "2"],
]
trials = [(each["attrs"], each["metrics"]["best"]["last"]) for each in td.runs()]
assert trials == [({"batch": 12, "lr": 0.1}, 0.2), ({"lr": 0.2}, 0.4)], trials
