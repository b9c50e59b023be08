"""A handle on an accumulator."""

from typing import TYPE_CHECKING, Any

from tensord._handle import Handle

if TYPE_CHECKING:
    from tensord._client import Client


class Accumulator(Handle):
    """One tensor, or a tuple or record of them, into which each contribution is folded."""

    def __init__(self, client: "Client", name: str, op: str | None = None) -> None:
        self._client = client
        self._name = name
        self._op = op

    def add(self, value: Any, weight: float | None = None, *, wait: bool = True) -> int | None:
        """Returns the contributions so far, or None at once with `wait=False`."""
        return self._client.accumulate(self._name, value, op=self._op, weight=weight, wait=wait)

    def take(self, count: int = 1, timeout: float | None = None) -> Any:
        """Waits for `count` contributions or more, then returns the value and starts again."""
        return self._client.take(self._name, count=count, timeout=timeout)["value"]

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
        return str(self.info["op"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Accumulator, (self._client._for_handles(), self._name, self._op)
