"""Rows that are lent to one consumer for the length of a `with` block."""

import os
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any

from tensord._errors import Error

if TYPE_CHECKING:
    from tensord._client import Client


class Claim:
    """It claims on entering, so one that is never entered holds nothing."""

    __slots__ = ("_client", "_name", "_number", "_options", "_pid", "_with_info")

    def __init__(self, client: "Client", name: str, info: bool, options: dict[str, Any]) -> None:
        self._client = client
        self._name = name
        self._with_info = info
        self._options = options

    def __enter__(self) -> Any:
        self._pid = os.getpid()
        lent = self._client._call("claim", (self._name,), self._options)
        self._number = lent.pop("claim")
        rows = lent.pop("rows")
        return (rows, lent) if self._with_info else rows

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not self._number or self._pid != os.getpid():  # A forked child has no say in it.
            return
        if kind is None:
            self._client._call("confirm", (self._name, self._number), {})
            return
        with suppress(Error):  # The claim then ends with its connection.
            self._client.unclaim(self._name, self._number)
