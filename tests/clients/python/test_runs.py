import io
import pickle
import signal
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensord


def test_log(td):
    with td.run("resnet", worker=3, attrs={"lr": 3e-4}) as run:
        assert run.attrs == {"lr": 3e-4, "status": "running"}
        run.log({"loss": 0.5, "eval": {"acc": np.float32(0.25), "skipped": None}}, step=np.int64(7))
        run.log(types.MappingProxyType({"loss": True}), time=12.5)
        run.log({"loss": np.array(2), "note": "hi", "v": (1, 2)}, 20)
        run.log({})
    assert run.attrs["status"] == "finished"
    assert set(run.info["metrics"]) == {"loss", "eval/acc", "note", "v"}
    loss = td["resnet/loss"].values
    assert (loss["step"].tolist(), loss["value"].tolist()) == ([7, 8, 20], [0.5, 1, 2])
    assert (loss["worker"].tolist(), loss["time"][1]) == ([3] * 3, 12.5)
    assert loss["time"][0] == pytest.approx(run.info["created"], abs=60)
    assert (run["note"][0]["value"], run["v"]["value"].tolist()) == ("hi", [[1, 2]])


def test_a_dict_that_looks_like_a_tensor_nests(td):
    nested = {"a": {"dtype": 1, "shape": 2, "data": 3}, "b": {"record": {"c": "text"}}}
    td.run("fast").log(nested)
    td.log("acknowledged", nested)
    for run in td.runs():
        assert set(run["metrics"]) == {"a/dtype", "a/shape", "a/data", "b/record/c"}


def test_many_sets_of_keys(td):
    run = td.run("r")
    for step in range(3):
        for i in range(300):
            run.log({f"k{i}": 1000 * step + i}, step)
        run.log({f"wide{i}": 1000.0 * step + i for i in range(300)}, step)
    run.log({f"{'long' * 200}{i}": i for i in range(100)})
    for i in range(300):
        assert run[f"k{i}"]["value"].tolist() == [i, 1000 + i, 2000 + i]
        assert run[f"wide{i}"]["value"].tolist() == [i, 1000 + i, 2000 + i]
    assert len(run.info["metrics"]) == 700


def test_bad_logs_raise(td):
    run = td.run("r")
    looped = {}
    looped["a"] = looped
    for values, options, error in [
        ([1], {}, tensord.InvalidError),
        ({"\ud800": 1}, {}, tensord.InvalidError),
        ({"a": {"": 1}}, {}, tensord.InvalidError),
        ({"": 1}, {}, tensord.InvalidError),
        ({"a\n": 1}, {}, tensord.InvalidError),
        ({"a/b": 1, "a": {"b": 2}}, {}, tensord.InvalidError),
        ({"a": 1}, {"step": 1.5}, tensord.InvalidError),
        ({"a": 1}, {"step": 2**63}, tensord.InvalidError),
        ({"a": 1}, {"time": "now"}, tensord.InvalidError),
        ({"a": 10**400}, {}, tensord.DTypeError),
        ({"a": object()}, {}, tensord.DTypeError),
        (looped, {}, tensord.LimitError),
    ]:
        with pytest.raises(error):
            run.log(values, **options)
            run.flush()
    assert run.info["metrics"] == {}
    for options in ({"mode": "w"}, {"on_error": "ignore"}, {"worker": 2**40}, {"worker": "a"}):
        with pytest.raises(tensord.InvalidError):
            td.run("r", **options).log({"a": 1})
            td.flush()


def test_status_after_a_failure(td):
    with pytest.raises(ZeroDivisionError), td.run("raised") as run:
        run.log({"a": 1 / 0})
    td.buffer("refused/a")
    with pytest.raises(tensord.ExistsError), td.run("refused") as run:
        run.log({"a": 1})
    assert [run["attrs"]["status"] for run in td.runs()] == ["failed", "failed"]


def test_modes(td):
    td.run("r*", attrs={"a": 1}).log({"x": 1})
    td.run("r*").log({"x": 2})
    assert len(td["r*/x"]) == 2
    with ThreadPoolExecutor(6) as pool:
        names = set(pool.map(lambda _: td.run("r*", mode="new").name, range(6)))
    assert names == {f"r*-{n}" for n in range(2, 8)}
    replaced = td.run("r*", mode="replace")
    assert (replaced.attrs, td.list()) == ({}, [])


def test_resuming_one_worker_leaves_the_others(td):
    for worker in range(2):
        for step in range(4):
            td.log("r", {"x": 0}, step=step, worker=worker)
    td.run("r", worker=1, resume_step=1)
    assert td["r/x"]["worker"].tolist() == [0, 0, 0, 0, 1]
    td.run("r", resume_step=2)
    assert td["r/x"]["step"].tolist() == [0, 1, 0]


def test_pandas(td):
    import pandas

    run = td.run("r")
    assert list(run.to_pandas()) == ["key", "step", "time", "worker", "value"]
    run.log({"a": 1, "b": 2}, 5)
    assert run.to_pandas()["value"].dtype == np.float64
    run.log({"c": "text", "d": [1, 2]}, 6)
    frame = run.to_pandas().set_index("key")
    assert frame["step"].to_dict() == {"a": 5, "b": 5, "c": 6, "d": 6}
    assert (frame["value"]["c"], frame["value"]["d"].tolist()) == ("text", [1, 2])

    td.extend("frame", pandas.DataFrame({"x": [1.0, 2], "y": [3.0, 4]}))
    td.extend("series", pandas.Series(["a", "b"]))
    assert td.values("frame", plain=True) == [[1, 3], [2, 4]]
    assert td.values("series", plain=True) == ["a", "b"]


def test_warn_drops_what_is_refused(td):
    td.buffer("r/taken")
    with pytest.warns(RuntimeWarning) as caught, td.run("r", on_error="warn") as run:
        run.log({"bad": object()})
        for _ in range(5):
            run.log({"taken": 1})
        run.log({"good": 1})
        assert len(td["r/good"]) == 1
        td.flush()
    assert (run.dropped, len(caught), run.attrs["status"]) == (6, 2, "finished")
    assert caught[0].filename == __file__
    pickled = pickle.loads(pickle.dumps(run))
    with warnings.catch_warnings(action="error"):
        pickled.log({"bad": object()})
    assert pickled.dropped == 1


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_warn_outlives_the_daemon(daemon, fate, monkeypatch):
    monkeypatch.setattr(tensord._dropping, "_WAIT_SECONDS", 0.2)
    td = tensord.connect(daemon.address)
    with pytest.warns(RuntimeWarning, match="dropped"):
        with td.run("r", on_error="warn") as run:
            run.log({"v": np.zeros(5000)})
            daemon.process.send_signal(fate)
            for _ in range(2000):
                run.log({"v": np.zeros(5000)})
        td.close()
    daemon.kill()
    assert run.dropped > 1000


def test_summary_writer(td, folder, monkeypatch):
    monkeypatch.chdir(folder)
    with tensord.SummaryWriter("logs/a", client=td) as writer:
        writer.add_scalar("loss", np.array([0.5]), 3, walltime=9)
        writer.add_scalars("acc", {"train": 1, "test": np.float32(0.5)}, 3)
        writer.add_text("note", "hi", 3)
        writer.add_hparams({"lr": 0.1}, {"best": 2})
        writer.add_histogram("w", [1, 2, 2, np.nan], 3, bins=2)
        writer.add_histogram("w", np.arange(100), max_bins=5)
        with pytest.raises(tensord.ShapeError):
            writer.add_scalar("loss", [1, 2])
    run = td.run("logs/a")
    assert run["loss"][0] == {"step": 3, "time": 9, "worker": 0, "value": 0.5}
    assert [run[key][0]["value"] for key in ("acc/test", "note", "best")] == [0.5, "hi", 2]
    assert (run.attrs, run["w"].attrs["display"]) == ({"lr": 0.1}, "histogram")
    assert run["w"]["step"].tolist() == [3, 4]
    assert run["w"]["value"]["counts"].to_list() == [[1, 2], [20] * 5]
    assert run["w"]["value"]["edges"][0].tolist() == [1, 1.5, 2]
    tensord.SummaryWriter("logs/a", purge_step=4, client=td)
    assert len(run["w"]) == 1


def test_summary_writer_images(td, folder, monkeypatch):
    from PIL import Image

    monkeypatch.chdir(folder)
    pixels = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    writer = tensord.SummaryWriter("r", client=td)
    for image, axes, expected in [
        (pixels.transpose(2, 0, 1), "CHW", pixels),
        (pixels, "HWC", pixels),
        (np.array([[0, 1, 7, np.nan]]), "HW", [[0, 255, 255, 0]]),
        (np.stack([pixels, pixels]), "NHWC", np.hstack([pixels, pixels])),
    ]:
        writer.add_image("i", image, dataformats=axes)
        np.testing.assert_array_equal(Image.open(io.BytesIO(td["r/i"][-1]["value"])), expected)
    assert (td["r/i"].attrs["display"], td["r/i"].dtype["value"]) == ("image", "bytes")
    with pytest.raises(tensord.ShapeError, match="dataformats"):
        writer.add_image("i", np.zeros((8, 8, 3)))
