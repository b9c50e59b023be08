"""TensorFlow Privacy's TensorBuffer, shared by name."""

import uuid
from collections.abc import Iterable
from typing import Any

from tensord import shapes
from tensord._client import Client, connect
from tensord._errors import ShapeError


class TensorBuffer:
    """Rows of one shape and dtype, with a capacity that doubles when it is reached.

    With no name it gets a unique one, and goes when its client closes.
    """

    def __init__(
        self,
        capacity: int,
        shape: Iterable[int | None],
        dtype: Any = "int32",
        name: str | None = None,
        *,
        client: Client | None = None,
    ) -> None:
        if not (dimensions := shapes.as_list(shape)):
            raise ShapeError("the shape cannot be scalar; use [1] for rows of one element")
        self._buffer = (client or connect()).buffer(
            f"TensorBuffer/{uuid.uuid4().hex}" if name is None else name,
            shape=dimensions,
            dtype=dtype,
            capacity=capacity,
            temporary=name is None,
        )

    def append(self, value: Any) -> None:
        """Adds one row of the buffer's shape."""
        self._buffer.append(value)

    @property
    def name(self) -> str:
        """Its name in the daemon."""
        return self._buffer.name

    @property
    def values(self) -> Any:
        """The rows so far, as one array."""
        return self._buffer.values

    @property
    def current_size(self) -> int:
        """The number of rows."""
        return len(self._buffer)

    @property
    def capacity(self) -> int:
        """A count of rows that doubles when it is reached."""
        return self._buffer.capacity
