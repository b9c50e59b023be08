"""Rows that do not compress, and that follow from their positions, so that any can be checked."""

import numpy as np

from support.wire import array, tensor

WIDTH = 512
ROW_SIZE = WIDTH * 8

_NOISE = np.random.default_rng(0).integers(1 << 62, size=WIDTH, dtype=np.uint64)


def rows(start, stop):
    return np.arange(start + 1, stop + 1, dtype=np.uint64)[:, None] * _NOISE


def extend(wire, name, start, stop, step=32):
    for at in range(start, stop, step):
        wire.call("extend", name, tensor(rows(at, min(at + step, stop))))


def check_rows(wire, name):
    """Returns the position past the last."""
    info = wire.call("info", name)
    first = info["total"] - info["size"]
    for at in range(0, info["size"], 256):
        stop = min(at + 256, info["size"])
        found = array(wire.call("values", name, start=at, stop=stop))
        assert np.array_equal(found, rows(first + at, first + stop)), f"{name} from row {at}"
    return info["total"]


def losses(run, stop):
    return np.random.default_rng(run).random(stop)


def log_losses(wire, run, start, stop):
    values = losses(run, stop)
    for at in range(start, stop, 200):
        steps = range(at, min(at + 200, stop))
        for step in steps:
            wire.send("log", f"run{run}", {"loss": values[step]}, step=step)
        for _ in steps:
            wire.result()


def check_losses(wire, run):
    """Returns how many there are."""
    columns = wire.call("values", f"run{run}/loss")["record"]
    values = array(columns["value"])
    assert np.array_equal(array(columns["step"]), np.arange(len(values)))
    assert np.array_equal(values, losses(run, len(values)))
    return len(values)
