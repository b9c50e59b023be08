"""Random calls on one buffer or metric, whose rows NumPy keeps track of too."""

import copy
import warnings

import numpy as np

from durability.model.pair import difference
from durability.model.rows import SCALAR, Dense, Ragged, arrays_of
from support.feed import row_record, scalars_record
from support.means import MEAN_KEYS, step_means
from support.wire import Refused, array, tensor

KIB, MIB = 1 << 10, 1 << 20
ROW = np.dtype([("number", "i8"), ("step", "i8"), ("time", "f8"), ("worker", "i4")])
OPS = ["sum", "mean", "min", "max", "var", "std", "argmin", "argmax", "quantile"]

# Of most calls, to keep the test quick.
MOST_BYTES = MIB
MOST_ROWS = 40_000


class Buffer:
    WRITES = ("extend", "extend", "extend", "append", "drain", "set_priorities", "set_attrs")
    READS = ("values", "values", "gather", "sample", "tail", "reduce", "reduce", "histogram")
    OTHERS = ("info", "shape", "set_shape", "priorities", "set_max_rows", "windows")

    def __init__(self, pair, random, name, kind, cap=None):
        self.pair, self.random, self.name, self.kind, self.cap = pair, random, name, kind, cap
        self.rows, self.total = np.zeros(0, ROW), 0
        self.most_rows = min(MOST_BYTES // (kind.size + 20), MOST_ROWS)
        self.create()

    def create(self):
        options = {"capacity": self.maybe(5), "attrs": self.maybe({"a": 1})}
        options |= {"exist_ok": self.maybe(True), "persist": self.maybe(True)}
        options["new_priority"] = self.maybe(self.random.choice(["held", 0.5]))
        options["ttl"] = 10**6 if self.cap else None
        self.pair.do("create", self.name, self.kind.spec, max_rows=self.cap, **options)

    @property
    def first(self):
        return self.total - len(self.rows)

    def maybe(self, value, chance=0.3):
        return value if self.random.random() < chance else None

    def some(self, most):
        """From 1 to `most`, often few and often many."""
        return max(1, round(max(most, 1) ** self.random.random() ** 0.5))

    def span(self, most):
        count = self.some(most)
        start = self.random.choice([0, len(self.rows) - count, *[self.place()] * 3])
        return max(start, 0), max(start, 0) + count

    def place(self):
        return self.random.randint(0, len(self.rows))

    def value(self, rows):
        return self.kind.value(rows["number"])

    def new_rows(self, count):
        rows = np.zeros(count, ROW)
        rows["number"] = self.random.randrange(1 << 30) + np.arange(count)
        return rows

    def note(self, rows):
        self.rows = np.concatenate([self.rows, rows])[-(self.cap or 1 << 60) :]
        self.total += len(rows)

    def check(self, got, rows, options=None):
        assert not isinstance(got, Refused), f"{self.name}: {got}"
        if not any((options or {}).values()):
            found = difference(got, self.value(rows))
            assert not found, f"NumPy disagrees about {self.name}: {found}"

    def form(self, count):
        members = list(self.members())
        fields = self.random.sample(members, min(len(members), 2))
        plain = count * (self.kind.size + 1) < 20 * KIB
        return {"fields": self.maybe(fields or None, 0.2), "plain": self.maybe(plain or None)}

    def members(self):
        return getattr(self.kind, "members", {})

    def field(self):
        field, kind = self.random.choice(arrays_of(self.kind))
        return field or None, kind

    def step(self, choices=None):
        getattr(self, self.random.choice(choices or self.WRITES + self.READS + self.OTHERS))()

    def extend(self, count=None):
        rows = self.new_rows(count or self.some(self.most_rows))
        self.note(rows)
        options = {"create": self.maybe(False), "attrs": self.maybe({"total": self.total})}
        options["priorities"] = self.maybe(3, 0.1) if (self.cap or 1 << 60) < 5000 else None
        options["position"] = self.maybe(True)
        options |= {"timeout": 0, "paced": True}
        answer = self.total - len(rows) if options["position"] else len(self.rows)
        assert self.pair.do("extend", self.name, self.value(rows), **options) == answer

    def new_row(self):
        rows = self.new_rows(1)
        self.note(rows)
        return self.kind.array(rows["number"])[0]

    def append(self):
        if not isinstance(self.kind, Dense):
            return self.extend(1)
        options = {"create": self.maybe(False), "position": self.maybe(True), "timeout": 0}
        options["priority"] = self.maybe(2) if len(self.rows) < 5000 else None
        return self.pair.do("append", self.name, tensor(self.new_row()), **options)

    def record(self):
        """A no-wait write, or None if its rows are not for that."""
        if not isinstance(self.kind, Dense) or self.kind.size > 16 * KIB:
            return None
        row = self.new_row()
        self.pair.do("append", self.name, tensor(row))
        return row_record(self.name, row)

    def drain(self):
        limit = self.some(min(self.most_rows, len(self.rows) + 1))
        before = self.maybe(self.first + self.place())
        count = limit if before is None else min(limit, before - self.first)
        plain = {"plain": self.form(count)["plain"]}
        options = {
            "limit": limit,
            "before": before,
            "min_rows": min(count, 1) * bool(len(self.rows)) or None,
            "timeout": 0,
        }
        got = self.pair.do("drain", self.name, id=self.maybe(True, 0.1), **options, **plain)
        self.check(got, self.rows[:count], plain)
        self.rows = self.rows[count:]

    def set_priorities(self):
        if 0 < len(self.rows) < 5000 and self.maybe(True):
            positions = [self.random.randrange(self.total) for _ in range(20)]
            priorities = [self.random.randrange(9) for _ in positions]
            self.pair.do("set_priorities", self.name, positions, priorities, id=self.maybe(True))

    def priorities(self):
        positions = [self.first + self.random.randrange(len(self.rows)) for _ in self.rows[:20]]
        self.pair.do(
            "priorities", self.name, positions, id=self.maybe(True), plain=self.maybe(True)
        )

    def set_max_rows(self):
        if self.cap:
            self.cap = max(1, round(self.cap * self.random.choice([0.8, 1.25])))
        removed = self.pair.do("set_max_rows", self.name, self.cap, id=self.maybe(True))
        assert removed == max(len(self.rows) - (self.cap or 1 << 60), 0)
        self.rows = self.rows[removed:]

    def set_attrs(self):
        self.pair.do("set_attrs", self.name, {"a": self.maybe(self.total)}, id=self.maybe(True))

    def info(self):
        info = self.pair.do("info", self.name)
        assert (info["size"], info["total"]) == (len(self.rows), self.total)

    def tighter(self, kind):
        """A shape that a ragged array may or may not fit."""
        return [self.random.choice([None, most]) for _, most in kind.ranges]

    def shape(self):
        field, kind = self.field()
        expect = [None, *self.tighter(kind)] if isinstance(kind, Ragged) else None
        self.pair.ask("shape", self.name, field=field, expect=expect)

    def set_shape(self):
        field, kind = self.field()
        if isinstance(kind, Ragged) and len(self.rows) > 100:
            shape = self.tighter(kind)
            fits = all(new in (None, each[0]) for new, each in zip(shape, kind.ranges, strict=True))
            got = self.pair.ask("set_shape", self.name, shape, field=field)
            assert isinstance(got, Refused) != fits
            self.kind = with_shape(self.kind, field, shape) if fits else self.kind

    def values(self):
        step = self.random.choice([1, 1, 1, 1, -1, 2, -3, 50, 1500])
        start, stop = self.span(self.most_rows * abs(step))
        start, stop = (start, stop) if step > 0 else (stop, start)
        rows = self.rows[start:stop:step]
        repeats = self.maybe(2, 0.2) if len(rows) < self.most_rows // 2 else None
        form = self.form(len(rows))
        got = self.pair.do(
            "values", self.name, start=start, stop=stop, step=step, repeats=repeats, **form
        )
        self.check(got, np.repeat(rows, repeats or 1), form)

    def read_all(self):
        self.info()
        for start in range(0, len(self.rows) + 1, self.most_rows):
            stop = start + self.most_rows
            got = self.pair.do("values", self.name, start=start, stop=stop)
            self.check(got, self.rows[start:stop])
            self.pair.settle(self.random.choice(self.pair.wires))

    def gather(self):
        count = self.some(min(self.most_rows, 300)) if len(self.rows) else 0
        indices = [self.random.randrange(len(self.rows)) for _ in range(count)]
        absolute, form = self.maybe(True), self.form(count)
        offset = self.first if absolute else self.random.choice([0, -len(self.rows)])
        asked = [index + offset for index in indices]
        got = self.pair.do(
            "gather", self.name, asked, absolute=absolute, id=self.maybe(True, 0.1), **form
        )
        self.check(got, self.rows[indices], form)

    def sample(self):
        count = self.some(min(self.most_rows, 300))
        form = self.form(count)
        options = {"replace": self.maybe(False), "prioritized": self.maybe(True)}
        options["timeout"] = 0 if self.total % 2 else None
        got = self.pair.ask("sample", self.name, count, seed=self.total, **options, **form)
        if not isinstance(got, Refused) and not form["plain"]:
            self.check(got["rows"], self.rows[array(got["positions"]) - self.first], form)

    def windows(self):
        window = [-self.random.randrange(3), self.random.randrange(1, 3)]
        count = self.some(min(self.most_rows // 4, 100))
        options = {"window": window, "edge": self.random.choice(["skip", "repeat", "zero"])}
        if self.maybe(True, 0.5):
            self.pair.ask("gather", self.name, [self.place()] * count, mask=True, **options)
        else:
            options["prioritized"] = self.maybe(True)
            self.pair.ask("sample", self.name, count, seed=self.total, **options)

    def tail(self):
        start, stop = self.span(self.most_rows)
        form = self.form(stop - start)
        options = {"limit": stop - start, "timeout": 0, "id": self.maybe(True, 0.1)}
        options["on_gap"] = "raise"
        got = self.pair.ask("tail", self.name, self.first + start, **options, **form)
        if start < len(self.rows):
            self.check(got["rows"], self.rows[start:stop], form)

    def some_or_all(self, most):
        whole = len(self.rows) <= most and self.maybe(True, 0.5)
        return (None, None) if whole else self.span(most)

    def reduce(self):
        op, (field, kind) = self.random.choice(OPS), self.field()
        axis = self.random.choice([None, None, "all", "all", -1])
        small = op != "quantile" and axis != -1
        start, stop = self.some_or_all(self.most_rows * 30 if small else self.most_rows // 16)
        options = {"field": field, "axis": axis, "start": start, "stop": stop}
        options |= {"skip_nan": self.maybe(True), "q": 0.3 if op == "quantile" else None}
        plain = self.maybe(True) if axis == "all" else None
        got = self.pair.ask("reduce", self.name, op, plain=plain, **options)
        numbers = self.rows["number"][start:stop]
        simple = isinstance(kind, Dense) and op in ("sum", "mean", "min", "max") and not plain
        if simple and 0 < len(numbers) * kind.size < MIB and not isinstance(got, Refused):
            function = getattr(np, "nan" + op if options["skip_nan"] else op)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                elements = kind.array(numbers) + np.zeros(1)
                expected = function(elements, None if axis == "all" else axis or 0)
            np.testing.assert_allclose(array(got), expected, 1e-5)

    def histogram(self):
        start, stop = self.some_or_all(self.most_rows * 10)
        options = {"bins": self.maybe(37), "range": self.maybe([3, 50]), "plain": self.maybe(True)}
        options["counted"] = options["plain"]
        self.pair.ask(
            "histogram", self.name, field=self.field()[0], start=start, stop=stop, **options
        )


def with_shape(kind, field, shape):
    changed = copy.copy(kind)
    if field:
        member = with_shape(kind.members[field[0]], field[1:], shape)
        changed.members = kind.members | {field[0]: member}
    else:
        changed.shape = [old or new for old, new in zip(kind.shape, shape, strict=True)]
    return changed


class Metric(Buffer):
    WRITES = (*Buffer.WRITES, "append")
    READS = (*Buffer.READS, "series", "series", "series")

    def __init__(self, pair, random, name, kind, cap=None):
        self.run, self.key = name.split("/")
        self.workers = random.choice([1, 1, 3])
        self.last_steps = {}
        super().__init__(pair, random, name, kind, cap)

    def create(self):
        self.extend()

    def members(self):
        return ["step", "time", "worker", "value"]

    def field(self):
        if other := self.maybe(self.random.choice(["step", "worker"])):
            return other, Ragged("int64")
        return self.maybe("value"), self.kind

    def set_shape(self):
        self.pair.ask("set_shape", self.name, [3], field="value")

    def value(self, rows):
        columns = {name: tensor(rows[name]) for name in ("step", "time", "worker")}
        return {"record": columns | {"value": super().value(rows)}}

    def new_rows(self, count):
        rows = super().new_rows(count)
        start = max(self.last_steps.values(), default=0) + self.random.choice([1, 1, 1, 0, -40, 99])
        turns = np.arange(count) // self.random.choice([1, 1, 1500])
        rows["worker"] = (turns + self.random.randrange(self.workers)) % self.workers
        rows["step"] = start + np.arange(count) // self.workers
        rows["time"] = 1.7e9 + rows["step"] * 0.37 + rows["number"] % 11 / 64
        return rows

    def note(self, rows):
        super().note(rows)
        for worker in np.unique(rows["worker"]).tolist():
            self.last_steps[worker] = int(rows["step"][rows["worker"] == worker][-1])

    def extend(self, count=None):
        self.log_rows(self.new_rows(count or self.some(self.most_rows)))

    def log_rows(self, rows):
        self.note(rows)
        options = {"max_rows": self.cap, "persist": self.maybe(True), "attrs": self.maybe({"b": 2})}
        self.pair.do("log_rows", self.run, self.key, self.value(rows), **options)

    def log(self):
        """Returns the value and the options."""
        rows = self.new_rows(1)
        worker, step = int(rows["worker"][0]), self.maybe(int(rows["step"][0]), 0.5)
        rows["step"] = self.last_steps.get(worker, -1) + 1 if step is None else step
        self.note(rows)
        value = self.kind.value(rows["number"])
        value = value["data"][0] if isinstance(value["data"], list) else tensor(array(value)[0])
        options = {"step": step, "time": float(rows["time"][0]), "worker": worker}
        more = {"partial": bool(step), "create": {self.key: {"attrs": {}}}}
        self.pair.do(
            "log", self.run, {self.key: value}, max_rows=self.cap, persist=True, **options, **more
        )
        return value, options

    append = log

    def record(self):
        if self.kind is not SCALAR:
            return None
        value, options = self.log()
        return scalars_record(self.run, {self.key: float(array(value))}, **options)

    def note_rewind(self, step, worker, time=None, until=None):
        """Returns how many rows go."""
        goes = self.rows["step"] >= step
        if until is not None:
            goes &= self.rows["time"] <= until
        if time is not None:
            goes &= self.rows["time"] >= time
        if worker is not None:
            goes &= self.rows["worker"] == worker
        if goes.any():
            losers = np.unique(self.rows["worker"][goes]).tolist()
            self.rows = self.rows[~goes]
            self.total = len(self.rows)
            for loser in losers:
                self.last_steps.pop(loser, None)
                if len(steps := self.rows["step"][self.rows["worker"] == loser]):
                    self.last_steps[loser] = int(steps[-1])
        return int(goes.sum())

    def series(self):
        x = self.random.choice([None, "step", "time"])
        along = self.rows[x or "step"]
        ends = sorted(self.random.choice(along).item() for _ in "ab") if len(along) else [0, 9]
        start, stop = map(self.maybe, ends)
        worker = self.maybe(self.random.randrange(self.workers))
        options = {"x": x, "start": start, "stop": stop, "worker": worker}
        options |= {"points": self.maybe(self.some(3000), 0.8), "plain": self.maybe(True, 0.1)}
        options["ends"] = self.maybe(True)
        got = self.pair.ask("series", self.name, **options)
        if self.kind is SCALAR and not options["plain"]:
            chosen = along >= (-np.inf if start is None else start)
            chosen &= along < (np.inf if stop is None else stop)
            chosen &= worker is None or self.rows["worker"] == worker
            values = SCALAR.array(self.rows["number"][chosen])
            finite, counts = values[np.isfinite(values)], array(got["count"])
            assert (counts.sum(), array(got["nonfinite"]).sum()) == (
                len(finite),
                len(values) - len(finite),
            )
            assert np.isclose(np.nansum(array(got["mean"]) * counts), finite.sum())
            if options["ends"]:
                keys = np.sort(along[chosen])
                ends = keys[np.cumsum(counts + array(got["nonfinite"])) - 1]
                assert np.array_equal(array(got["end"]), ends)

    def check_summary(self, summary):
        assert summary["count"] == len(self.rows)
        if len(self.rows):
            assert summary["step"] == self.rows["step"][-1]
        if self.kind is SCALAR:
            values = SCALAR.array(self.rows["number"])
            finite = values[np.isfinite(values)]
            extremes = (finite.min(), finite.max()) if len(finite) else (None, None)
            assert (summary["min"], summary["max"]) == extremes
            np.testing.assert_equal(
                {key: summary[key] for key in MEAN_KEYS}, step_means(self.rows["step"], values)
            )
