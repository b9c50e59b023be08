"""What a handle says of its buffer, so that a write can make the buffer again."""

from collections.abc import Mapping
from typing import Any, Self

from tensord import _native

_Map = dict[str, Any]


class Definition:
    """A spec and the options of `create`, as one packed map. It never changes."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        self.options: _Map = _native.unpack(packed)
        self.spec: _Map = self.options.pop("spec", {})

    @classmethod
    def of(cls, spec: _Map, options: Mapping[str, Any]) -> Self | None:
        """None if there is nothing to say."""
        made = cls(_native.pack_options({"spec": spec or None, **options, "exist_ok": None}))
        return made if made.spec or made.options else None

    @classmethod
    def found(cls, info: _Map) -> Self | None:
        """For a handle that defines nothing itself. Attrs and capacity change, so they are not
        taken, and only its run can make a metric."""
        if info["kind"] == "metric":
            return None
        options = {"max_rows": info["max_rows"], "op": info["op"], **info.get("settings", {})}
        # In a buffer that has only just been made, `persist` tells of the daemon's default.
        if not info["persist"] and (info["spec"] or info["max_rows"] or info.get("settings")):
            options["persist"] = False
        return cls.of(info["spec"], options)

    @property
    def makes_writers_wait(self) -> bool:
        return self.options.get("on_full") == "wait" or "samples_per_insert" in self.options

    def for_dense_rows(self) -> tuple[bytes, str | None, tuple[Any, ...] | None]:
        """What a row of this dtype and shape need carry, since it tells the rest itself."""
        if not self.spec.keys() <= {"dtype", "shape"}:
            return self.packed, None, None
        shape = self.spec.get("shape")
        brief = _native.pack_options(self.options) if self.options else b""
        return brief, self.spec.get("dtype"), None if shape is None else tuple(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return Definition, (self.packed,)


class DefinedName(str):
    """A name whose `spec` says how to send a tuple while the buffer is missing."""

    spec: _Map
