"""The inputs, which are the same for every side."""

import numpy as np

MIB = 1 << 20
GIB = 1 << 30
ROW = np.arange(16, dtype=np.float32)


def numbered_rows(count):
    """What the C programs append."""
    rows = np.tile(ROW, (count, 1))
    rows[:, 0] = np.arange(count) % (1 << 20)
    return rows


def matrix(size, width=1024):
    """About `size` bytes of random float32, small and whole so that sums are exact."""
    shape = (size // (4 * width), width)
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8).astype(np.float32)


def curve(count):
    """The rows of a metric: a falling loss with noise."""
    steps = np.arange(count)
    return {
        "step": steps,
        "time": 1.7e9 + steps,
        "worker": np.zeros(count, np.int32),
        "value": np.exp(-3 * steps / count) + np.random.default_rng(0).normal(0, 0.02, count),
    }


def as_rows(data):
    return np.frombuffer(data, np.float32).reshape(-1, ROW.size)


def remove_rows(td, name):
    """Deletes a buffer, and returns its rows."""
    rows = td.values(name)
    td.delete(name)
    return rows
