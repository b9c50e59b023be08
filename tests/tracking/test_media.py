"""Images, sounds, videos, histograms and tables in `log`."""

import io
import json
import wave

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

import tensord
from tensord import Audio, Histogram, Image, Table, Video
from tensord._web import buffers

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
MP4 = b"\0\0\0\x18ftypmp42"


def decoded(data):
    return np.asarray(PIL.Image.open(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (PIXELS, PIXELS),
        (PIXELS.transpose(2, 0, 1), PIXELS),
        (PIXELS.astype(float), PIXELS),
        (np.stack([PIXELS, PIXELS]), np.hstack([PIXELS, PIXELS])),
        (PIL.Image.fromarray(PIXELS), PIXELS),
        (PIL.Image.new("1", (2, 1), 1), [[[255] * 3] * 2]),
        ([[0, 1, np.nan]], [[0, 255, 0]]),
        ([[-2.0, 0, 2]], [[0, 127, 255]]),
        (np.eye(2, dtype=bool), [[255, 0], [0, 255]]),
    ],
)
def test_an_image_has_the_pixels_that_it_was_given(source, expected):
    assert_array_equal(decoded(Image(source).data), expected)


def test_an_image_from_a_file_or_a_figure(folder):
    from matplotlib.figure import Figure

    for name in "a.jpg", "a.bmp":
        PIL.Image.fromarray(PIXELS).save(folder / name)
    assert Image(folder / "a.jpg").data == (folder / "a.jpg").read_bytes()
    assert_array_equal(decoded(Image(str(folder / "a.bmp")).data), PIXELS)
    figure = Figure((2, 1), 20, facecolor="red")
    for source in figure, figure.add_subplot():
        pixels = decoded(Image(source).data)
        assert (pixels.shape, pixels[0, -1].tolist()) == ((20, 40, 3), [255, 0, 0])


@pytest.mark.parametrize("on_error", ["raise", "warn"])
def test_media_may_follow_an_empty_list(td, on_error):
    with td.run("r", on_error=on_error) as run:
        for step, count in enumerate([0, 0, 2, 0, 1]):
            run.log({"mistakes": [Image(PIXELS)] * count, "none": []}, step=step)
    assert run["mistakes"]["step"].tolist() == [2, 4]
    assert (run["none"]["value"].shape, run.dropped) == ((5, 0), 0)


@pytest.mark.parametrize("on_error", ["raise", "warn"])
def test_sizes_and_counts_change(td, on_error):
    with td.run("r", on_error=on_error, worker=2) as run:
        run.log({"a": {"i": Image(PIXELS, caption="one")}, "loss": 1})
        run.log({"a": {"i": [Image(np.eye(side), caption=side) for side in (2, 300)]}})
        run.log({"a/i": [], "loss": 1})
        for bins in 2, 5:
            run.log({"h": Histogram(range(10), num_bins=bins), "hs": [Histogram([1])] * bins})
    td.log("r", {"a/i": (Image(PIXELS),)}, worker=2)
    rows = list(run["a/i"])
    assert [list(row["value"]["caption"]) for row in rows] == [["one"], ["2", "300"], [""]]
    assert [(row["step"], row["worker"]) for row in rows] == [(0, 2), (1, 2), (2, 2)]
    assert decoded(rows[1]["value"]["data"][1]).shape == (300, 300)
    assert run["h"]["value"]["counts"].to_list() == [[5, 5], [2] * 5]
    assert [len(run[key]) for key in ("loss", "hs/0", "hs/4")] == [2, 2, 1]
    assert [run[key].attrs["display"] for key in ("a/i", "h")] == ["images", "histogram"]


def test_sounds_and_videos(td):
    frames = np.arange(3, dtype=np.uint8).reshape(3, 1, 1, 1).repeat(4, 2).repeat(4, 3) * 100
    sounds = [Audio([0, 1, -2], 8000), Audio(np.full((2, 9), 5, np.int16), 100, "two")]
    td.log("r", {"s": sounds, "v": [Video(io.BytesIO(MP4), format="mp4"), Video(frames, fps=10)]})
    mono, stereo = (wave.open(io.BytesIO(data)) for data in td["r/s"][0]["value"]["data"])  # noqa: SIM115
    assert np.frombuffer(mono.readframes(9), "<i2").tolist() == [0, 32767, -32767]
    assert (mono.getframerate(), stereo.getnchannels(), stereo.getnframes()) == (8000, 2, 9)
    videos = td["r/v"][0]["value"]
    assert (list(videos["type"]), videos["data"][0]) == (["video/mp4", "image/gif"], MP4)
    gif = PIL.Image.open(io.BytesIO(videos["data"][1]))
    assert (gif.n_frames, gif.info["duration"]) == (3, 100)


def test_tables(td):
    frame = pd.DataFrame({"k": ["a", "b"], "n": pd.array([2**60, None]), "x": [np.nan, np.inf]})
    built = Table(columns=["picture"])
    built.add_data(Image(PIXELS, caption="c"))
    built.add_column(7, [np.float32(0.5)])
    for table in Table(dataframe=frame.set_index("k")), Table(frame), built, Table(columns=[]):
        td.log("r", {"t": table})
    first, second, third, empty = (row["value"] for row in td["r/t"])
    for table in first, second:
        assert list(table["columns"]) == ["k", "n", "x"]
        assert list(map(json.loads, table["rows"])) == [["a", 2**60, None], ["b", None, "inf"]]
    assert json.loads(third["rows"][0]) == [{"file": 0, "type": "image/png", "caption": "c"}, 0.5]
    assert_array_equal(decoded(third["files"][0]), PIXELS)
    assert len(empty["rows"]) == 0


@pytest.mark.parametrize("scale", [0, 5e-324, 1e-300, 0.3, -3.4e38, 1e17, 1.7976931348623157e308])
def test_a_histogram_counts_values_however_they_lie(td, scale):
    for values in [scale] * 2, [scale, np.nextafter(scale, 0)], [scale, -scale]:
        td.log("r", {"h": Histogram([*values, np.nan])})
        held = td["r/h"][-1]["value"]
        assert held["counts"].sum() == 2 and (np.diff(held["edges"]) > 0).all()


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: Image(np.zeros((9, 9, 9))), "1 to 4 channels"),
        (lambda: Image([1, 2]), "expected an image"),
        (lambda: Audio([0.5]), "sample_rate"),
        (lambda: Histogram(np_histogram=([1], [1])), "one edge more"),
        (lambda: Table(["a"], [[1, 2]]), "a cell for each"),
        (lambda: [Image(PIXELS), 1], "a list of Image cannot hold"),
    ],
)
def test_mistakes_are_named(td, make, says):
    with pytest.raises(tensord.Error, match=says):
        td.run("r").log({"x": make()})


@pytest.fixture
def gallery(td, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with tensord.SummaryWriter("r", client=td) as writer:
        for size in 2, 3:
            writer.add_tensor("tensor", np.ones((size, size), "float32"))
            writer.add_pr_curve("pr", [0, 1], np.array([0.2, 0.7]), num_thresholds=size)
            writer.add_embedding(np.ones((size, 4)), tag="embedding")
            media = {
                "images": [Image(PIXELS, caption="c")] * size,
                "audio": Audio(np.zeros(size), 100),
                "video": Video(MP4),
                "table": Table(["a"], [[1]] * size),
                "histogram": Histogram([size]),
            }
            td.log("r", {"loss": 1, **media})
    return td.run("r")


def test_the_dashboard_shows_each_kind(td, gallery):
    queries = {key: {"name": f"r/{key}"} for key in gallery.info["metrics"]}
    kinds = {key: buffers.row(td, query)["figure"]["kind"] for key, query in queries.items()}
    assert (kinds["images"], kinds["tensor"], kinds["histogram"]) == ("gallery", "heatmap", "bars")
    assert all(len(buffers.rows(td, query)["rows"]) == 2 for query in queries.values())
    assert len(gallery.to_pandas()) == 2 * len(queries)


@pytest.mark.parametrize("suffix", ["parquet", "npz", "safetensors"])
def test_each_kind_comes_back_from_a_file(td, gallery, suffix):
    td.export("r/*", f"all.{suffix}")
    td.import_file(f"all.{suffix}", run="back")
    for key in gallery.info["metrics"]:
        assert td.values(f"back/{key}", plain=True) == td.values(f"r/{key}", plain=True)
        assert td[f"back/{key}"].attrs.get("display") == gallery[key].attrs.get("display")


def test_tensorboard_gets_every_kind_but_tables(td, gallery):
    with pytest.warns(RuntimeWarning, match="left out r/table,"):
        td.export("r/*", "logs/")
    keys = gallery.info["metrics"].keys() - {"table"}
    assert td.import_file("logs", run="back") == {f"back/{key}": 2 for key in keys}
    for key in keys:
        assert td.values(f"back/{key}", plain=True) == td.values(f"r/{key}", plain=True)
        assert td.info(f"back/{key}")["spec"] == td.info(f"r/{key}")["spec"]
        assert td[f"back/{key}"].attrs.get("display") == gallery[key].attrs.get("display")
