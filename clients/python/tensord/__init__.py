"""Named, growable tensor buffers, accumulators and metrics, shared between processes."""

import importlib as _importlib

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
    """These need extras or are slow to import, so they come on first use."""
    if name not in ("aio", "huggingface", "keras", "lightning", "torch", "wandb"):
        raise AttributeError(f"module 'tensord' has no attribute {name!r}")
    return _importlib.import_module(f"tensord.{name}")
