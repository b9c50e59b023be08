"""Kinds of rows. Each row follows from its number, so a list of numbers describes a buffer."""

import math

import numpy as np

from support.wire import tensor

NOISE = np.random.default_rng(0).integers(0, 256, 1 << 21, np.uint8)


def scrambled(numbers):
    return (numbers * 2654435761 >> 7) % 65521


def splits(lengths):
    return tensor(np.concatenate([[0], np.cumsum(lengths)]), "int64")


def places(lengths):
    """For each element of runs with these lengths, its place in its run."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class Dense:
    def __init__(self, dtype, *shape, nonfinite=False):
        self.dtype, self.shape, self.nonfinite = dtype, shape, nonfinite
        self.spec = {"dtype": dtype, "shape": list(shape)}
        self.size = math.prod(shape) * np.dtype(dtype).itemsize

    def array(self, numbers):
        width = math.prod(self.shape)
        flat = np.lib.stride_tricks.sliding_window_view(NOISE, width)[scrambled(numbers)]
        if np.dtype(self.dtype).kind == "f":
            flat = (flat / 7 + (scrambled(numbers) / 997)[:, None]).astype(self.dtype)
        if self.nonfinite:
            for period, odd in (53, np.nan), (331, np.inf), (997, -np.inf):
                flat[numbers % period == 0] = odd
        flat = flat > 127 if self.dtype == "bool" else flat
        return flat.astype(self.dtype, copy=False).reshape(len(numbers), *self.shape)

    def value(self, numbers):
        return tensor(self.array(numbers))


class ColumnMajor(Dense):
    def __init__(self, dtype, *shape):
        super().__init__(dtype, *shape)
        self.spec["layout"] = [0, 1]

    def value(self, numbers):
        data = self.array(numbers).transpose(0, 2, 1).tobytes()
        return super().value(numbers) | {"data": data, "layout": [1, 2, 0]}


class Ragged:
    """Each dimension has lengths from a least to a most. `shape` is what the spec says of them."""

    def __init__(self, dtype, *ranges):
        self.dtype, self.ranges, self.shape = dtype, ranges, [None] * len(ranges)
        self.spec = {"dtype": dtype, "shape": self.shape}
        self.size = np.dtype(dtype).itemsize * math.prod(sum(each) // 2 for each in ranges) + 8

    def value(self, numbers):
        shape, bounds = [len(numbers), *self.shape], []
        for least, most in self.ranges:
            lengths = least + scrambled(numbers) % (most - least + 1)
            bounds.append(splits(lengths))
            numbers = np.repeat(scrambled(numbers), lengths) + places(lengths)
        while bounds and self.shape[len(bounds) - 1] is not None:
            bounds.pop()
        value = tensor(NOISE[numbers], self.dtype) | {"shape": shape}
        return value | {"splits": bounds} if bounds else value


class Text:
    def __init__(self, dtype, most, *shape):
        self.dtype, self.most, self.shape = dtype, most, shape
        self.spec = {"dtype": dtype, "shape": list(shape)}
        self.size = (most // 2 + 8) * math.prod(shape)

    def value(self, numbers):
        starts = (scrambled(numbers)[:, None] + np.arange(math.prod(self.shape))).ravel().tolist()
        data = [NOISE[at : at + at * 31 % (self.most + 1)].tobytes() for at in starts]
        if self.dtype == "string":
            data = [each.decode("latin-1") for each in data]
        return {"dtype": self.dtype, "shape": [len(numbers), *self.shape], "data": data}


class Record:
    def __init__(self, **members):
        self.members = members
        self.spec = {"record": {name: each.spec for name, each in members.items()}}
        self.size = sum(each.size for each in members.values())

    def value(self, numbers):
        return {"record": {name: each.value(numbers) for name, each in self.members.items()}}


class Tuple:
    def __init__(self, *members):
        self.members = dict(enumerate(members))
        self.spec = {"tuple": [each.spec for each in members]}
        self.size = sum(each.size for each in members)

    def value(self, numbers):
        return {"tuple": [each.value(numbers) for each in self.members.values()]}


def arrays_of(kind, field=()):
    """Each array in it, with the `field` that leads there."""
    if not hasattr(kind, "members"):
        return [(list(field), kind)]
    return [found for key, each in kind.members.items() for found in arrays_of(each, (*field, key))]


SCALAR = Dense("float64", nonfinite=True)
IMAGE = Dense("uint8", 64, 64, 3)
TOKENS = Ragged("int32", (0, 600))
STEP = Record(seen=Dense("uint8", 3000), reward=Dense("float32"), said=Text("bytes", 900))

BUFFER_KINDS = [
    SCALAR,
    IMAGE,
    TOKENS,
    STEP,
    Dense("float32", 5, nonfinite=True),
    Dense("int16", 33),
    Dense("bool", 3),
    Dense("complex64", 2),
    Dense("int32", 0),
    Dense("uint8", 300_001),
    ColumnMajor("float32", 7, 9),
    Ragged("float32", (0, 9), (0, 9)),
    Text("string", 40),
    Text("string", 20, 2),
    Text("bytes", 100_000),
    Tuple(Dense("int64"), Dense("float32", 0, 2), Record(a=Ragged("uint8", (3, 3)), b=SCALAR)),
    Record(**{f"m{i}": Dense("int32", i % 5) for i in range(90)}),
]
# Some of their dimensions can be fixed, which changes the columns that hold them.
RESHAPED_KINDS = [
    Ragged("int16", (400, 400)),
    Ragged("int64", (5, 5), (30, 30)),
    Ragged("int64", (1, 9), (30, 30)),
    Ragged("int64", (5, 5), (0, 60)),
    Record(a=Ragged("int64", (90, 90)), b=Text("bytes", 200), c=Ragged("int64", (2, 2), (9, 9))),
]
METRIC_KINDS = [SCALAR] * 4 + [Dense("float32", 6), Text("string", 30), Text("bytes", 20_000)]
