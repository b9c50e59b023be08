"""From arrays, PIL images and figures to encoded pictures."""

import io
import math
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord._errors import InvalidError, ShapeError
from tensord._extras import how_to_install, is_instance

Pixels = NDArray[np.uint8]

_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_GRID_COLUMNS = 8


def pillow(purpose: str) -> Any:
    try:
        import PIL.Image
        import PIL.ImageDraw
    except ImportError as error:
        raise ImportError(f"{purpose} needs Pillow; {how_to_install('media')}") from error
    return PIL


def arrange(array: NDArray[Any], axes: str, wanted: str) -> Pixels:
    """With the axes `wanted`, of which N and C may be missing. uint8 runs to 255, the rest to 1."""
    axes = axes.upper()
    missing = "".join(axis for axis in "NC" if axis not in axes)
    if array.ndim != len(axes) or sorted(axes + missing) != sorted(wanted):
        raise ShapeError(f"an image of shape {array.shape} does not have the axes {axes!r}")
    order = [(axes + missing).index(axis) for axis in wanted]
    array = np.transpose(array[(..., *[None] * len(missing))], order)
    height, width, channels = array.shape[-3:]
    if channels not in _PNG_COLOR_TYPES or not array.size:
        raise ShapeError(
            f"expected an image with 1 to 4 channels, got {height} by {width} with {channels}; "
            f"is dataformats={axes!r} right?"
        )
    if array.dtype != np.uint8:
        array = np.nan_to_num(array.astype(np.float32)).clip(0, 1) * 255
    return array.astype(np.uint8)


def grid(batch: Pixels, columns: int = _GRID_COLUMNS) -> Pixels:
    """One picture of a batch of NHWC."""
    count, height, width, channels = batch.shape
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    cells = np.pad(batch, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    cells = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return cells.reshape(rows * height, columns * width, channels)


def is_pil(value: Any) -> bool:
    return is_instance(value, "PIL.Image", "Image")


def from_pil(image: Any) -> Pixels:
    if image.mode not in ("L", "LA", "RGB", "RGBA"):
        clear = "transparency" in image.info or "A" in image.mode.upper().replace("LAB", "")
        image = image.convert("RGBA" if clear else "RGB")
    return np.atleast_3d(np.asarray(image))


def figure_of(value: Any) -> Any:
    """The Matplotlib figure of a figure, of axes or of pyplot. None for anything else."""
    if getattr(value, "__name__", None) == "matplotlib.pyplot":
        return value.gcf()
    figure = getattr(value, "figure", None)
    return figure if is_instance(figure, "matplotlib.figure", "Figure") else None


def from_figure(figure: Any) -> Pixels:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    own = figure.canvas
    try:
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]
    finally:
        figure.set_canvas(own)


def _to_pil(pixels: Pixels, purpose: str) -> Any:
    plane = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    return pillow(purpose).Image.fromarray(plane).convert("RGB")


def with_boxes(
    pixels: Pixels, boxes: NDArray[Any], labels: Sequence[Any] | None, scale: float
) -> Pixels:
    """Each box is its left, top, right and bottom."""
    image = _to_pil(pixels, "drawing boxes")
    pen = pillow("drawing boxes").ImageDraw.Draw(image)
    for index, (left, top, right, bottom) in enumerate(box[:4].tolist() for box in boxes):
        corners = [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]
        pen.line(corners, fill="red", width=2)
        if labels is not None:
            pen.rectangle(pen.textbbox((left, top), str(labels[index])), fill="red")
            pen.text((left, top), str(labels[index]), fill="black")
    return from_pil(image.resize([max(1, int(side * scale)) for side in image.size]))


def to_gif(videos: Pixels, fps: float) -> bytes:
    """Of a batch of NTHWC, which play side by side."""
    if not fps > 0:
        raise InvalidError(f"expected a positive fps, got {fps!r}")
    columns = math.ceil(math.sqrt(len(videos)))
    first, *rest = (_to_pil(grid(frame, columns), "a GIF") for frame in videos.swapaxes(0, 1))
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
    return file.getvalue()


def to_png(pixels: Pixels) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOR_TYPES[channels], 0, 0, 0)
    # Each line starts with its filter, and 0 is none.
    lines = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(lines.tobytes())), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)
