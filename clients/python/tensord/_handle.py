"""What buffers and accumulators have in common."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensord import _dtypes, _native, _older
from tensord._definition import DefinedName, Definition
from tensord._errors import DTypeError, ExistsError, NotFoundError
from tensord._reprs import Shown

if TYPE_CHECKING:
    from tensord._client import Client


class Handle(Shown):
    """A name in a daemon. It holds no data, so every property asks the daemon."""

    _trusted = (0, 0.0)  # for _older.py
    _writers_wait = False

    def _open(
        self, client: "Client", name: str, definition: Definition | None, found: bool
    ) -> None:
        """`found` says that the definition is the buffer's as it was met, not the caller's."""
        self._client = client
        self._name = name
        self._found = found
        self._target = DefinedName(name)
        self._define(definition)

    def _define(self, definition: Definition | None) -> None:
        self._definition = definition
        self._target.spec = definition.spec if definition else {}
        if definition and definition.options.get("temporary"):
            self._client._has_temporaries = True

    def _amend(self, option: str, value: Any) -> None:
        if (known := self._definition) or value:
            spec, kept = (known.spec, known.options) if known else ({}, {})
            self._define(Definition.of(spec, {**kept, option: value}))

    def _restore(self) -> None:
        if definition := self._definition:
            with suppress(ExistsError):  # Another has made it again first.
                self._client.call("create", self._name, definition.spec, **definition.options)

    def _restore_if_gone(self) -> None:
        _older.restore_if_gone(self)

    def _write(self, method: str, value: Any, options: Any, wait: bool) -> int | None:
        """A write that makes a missing buffer by the definition.

        One that waits is told if the buffer is missing, so only the rest need carry it.
        """
        client, definition = self._client, self._definition
        arguments = self._target, value
        if self._writers_wait:
            if not wait:  # Nothing may wait in the ring.
                self._write(method, value, options, True)
                return None
            if client._deadline and options.get("timeout") is None:
                options["timeout"] = math.inf  # which tells the wait from a silent daemon
        if definition and options.get("create") in (None, True):
            carried = _native.takes_definitions(client)
            if wait and (carried or method != "accumulate"):
                options["create"] = False
                try:
                    return client._write(method, arguments, options, True)
                except NotFoundError:
                    self._restore()
            elif not carried:
                self._restore_if_gone()
            options["create"] = definition.packed if carried else None
        count: int | None = client._call(method, arguments, options, wait)
        return count

    @property
    def client(self) -> "Client":
        """The client that it came from."""
        return self._client

    @property
    def name(self) -> str:
        """Its name in the daemon."""
        return self._name

    @property
    def info(self) -> dict[str, Any]:
        """As `Client.info`."""
        return self._client.info(self._name)

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy; `set_attrs` changes them."""
        attrs: dict[str, Any] = self.info["attrs"]
        return attrs

    def set_attrs(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Merges `attrs` in, and returns them all. None removes a key."""
        return self._client.set_attrs(self._name, attrs)

    def set_ttl(self, ttl: float | None) -> None:
        """Has it deleted `ttl` seconds after its last write, or with None, never."""
        self._client.set_ttl(self._name, ttl)
        self._amend("ttl", ttl)

    @property
    def shape(self) -> Any:
        """A tuple with None where ragged, or None while the rank is unknown.

        For a record it is a dict of shapes, and for a tuple a tuple of them.
        """
        return _as_tuples(self._client.shape(self._name))

    @property
    def dtype(self) -> Any:
        """A NumPy dtype, "string", "bytes", or None while unknown; nested as `shape` is."""
        return _dtype_of(self.info["spec"])

    def delete(self) -> bool:
        """Deletes it from the daemon, and says whether it existed."""
        # To delete what one has only found is to start afresh.
        if self._found:
            self._define(None)
        return self._client.delete(self._name)

    def flush(self, *, sync: bool = False) -> None:
        """As `Client.flush`."""
        self._client.flush(sync=sync)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        values = self._client.values(self._name)
        if not isinstance(values, np.ndarray | np.generic):
            kind = type(values).__name__
            member = f", or pick a member, as in [{[*values][-1]!r}]" if kind == "dict" else ""
            raise DTypeError(
                f"{self._name!r} reads as a {kind}, not one array; use .values{member}"
            )
        return np.asarray(values, dtype)

    def __bool__(self) -> bool:
        return True


def _as_tuples(shape: Any) -> Any:
    if isinstance(shape, dict):
        return {name: _as_tuples(member) for name, member in shape.items()}
    return tuple(map(_as_tuples, shape)) if isinstance(shape, list) else shape


def _dtype_of(spec: dict[str, Any]) -> Any:
    if "record" in spec:
        return {name: _dtype_of(member) for name, member in spec["record"].items()}
    if "tuple" in spec:
        return tuple(map(_dtype_of, spec["tuple"]))
    return _dtypes.describe(spec["dtype"]) if "dtype" in spec else None
