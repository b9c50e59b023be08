"""A handle on an accumulator."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from tensord._definition import Definition
from tensord._handle import Handle

if TYPE_CHECKING:
    from tensord._client import Client


class Accumulator(Handle):
    """One tensor, or a tuple or record of them, into which each contribution is folded."""

    def __init__(
        self,
        client: "Client",
        name: str,
        op: str | None = None,
        definition: Definition | None = None,
        found: bool = False,
    ) -> None:
        # Each contribution names the op, which is all that many definitions say.
        plain = definition and not definition.spec and definition.options == {"op": op}
        self._open(client, name, None if plain else definition, found)
        self._op = op

    def add(
        self,
        value: Any,
        weight: float | None = None,
        *,
        indices: ArrayLike | None = None,
        wait: bool = True,
    ) -> int | None:
        """Returns the contributions so far, or None at once with `wait=False`.

        With `indices`, it folds into those places of the first axis, as `numpy.add.at` does.
        """
        options = {"op": self._op, "weight": weight, "indices": indices}
        return self._write("accumulate", value, options, wait)

    def take(self, count: int = 1, timeout: float | None = None) -> Any:
        """Waits for `count` contributions or more, then returns the value and starts again."""
        return self._client.take(self._name, count=count, timeout=timeout)["value"]

    def quantile(self, q: ArrayLike) -> Any:
        """For the op "quantiles": within 1% of the element at `q`, from 0 to 1, or at each."""
        return self._client.reduce(self._name, "quantile", q=q)

    def histogram(
        self, bins: int = 10, *, range: tuple[float, float] | None = None
    ) -> dict[str, Any]:
        """For the op "quantiles": `counts` and `edges` of the finite elements, each within 1%."""
        return self._client.histogram(self._name, bins=bins, range=range)

    @property
    def value(self) -> Any:
        """The fold so far, with no reset."""
        return self._client.values(self._name)

    @property
    def count(self) -> int:
        """The contributions since the last `take`."""
        return int(self.info["size"])

    @property
    def op(self) -> str:
        """How contributions are folded, such as "sum" or "mean"."""
        return str(self.info["op"])

    def __reduce__(self) -> tuple[Any, ...]:
        client = self._client._for_handles()
        return Accumulator, (client, self._name, self._op, self._definition, self._found)
