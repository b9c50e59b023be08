"""Images, sounds, videos, histograms and tables for `Run.log`, with W&B's arguments."""

import io
import json
import math
import os
import re
import wave
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tensord import _displays, _pictures
from tensord._dropping import warn_once
from tensord._errors import InvalidError, ShapeError
from tensord._values import Defined, Media, as_array, is_torch

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
    "audio/wav": rb"RIFF....WAVE",
    "audio/flac": rb"fLaC",
    "audio/mpeg": rb"ID3|\xff[\xe0-\xff]",
    "audio/ogg": rb"OggS",
    "video/ogg": rb"OggS",
    "audio/mp4": rb"....ftyp",
    "video/mp4": rb"....ftyp",
    "audio/webm": rb"\x1a\x45\xdf\xa3",
    "video/webm": rb"\x1a\x45\xdf\xa3",
}
_UNKNOWN_TYPE = "application/octet-stream"


def _read(source: Any) -> bytes | None:
    """The bytes of what is encoded already."""
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes()
    if isinstance(source, io.BytesIO):
        return source.getvalue()
    if isinstance(source, io.IOBase):
        return bytes(source.read())
    return bytes(source) if isinstance(source, bytes | bytearray) else None


def _type_of(data: bytes, *families: str) -> str:
    for kind, signature in _SIGNATURES.items():
        if kind.startswith(families) and re.match(signature, data, re.DOTALL):
            return kind
    return _UNKNOWN_TYPE


class _File(Media):
    """One row holds any number of these."""

    _display: ClassVar[str]
    _families: ClassVar[tuple[str, ...]]

    def __init__(self, data: bytes, caption: Any) -> None:
        self.data = data
        self.caption = "" if caption is None else str(caption)
        self._type = _type_of(data, *self._families)

    def _alone(self) -> Defined:
        return self._together([self])

    @classmethod
    def _together(cls, items: Sequence[Self]) -> Defined:
        data, types = [item.data for item in items], [item._type for item in items]
        return _displays.files(cls._display, data, types, [item.caption for item in items])

    def __repr__(self) -> str:
        return f"<tensord.{type(self).__name__} {self._type}, {len(self.data):,} bytes>"


class Image(_File):
    """From an array, a PIL image, a Matplotlib figure, or an image file's path or bytes.

    An array is HW or HWC, and a PyTorch tensor CHW or NCHW. Values run from 0 to 1, or to 255 if
    any is larger. If any is negative, all are stretched to fit.
    """

    _display = "images"
    _families = ("image",)

    def __init__(
        self,
        data_or_path: Any,
        mode: str | None = None,
        caption: Any = None,
        grouping: int | None = None,
        classes: Any = None,
        boxes: Any = None,
        masks: Any = None,
        file_type: str | None = None,
        normalize: bool = True,
    ) -> None:
        if boxes or masks:
            warn_once("an image's boxes and masks are not kept")
        source = data_or_path
        if isinstance(source, Image):
            caption = source.caption if caption is None else caption
            source = source.data
        data = _read(source)
        if data is not None and _type_of(data, "image") == _UNKNOWN_TYPE:
            source = _pictures.pillow("this kind of image").Image.open(io.BytesIO(data))
            data = None
        super().__init__(data or _pictures.to_png(_pixels(source, normalize)), caption)


def _pixels(source: Any, normalize: bool) -> _pictures.Pixels:
    if _pictures.is_pil(source):
        return _pictures.from_pil(source)
    if (figure := _pictures.figure_of(source)) is not None:
        return _pictures.from_figure(figure)
    array = as_array(source)
    if not 2 <= array.ndim <= 4 or array.dtype.kind in "OSUc":
        raise ShapeError(f"expected an image, got {array.dtype} of shape {array.shape}")
    axes = "HW"
    if array.ndim > 2:
        may_lead, may_trail = array.shape[-3] <= 4, array.shape[-1] <= 4
        leads = may_lead and (is_torch(source) or not may_trail)
        axes = ("NCHW" if leads else "NHWC")[-array.ndim :]
    if array.dtype != np.uint8:
        array = _to_bytes(array, normalize)
    return _pictures.grid(_pictures.arrange(array, axes, "NHWC"))


def _to_bytes(array: NDArray[Any], normalize: bool) -> _pictures.Pixels:
    array = array.astype(np.float64)
    finite = array[np.isfinite(array)]
    if normalize and finite.size:
        low, high = finite.min(), finite.max()
        if low < 0:
            array = (array - low) / (high - low or 1) * 255
        elif high <= 1:
            array = array * 255
    return np.asarray(np.nan_to_num(array).clip(0, 255), np.uint8)


class Audio(_File):
    """From a sound file's path or bytes, or from samples: a vector, or a column for each channel.

    Samples run from -1 to 1, or over their whole type if that is int16 or int32.
    """

    _display = "audio"
    _families = ("audio",)

    def __init__(
        self, data_or_path: Any, sample_rate: float | None = None, caption: Any = None
    ) -> None:
        data = _read(data_or_path)
        super().__init__(_wav(data_or_path, sample_rate) if data is None else data, caption)


def _wav(sound: Any, sample_rate: float | None) -> bytes:
    if sample_rate is None or not sample_rate >= 1:
        raise InvalidError(f"samples need a positive sample_rate, got {sample_rate!r}")
    samples = np.atleast_1d(as_array(sound).squeeze())
    if samples.ndim > 2:
        raise ShapeError(f"expected samples, or samples by channels, got the shape {samples.shape}")
    if samples.ndim == 2 and len(samples) < samples.shape[1]:
        samples = samples.T
    if samples.dtype in (np.int16, np.int32):
        samples = samples >> (8 * samples.itemsize - 16)
    else:
        samples = np.nan_to_num(samples.astype(np.float64)).clip(-1, 1) * 32767
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setnchannels(samples.shape[1] if samples.ndim == 2 else 1)
        writer.setsampwidth(2)
        writer.setframerate(sample_rate)
        writer.writeframes(samples.astype(np.int16).tobytes())
    return file.getvalue()


class Video(_File):
    """From a video file's path or bytes. Frames, as TCHW or NTCHW, become a GIF."""

    _display = "video"
    _families = ("video", "image")

    def __init__(
        self,
        data_or_path: Any,
        caption: Any = None,
        fps: float | None = None,
        format: str | None = None,
    ) -> None:
        if (data := _read(data_or_path)) is None:
            frames = as_array(data_or_path)
            if frames.dtype != np.uint8:
                frames = _to_bytes(frames, normalize=True)
            axes = "NTCHW" if frames.ndim == 5 else "TCHW"
            data = _pictures.to_gif(_pictures.arrange(frames, axes, "NTHWC"), fps or 4)
        super().__init__(data, caption)


class Histogram(Media):
    """Of the finite values in `sequence`, or from the counts and edges of `numpy.histogram`."""

    def __init__(self, sequence: Any = None, np_histogram: Any = None, num_bins: int = 64) -> None:
        if np_histogram is None:
            if sequence is None:
                raise InvalidError("a Histogram needs values, or np_histogram=(counts, edges)")
            np_histogram = _displays.count_in_bins(sequence, num_bins)
        self._defined = _displays.histogram(*np_histogram)

    def _alone(self) -> Defined:
        return self._defined


class Table(Media):
    """From a DataFrame, or from `columns` and rows of `data`. Cells may be images and the like."""

    def __init__(
        self,
        columns: Any = None,
        data: Any = None,
        rows: Any = None,
        dataframe: Any = None,
        dtype: Any = None,
        optional: Any = True,
        allow_mixed_types: bool = False,
        log_mode: str | None = None,
    ) -> None:
        data = rows if data is None else data
        for given in (dataframe, data, columns):
            if hasattr(given, "itertuples"):
                # An index with a name holds data, as after groupby.
                named = any(name not in (None, *given.columns) for name in given.index.names)
                frame = given.reset_index() if named else given
                columns, data = frame.columns, frame.itertuples(index=False, name=None)
                break
        if columns is None:
            columns = ["Input", "Output", "Expected"]
        self.columns = list(columns)
        self.data: list[list[Any]] = []
        for row in () if data is None else data:
            self.add_data(*row)

    def add_data(self, *cells: Any) -> None:
        """Adds a row."""
        if len(cells) != len(self.columns):
            raise ShapeError(f"expected a cell for each of {self.columns}, got {len(cells)}")
        self.data.append(list(cells))

    def add_column(self, name: Any, data: Iterable[Any], optional: bool = False) -> None:
        """Adds a column, with a cell for each row."""
        cells = list(data)
        if not self.columns:
            self.data = [[] for _ in cells]
        if len(cells) != len(self.data):
            raise ShapeError(f"expected a cell for each of {len(self.data)} rows, got {len(cells)}")
        self.columns.append(name)
        for row, cell in zip(self.data, cells, strict=True):
            row.append(cell)

    def _alone(self) -> Defined:
        files: list[bytes] = []
        rows = [json.dumps(_cell(row, files), ensure_ascii=False) for row in self.data]
        return _displays.table([str(name) for name in self.columns], rows, files)


def _cell(value: Any, files: list[bytes]) -> Any:
    """As JSON holds it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, list | tuple):
        return [_cell(each, files) for each in value]
    if isinstance(value, dict):
        return json.dumps({str(key): _cell(each, files) for key, each in value.items()})
    if isinstance(value, _File):
        files.append(value.data)
        return {"file": len(files) - 1, "type": value._type, "caption": value.caption}
    if is_torch(value) or isinstance(value, np.ndarray | np.number | np.bool_):
        array = as_array(value)
        return _cell((array.astype(float) if array.dtype.char == "g" else array).tolist(), files)
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)
