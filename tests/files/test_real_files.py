"""Public files, with facts that other libraries read from them."""

import numpy as np
import pytest

from support.places import shared

# For each metric: its count without NaNs, its sum, and its first and last step.
RUNS = {
    "tf2-scalars.tfevents": {"loss": (10, 0.809612405, 0, 9), "accuracy": (10, 9.76457876, 0, 9)},
    "tf2-keras.tfevents": {
        "epoch_loss": (10, 32.6757401, 0, 9),
        "epoch_accuracy": (10, 8.01013505, 0, 9),
    },
    "torch-lightning.tfevents": {
        "train_loss": (362, 22.019639, 7749, 25799),
        "epoch": (404, 7676, 7749, 25799),
        "valid_loss": (21, 3.81689501, 8599, 25799),
        "valid_acc": (21, 19.9808002, 8599, 25799),
        "train_acc": (21, 20.6256546, 8599, 25799),
    },
    "torch-repeated-steps.tfevents": {
        "dup_steps/foo": (210, 309.698645, 0, 199),
        "dup_steps/bar": (210, 319.654032, 0, 199),
    },
    "keras-histograms.tfevents": {
        "epoch_loss": (10, 2.84544773, 0, 9),
        "epoch_accuracy": (10, 8.78649998, 0, 9),
    },
    "keras-csvlogger.csv": {"loss": (189, 164.716468, 0, 188), "val_acc": (189, 119.115494)},
    "lightning-metrics.csv": {
        "train_loss": (140, 0.205979079),
        "val_loss": (700, 0.43837126, 9, 6999),
    },
    "lightning-diverged.csv": {"train_disc_loss": (1, 1.62269335e24, 0, 319)},
    "ultralytics-results.csv": {
        "train/box_loss": (100, 88.14995, 1, 100),
        "metrics/mAP50(B)": (100, 53.63324),
    },
    "trainer_state.json": {"loss": (30, 3.9994), "eval_g0_loss": (31, 72.2443565, 0, 12030)},
    "trainer_log.jsonl": {"loss": (435, 867.8893, 5), "lr": (435, 0.0108901835)},
}
TABLES = {
    "keras-csvlogger.csv": (189, 5),
    "lightning-metrics.csv": (840, 5),
    "lightning-diverged.csv": (320, 4),
    "ultralytics-results.csv": (100, 14),
    "trainer_state.json": (216, 35),
    "trainer_log.jsonl": (436, 8),
}
# For each array: its shape, its dtype, its sum and its first row's.
ARRAYS = {
    "fortran.npy": {"": ((1203, 4), "f8", 38765470.2, 39.0405977)},
    "big-endian-fortran.npy": {"": ((2, 3, 4), "f8", 276, 66)},
    "stored.npz": {
        "/A": ((100, 100), "f8", -258.686994, -164.000983),
        "/B": ((100, 1), "f8", 10.1),
        "/Q": ((100, 100), "f8", 0.01, 0),
        "/R": ((1, 1), "u1", 1),
    },
    "deflated.npz": {"/floats": ((2, 1), "f8", 3), "/ints": ((4,), "i8", 10)},
    "two-tensors.safetensors": {"/hello": ((10, 10), "f4", 100), "/world": ((5, 10), "f4", 0)},
}


def facts(found, expected):
    return found[: len(expected)] == pytest.approx(tuple(expected), rel=1e-8)


@pytest.mark.parametrize("file", RUNS)
def test_run(td, file):
    td.import_file(shared(f"data/{file}"), run="r")
    for key, expected in RUNS[file].items():
        rows = td.values(f"r/{key}")
        value, step = rows["value"], rows["step"]
        assert facts(((value == value).sum(), np.nansum(value), step.min(), step.max()), expected)
    if "histograms" in file:
        assert sum(i["size"] for i in td.list() if i["attrs"].get("display") == "histogram") == 60


@pytest.mark.parametrize("file", TABLES)
def test_table(td, file):
    td.import_file(shared(f"data/{file}"), "t")
    table = td.values("t")
    assert (len(td["t"]), len(table)) == TABLES[file]
    for key, expected in RUNS[file].items():
        assert facts(((table[key] == table[key]).sum(), np.nansum(table[key])), expected[:2])


@pytest.mark.parametrize("file", ARRAYS)
def test_arrays(td, file):
    assert len(td.import_file(shared(f"data/{file}"), "a")) == len(ARRAYS[file])
    for key, (shape, dtype, *sums) in ARRAYS[file].items():
        array = td.values(f"a{key}")
        assert (array.shape, array.dtype) == (shape, dtype)
        assert facts((array.sum(), array[0].sum()), sums)


def test_structured_nonfinite_and_headerless(td, plain):
    for file in ("structured.npy", "nonfinite.npy", "digits.csv"):
        td.import_file(shared(f"data/{file}"))
    records, digits = td.values("structured"), td.values("digits")
    assert (len(records), len(records["x"]), records["delta"].sum()) == (9, 126, 378)
    assert records["alpha"].sum() == pytest.approx(109.2)
    assert plain(td.values("nonfinite")) == ["NaN", -np.inf, 0, np.inf]
    assert (digits.shape, digits[:, :64].sum()) == ((1797, 65), 561718)
    assert np.bincount(digits[:, 64]).tolist() == [178, 182, 177, 183, 181, 182, 181, 179, 174, 180]
