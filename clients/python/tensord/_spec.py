"""What one row is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensord import _dtypes, _native
from tensord._errors import DTypeError, InvalidError
from tensord._values import Typed, as_array, to_value


class Spec:
    """XLA's shape: an element type, dimensions and a layout, or `Spec("tuple", [specs])`."""

    __slots__ = ("_members", "_wire")

    def __init__(
        self, element_type: Any, dimensions: Sequence[Any], layout: Sequence[int] | None = None
    ) -> None:
        self._members: tuple[Spec, ...] | None = None
        if isinstance(element_type, str) and element_type == "tuple":
            self._members = tuple(dimensions) if np.iterable(dimensions) else None
            if self._members is None or not all(
                isinstance(member, Spec) for member in self._members
            ):
                raise InvalidError(f"a tuple's members must be Specs, got {dimensions!r}")
            if layout is not None:
                raise InvalidError("a tuple has no layout")
            wire: dict[str, Any] = {"tuple": [member._wire for member in self._members]}
        elif element_type is None or dimensions is None:
            raise InvalidError("a Spec needs an element type and dimensions")
        else:
            wire = array_spec(element_type, dimensions, layout)
        self._wire: dict[str, Any] = _native.check_spec(wire)

    @classmethod
    def from_pyval(cls, pyval: Any) -> "Spec":
        """The spec of an array, in Fortran order if it is, or of nested tuples of arrays."""
        if isinstance(pyval, tuple):
            return cls("tuple", [cls.from_pyval(member) for member in pyval])
        array = as_array(pyval)
        packable = to_value(array if isinstance(pyval, list | str | bytes | int | float) else pyval)
        if not isinstance(packable, Typed | np.ndarray):
            raise DTypeError(f"expected numbers or text, got an array of {array.dtype}")
        fortran = np.isfortran(array) and array.dtype.kind not in "OUST"
        return cls(packable.dtype, array.shape, list(range(array.ndim)) if fortran else None)

    def is_tuple(self) -> bool:
        """Whether it has members, and is no array."""
        return self._members is not None

    def tuple_shapes(self) -> list["Spec"]:
        """The specs of a tuple's members."""
        if self._members is None:
            raise InvalidError("only a tuple has tuple_shapes(); an array has dimensions()")
        return list(self._members)

    def element_type(self) -> np.dtype[Any] | str:
        """A NumPy dtype, or "string", "bytes" or "tuple"."""
        return "tuple" if self.is_tuple() else _dtypes.describe(self._wire["dtype"])

    def dimensions(self) -> list[int | str | None]:
        """The lengths of an array's axes."""
        if self.is_tuple():
            raise InvalidError("a tuple has no dimensions(); its tuple_shapes() do")
        return list(self._wire["shape"])

    def layout(self) -> list[int] | None:
        """The dimensions from minor to major, or None for a tuple."""
        if self.is_tuple():
            return None
        return list(self._wire.get("layout", reversed(range(len(self._wire["shape"])))))

    def __eq__(self, other: object) -> bool:
        return self._wire == other._wire if isinstance(other, Spec) else NotImplemented

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        if self._members is not None:
            return f"Spec('tuple', {list(self._members)})"
        return f"Spec({', '.join(map(repr, self._wire.values()))})"


def array_spec(dtype: Any = None, shape: Any = None, layout: Any = None) -> dict[str, Any]:
    spec = {
        "dtype": None if dtype is None else _dtypes.name_of(dtype),
        "shape": [shape] if isinstance(shape, int | np.integer) else shape,
        "layout": layout,
    }
    return {key: value for key, value in spec.items() if value is not None}


def from_keywords(spec: Any, shape: Any, dtype: Any, layout: Any) -> dict[str, Any]:
    wire = array_spec(dtype, shape, layout)
    if spec is not None and wire:
        raise InvalidError("give either a spec, or a shape and a dtype, not both")
    return wire if spec is None else to_wire(spec)


def to_wire(spec: Any) -> dict[str, Any]:
    """The protocol's form of any way to write a spec."""
    if isinstance(spec, Spec):
        return spec._wire
    if isinstance(spec, Mapping):
        return _from_mapping(spec)
    if not isinstance(spec, tuple | list):
        return array_spec(spec)
    if len(spec) == 2 and _is_dtype(spec[0]) and _is_shape(spec[1]):
        return array_spec(*spec)
    return {"tuple": [to_wire(member) for member in spec]}


def _from_mapping(spec: Mapping[str, Any]) -> dict[str, Any]:
    if spec.keys() == {"record"} and isinstance(spec["record"], Mapping):
        spec = spec["record"]
    elif spec.keys() == {"tuple"} and isinstance(spec["tuple"], list | tuple):
        return {"tuple": [to_wire(member) for member in spec["tuple"]]}
    elif (
        spec.keys() <= {"dtype", "shape", "layout"}
        and _is_dtype(spec.get("dtype"))
        and _is_shape(spec.get("shape"))
        and _is_shape(spec.get("layout"))
    ):
        return array_spec(**spec)
    return {"record": {name: to_wire(member) for name, member in spec.items()}}


def _is_dtype(value: Any) -> bool:
    return not isinstance(value, Spec | Mapping | tuple | list)


def _is_shape(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(isinstance(length, int | float | np.number | str | None) for length in value)
    return isinstance(value, int | np.integer | None)
