"""Named, growable tensor buffers, accumulators and metrics, shared between processes."""

from tensord import _native, ragged, shapes
from tensord._accumulator import Accumulator
from tensord._buffer import Buffer
from tensord._client import Client, connect
from tensord._errors import (
    ConnectionError,
    DeniedError,
    DTypeError,
    Error,
    ExistsError,
    FullError,
    InvalidError,
    LimitError,
    NotFoundError,
    ProtocolError,
    RangeError,
    ShapeError,
    StorageError,
    TimeoutError,
)
from tensord._media import Audio, Histogram, Image, Table, Video
from tensord._ragged_value import Ragged
from tensord._run import Run
from tensord._serve import serve
from tensord._spec import Spec
from tensord._summary import SummaryWriter
from tensord._tensor_buffer import TensorBuffer

__version__ = _native.VERSION

__all__ = [
    "Accumulator",
    "Audio",
    "Buffer",
    "Client",
    "ConnectionError",
    "DTypeError",
    "DeniedError",
    "Error",
    "ExistsError",
    "FullError",
    "Histogram",
    "Image",
    "InvalidError",
    "LimitError",
    "NotFoundError",
    "ProtocolError",
    "Ragged",
    "RangeError",
    "Run",
    "ShapeError",
    "Spec",
    "StorageError",
    "SummaryWriter",
    "Table",
    "TensorBuffer",
    "TimeoutError",
    "Video",
    "connect",
    "ragged",
    "serve",
    "shapes",
]


def __getattr__(name: str) -> object:
    """PyTorch is slow to import, and optional, so `tensord.torch` comes on first use."""
    if name != "torch":
        raise AttributeError(f"module 'tensord' has no attribute {name!r}")
    import tensord.torch

    return tensord.torch
