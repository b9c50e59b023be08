"""TensorBoard's writer, on a run."""

import os
import socket
import struct
import time
import zlib
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tensord._client import Client, connect
from tensord._errors import ShapeError
from tensord._ragged_value import Ragged
from tensord._values import as_array

_DEFAULT_BINS = 30
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels


class SummaryWriter:
    """Stands in for `torch.utils.tensorboard.SummaryWriter`. `log_dir` names the run.

    `purge_step` rewinds the run. `max_queue`, `flush_secs` and `filename_suffix` are ignored,
    since nothing is queued in this process.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
        *,
        client: Client | None = None,
    ) -> None:
        if not log_dir:
            log_dir = f"runs/{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = os.fspath(log_dir)
        self._run = (client or connect()).run(self.log_dir, resume_step=purge_step)
        self._next_steps: dict[str, int] = {}

    def get_logdir(self) -> str:
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        if type(scalar_value) is not float:
            scalar_value = _scalar(tag, scalar_value)
        self._run.log({tag: scalar_value}, global_step, time=walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        scalars = {tag: _scalar(tag, value) for tag, value in tag_scalar_dict.items()}
        self._run.log({main_tag: scalars}, global_step, time=walltime)

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        self._run.log({tag: text_string}, global_step, time=walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """`bins` is as in `numpy.histogram`. Values that are not finite are left out."""
        elements = as_array(values).astype(np.float64)
        elements = elements[np.isfinite(elements)]
        if isinstance(bins, str) and bins == "tensorflow":
            bins = _DEFAULT_BINS
        counts, edges = np.histogram(elements, bins)
        if max_bins is not None and len(counts) > max_bins:
            counts, edges = np.histogram(elements, max_bins)
        columns = {"counts": counts, "edges": edges.astype(np.float64)}
        value = {name: Ragged(flat, [[0, len(flat)]]) for name, flat in columns.items()}
        self._add_row(tag, value, "histogram", global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """`uint8` runs from 0 to 255, and any other dtype from 0 to 1."""
        png = _encode_png(_pixels(as_array(img_tensor), dataformats.upper()))
        self._add_row(tag, [png], "image", global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, Any] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Sets attrs and logs metrics, in this run or else in `log_dir/run_name`."""
        run = self._run.client.run(f"{self.log_dir}/{run_name}") if run_name else self._run
        run.set_attrs(hparam_dict)
        run.log({tag: _scalar(tag, value) for tag, value in metric_dict.items()}, global_step)

    def _add_row(
        self, tag: str, value: Any, display: str, step: int | None, walltime: float | None
    ) -> None:
        step = self._next_steps.get(tag, 0) if step is None else step
        when = time.time() if walltime is None else walltime
        rows = {"step": [step], "time": [when], "worker": [0], "value": value}
        self._run.client.log_rows(self.log_dir, tag, rows, attrs={"display": display})
        self._next_steps[tag] = step + 1

    def flush(self) -> None:
        self._run.flush()

    def close(self) -> None:
        """Flushes and disconnects. As with TensorBoard's, the writer may be used again."""
        try:
            self.flush()
        finally:
            self._run._rest()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()


def _scalar(tag: str, value: Any) -> Any:
    if isinstance(value, float | int):
        return value
    array = as_array(value)
    if array.size != 1 or array.dtype.kind in "OSUc":
        raise ShapeError(f"{tag!r}: expected one number, got {array.dtype} of shape {array.shape}")
    return array.item()


def _pixels(image: NDArray[Any], axes: str) -> NDArray[np.uint8]:
    """The image as height, width and channels. A batch is laid side by side."""
    if image.ndim != len(axes) or "".join(sorted(axes)) not in ("HW", "CHW", "HNW", "CHNW"):
        raise ShapeError(f"an image of shape {image.shape} does not have the axes {axes!r}")
    missing = "".join(axis for axis in "NC" if axis not in axes)
    order = [(axes + missing).index(axis) for axis in "HNWC"]
    image = np.transpose(image[(..., *[None] * len(missing))], order)
    height, count, width, channels = image.shape
    if channels not in _PNG_COLOR_TYPES or not image.size:
        raise ShapeError(
            f"expected an image with 1 to 4 channels, got {height} by {width} with {channels}; "
            f"is dataformats={axes!r} right?"
        )
    if image.dtype != np.uint8:
        image = np.nan_to_num(image.astype(np.float32)).clip(0, 1) * 255
    return image.astype(np.uint8).reshape(height, count * width, channels)


def _encode_png(pixels: NDArray[np.uint8]) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOR_TYPES[channels], 0, 0, 0)
    # Each line starts with its filter, and 0 is none.
    lines = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(lines.tobytes())), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)
