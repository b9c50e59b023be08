"""What may be sent, what comes back, and what is refused."""

import array
import collections
import gc
import pathlib
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord

GRID = np.arange(24).reshape(4, 6)
DTYPES = [*"?bhilqBHILQefdFD", ">f4", ">i8", ">c8", ml_dtypes.bfloat16]


class WithArray:
    def __init__(self, make):
        self.make = make

    def __array__(self, dtype=None, copy=None):
        return self.make()


class WithDLPack:
    def __dlpack__(self, **options):
        return GRID.__dlpack__(**options)

    def __dlpack_device__(self):
        return GRID.__dlpack_device__()


def containing_itself(container, key):
    container[key] = container
    return container


@pytest.mark.parametrize("wait", [True, False])
def test_every_dtype_round_trips(td, wait):
    for number, dtype in enumerate(DTYPES):
        for row in (GRID.astype(dtype), GRID.astype(dtype)[1, 1], np.ones((5000, 9), dtype)):
            name = f"{number}/{row.shape}"
            td.append(name, row, wait=wait)
            assert_array_equal(td[name][0], row)
            assert td.values(name).dtype.name == td[name].dtype.name == row.dtype.name


@pytest.mark.parametrize("wait", [True, False])
def test_any_strides_and_protocol(td, wait):
    views = [GRID.T, GRID[::2, 1::2], GRID[::-1], GRID[:, 2], GRID[:0], np.broadcast_to(7, (2, 3))]
    unaligned = np.frombuffer(b"\0" + GRID.tobytes(), np.int64, offset=1)
    rows = [(view, view) for view in (*views, unaligned)] + [
        (array.array("f", [1, 2]), np.array([1, 2], np.float32)),
        (memoryview(GRID)[::2], GRID[::2]),
        (WithArray(lambda: GRID.T), GRID.T),
        (WithDLPack(), GRID),
        (np.ma.masked_array(GRID), GRID),
        (range(3), np.arange(3)),
        (collections.deque([0, 1]), np.arange(2)),
        ([GRID[0], GRID[1]], GRID[:2]),
        ([1j, 2], np.array([1j, 2])),
    ]
    for number, (row, expected) in enumerate(rows):
        td.append(str(number), row, wait=wait)
        assert_array_equal(td[str(number)][0], expected, strict=True)


def test_a_no_wait_row_is_copied_and_may_change_form(td):
    buffer = td.buffer("b", shape=[None], dtype="float64")
    row = np.zeros(20_000)
    for size, dtype in [(1, "f8"), (2, "f8"), (2, "i8"), (20_000, "f8"), (1, "f8")]:
        row += 1
        buffer.append(row[:size].astype(dtype, copy=False), wait=False)
    assert [(len(r), r[-1]) for r in buffer] == [(1, 1), (2, 2), (2, 3), (20_000, 4), (1, 5)]


def test_a_no_wait_row_of_the_highest_rank_harms_no_other(td):
    rank = 64 if int(np.__version__.split(".")[0]) >= 2 else 32
    with pytest.raises(tensord.LimitError):
        td.append("deep", np.ones([1] * rank), wait=False)
        td.flush()
    td.append("b", GRID, wait=False)
    assert list(td) == ["b"]


def test_layout(td):
    for shape in [(2, 3, 4), (20, 30, 40)]:
        row = np.arange(np.prod(shape)).reshape(shape)
        buffer = td.buffer(str(shape), shape=shape, dtype="int64", layout=[1, 0, 2])
        buffer.extend([row, -row])
        assert_array_equal(buffer.values, [row, -row])


def test_text(td):
    td.extend("s", ["é", "a\0", np.str_("")])
    td.extend("s", np.array(["xy"]))
    td.extend("s", td.values("s", stop=1))
    td.extend("b", [b"\xff\0", bytearray(b"a")])
    td.extend("b", np.array([b"z"]))
    assert td.values("s").tolist() == ["é", "a\0", "", "xy", "é"]
    assert td.values("b").tolist() == [b"\xff\0", b"a", b"z"]
    assert (td["s"].dtype, td["s"][0]) == ("string", "é")


def test_bfloat16_is_float32_without_ml_dtypes(td, script):
    td.append("b", np.array([1.5, -2], ml_dtypes.bfloat16))
    script("""
        sys.modules["ml_dtypes"] = None
        values = tensord.connect().values("b")
        assert values.dtype == np.float32 and values.tolist() == [[1.5, -2]]
    """)


def test_a_dict_is_always_a_record(td):
    for number, row in enumerate([{"dtype": "a", "shape": 1, "data": 2.5}, {"tuple": 1}]):
        td.append(str(number), collections.OrderedDict(row))
        assert td[str(number)][0] == row
    attrs = {"a": {"dtype": "int8", "shape": [], "data": b"1"}, "labels": {0: "cat", (1, 2): None}}
    assert td.set_attrs("0", attrs) == attrs


def test_structured_arrays_are_records(td):
    td.extend("b", np.array([(1, [2.5, 3])], [("id", ">i2"), ("at", "f4", 2)]))
    assert td["b"].dtype == {"id": "int16", "at": "float32"}
    assert td["b"]["at"].tolist() == [[2.5, 3]]


@pytest.mark.parametrize("wait", [True, False])
def test_a_tuple_is_a_tuple_unless_the_spec_says_array(td, wait):
    for _ in range(2):
        td.append("pairs", (1, (2.5, "a")), wait=wait)
    for name in ("pairs", "new"):
        td.extend(name, [(3, (4.5, "b")), (5, (6.5, "c"))], wait=wait)
    assert list(td["pairs"]) == [(1, (2.5, "a"))] * 2 + list(td["new"])
    assert list(td["new"]) == [(3, (4.5, "b")), (5, (6.5, "c"))]

    points = td.buffer("points", shape=(2,))
    points.append((1, 2), wait=wait)
    points.extend([(3, 4), (5, 6)], wait=wait)
    assert points.values.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_extend_takes_a_list_of_rows(td):
    td.extend("records", [{"a": 1, "b": GRID[0]}, {"b": GRID[1, :2], "a": np.int8(2)}])
    assert td["records"]["a"].tolist() == [1, 2]
    assert td["records"]["b"].to_list() == [[0, 1, 2, 3, 4, 5], [6, 7]]
    nested = td.buffer("nested", {"pair": ("int8", "string"), "at": ("int8", [2])})
    nested.extend([{"pair": (1, "a"), "at": (2, 3)}] * 2)
    assert (nested[1]["pair"], nested[1]["at"].tolist()) == ((1, "a"), [2, 3])
    with pytest.raises(tensord.ShapeError):
        td.extend("tuples", [(1, 2), (3,)])


def test_lists_convert_exactly(td):
    td.buffer("u", dtype="uint64").append([2**64 - 1, 1.0])
    assert td.values("u", plain=True) == [[2**64 - 1, 1]]
    with pytest.raises(tensord.DTypeError):
        td.append("u", [0.5, 1])


def test_attrs_take_numpy_and_paths(td):
    attrs = {"a": np.float32(0.5), "b": np.arange(2), "c": pathlib.Path("/x"), "d": np.bool_(1)}
    assert td.buffer("b", attrs=attrs).attrs == {"a": 0.5, "b": [0, 1], "c": "/x", "d": True}
    for bad in (object(), 1j, np.array([1j]), np.clongdouble(1)):
        with pytest.raises(tensord.DTypeError):
            td.set_attrs("b", {"a": bad})


def shrinking_list():
    row = [np.zeros(5000), None, 2, 3]
    row[1] = WithArray(lambda: row.clear() or np.zeros(5000))
    return row


def growing_dict():
    row = {"a": None, "b": 1}
    row["a"] = WithArray(lambda: row.update(dict.fromkeys("cdefghijk", 1)) or GRID)
    return row


BAD_VALUES = [
    (object, tensord.DTypeError),
    (lambda: None, tensord.DTypeError),
    (lambda: {1, 2}, tensord.DTypeError),
    (lambda: 2**64, tensord.DTypeError),
    (lambda: [-(10**5000)], tensord.DTypeError),
    (lambda: "\ud800", tensord.DTypeError),
    (lambda: {1: 2}, tensord.DTypeError),
    (lambda: [1, "a"], tensord.DTypeError),
    (lambda: np.array([object()]), tensord.DTypeError),
    (lambda: np.datetime64("2020-01-01"), tensord.DTypeError),
    (lambda: np.zeros(2, "m8[s]"), tensord.DTypeError),
    (lambda: np.zeros(2, np.longdouble), tensord.DTypeError),
    (lambda: np.zeros(2, "V4"), tensord.DTypeError),
    (lambda: np.zeros(2, ml_dtypes.float8_e5m2), tensord.DTypeError),
    (lambda: np.ma.masked_equal(GRID, 3), tensord.DTypeError),
    (lambda: [[1], 2], tensord.ShapeError),
    (lambda: containing_itself([0], 0), tensord.LimitError),
    (lambda: containing_itself({}, "a"), tensord.LimitError),
    (lambda: WithArray(lambda: 1 / 0), ZeroDivisionError),
    (shrinking_list, tensord.InvalidError),
    (growing_dict, tensord.InvalidError),
]


def test_bad_values_are_refused_and_change_nothing(td):
    for make, error in BAD_VALUES:
        with pytest.raises(error):
            td.append("b", make())
    with pytest.raises(tensord.LimitError):
        td.append("b", containing_itself(np.empty(1, object), 0))
    with pytest.raises(tensord.LimitError, match="contain itself"):
        td.append("b", containing_itself(np.empty((), object), ()))
    assert td.list() == []


def test_bad_arguments(td):
    buffer = td.buffer("b")
    for call in (
        lambda: td.append(None, GRID, wait=True),
        lambda: td.append("\ud800", GRID, wait=False),
        lambda: td.values("b", strat=1),
        lambda: td.call("no_such_method"),
        lambda: td.create("c", "int8", shape=[1]),
        lambda: buffer[1.5],
        lambda: buffer.__init__(td, "c"),
        lambda: tensord.Buffer.__new__(tensord.Buffer).append(1),
        lambda: tensord.Run.__new__(tensord.Run).log({}),
        lambda: tensord.Client.__new__(tensord.Client).append("b", 1),
    ):
        with pytest.raises(tensord.InvalidError):
            call()
    for arguments, keywords in [((), {}), ((1, 2), {}), ((1,), {"row": 1}), ((1,), {"wiat": 0})]:
        with pytest.raises(TypeError, match="append"):
            buffer.append(*arguments, **keywords)


def test_no_python_object_leaks(td):
    run, large = td.run("run", max_rows=2), np.zeros(5000)
    buffer = td.buffer("b", max_rows=2)
    row = {"a": large, "t": ("x", [1.5]), "r": tensord.Ragged([1], [[0, 1]]), "s": GRID.T}
    td.buffer("dense", shape=[2, 2], layout=[0, 1], max_rows=2)

    def work():
        buffer.append(row), buffer.values, buffer.sample(2, info=True), buffer.info
        td.append("dense", np.eye(2), wait=False), td.values("dense"), td["dense"].sum(None)
        run.log({"a": 1.0, "n": {"b": np.float32(1)}}), run.log({"text": "x", "v": large}, 1)
        run.log({f"k{i}": i for i in range(40)})
        tensord.Spec("int8", [2]), tensord.shapes.merge_with([1], None)
        tensord.ragged.repeat([1, 2], 2)
        for make, error in BAD_VALUES:
            with pytest.raises(error):
                td.append("bad", make())

    def traced_after(repeats):
        for _ in range(repeats):
            work()
        gc.collect()
        sys._clear_internal_caches() if sys.version_info >= (3, 13) else sys._clear_type_cache()
        return tracemalloc.get_traced_memory()[0]

    references = sys.getrefcount(large)
    tracemalloc.start()
    try:
        sizes = [traced_after(20) for _ in range(4)]
        # A leak shows in every interval, with at least 24 bytes for each round.
        assert min(np.diff(sizes)) < 20 * 24
    finally:
        tracemalloc.stop()
    assert sys.getrefcount(large) == references


@pytest.mark.unsanitized
def test_no_memory_or_descriptor_leaks(script):
    script("""
        def used():
            with open("/proc/self/statm") as statm:
                return int(statm.read().split()[0]) * 4096, len(os.listdir("/proc/self/fd"))

        def work():
            with tensord.connect() as td:
                td.buffer("b", max_rows=2).extend(np.zeros((2, 100_000)))
                td["b"].values, td["b"][::-1], td.run("r", on_error="warn").log({"a": 1})
                try:
                    td.append("b", [b"x" * 1_000_000, object()])
                except TypeError:
                    pass

        for _ in range(10):
            work()
        memory, descriptors = used()
        for _ in range(50):
            work()
        assert used()[0] - memory < 10_000_000 and used()[1] == descriptors, (memory, used())
    """)
