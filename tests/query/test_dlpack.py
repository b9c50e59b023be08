"""DLPack in and out, with stand-ins for the arrays of other libraries."""

import sys

import ml_dtypes
import numpy as np
import pytest

import tensord
from tensord import _dtypes

GRID = np.arange(24.0).reshape(4, 6)


class Foreign:
    """Speaks only DLPack."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)


class Old(Foreign):
    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


class OnGpu(Foreign):
    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device != (1, 0) or self.source is None:
            raise BufferError("it stays on the device")
        return self.source.__dlpack__(**options)


class OnlyCuda:
    __cuda_array_interface__ = None


def test_read_only_arrays_come_in_with_any_strides(td):
    for index, view in enumerate([GRID, GRID.T, GRID[::-1, ::2], GRID[:0], GRID[1, 1, ...]]):
        frozen = view.view()
        frozen.flags.writeable = False
        for value in Foreign(frozen), Old(view), OnGpu(frozen):
            held = sys.getrefcount(value.source)
            td.append(f"b{index}", value)
            leaked = sys.getrefcount(value.source) - held
            assert not leaked
            np.testing.assert_array_equal(td[f"b{index}"][-1], view, strict=True)


def test_rows_go_out_read_only_unless_copied(td):
    buffer = td.buffer("b")
    buffer.extend(GRID)
    assert '"dltensor_versioned"' in repr(buffer.__dlpack__(max_version=(1, 0)))
    assert '"dltensor"' in repr(buffer.__dlpack__())
    shared, copied = np.from_dlpack(buffer), np.from_dlpack(buffer, copy=True)
    assert (shared.flags.writeable, copied.flags.writeable) == (False, True)
    assert shared.tolist() == copied.tolist() == GRID.tolist()
    for index, row in enumerate(["text", {"a": 1}]):
        td.append(f"other{index}", row)
        with pytest.raises(tensord.DTypeError, match="other"):
            np.from_dlpack(td[f"other{index}"])


def test_bfloat16_goes_out_and_comes_in(td, monkeypatch):
    td.extend("halves", GRID.astype(ml_dtypes.bfloat16))
    for kind in Foreign, Old, OnGpu:
        td.append("again", kind(td["halves"]))
    capsule = td["halves"].__dlpack__()
    assert td["again"].dtype == ml_dtypes.bfloat16
    assert td["again"].values.astype(float).tolist() == [GRID.tolist()] * 3
    monkeypatch.setattr(_dtypes, "_bfloat16", lambda: None)
    monkeypatch.setattr(Foreign, "__dlpack__", lambda *_, **__: capsule)
    td.append("bare", Foreign(None))
    assert td.info("bare")["spec"]["dtype"] == "bfloat16"


def test_what_cannot_come_in_is_refused_in_our_words(td):
    for value in OnGpu(None), OnlyCuda(), Foreign(np.array(["a"])):
        with pytest.raises(tensord.DTypeError, match=r"cannot be sent.*copy it to the host"):
            td.append("b", value)
    assert "b" not in td
