"""The exceptions. Each derives from `Error`, and from the builtin that fits."""

import builtins
import functools


class Error(Exception):
    """Anything that tensord refuses or fails to do."""

    @functools.cached_property
    def data(self) -> dict[str, int | str]:
        """Figures for programs, such as `limit` and `max`. It may be empty."""
        return {}

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return Exception.__str__(self)


class InvalidError(Error, ValueError):
    """A bad argument or option, or the wrong kind of buffer."""


class NotFoundError(Error, KeyError):
    """There is no such buffer or run."""


class ExistsError(Error):
    """The name is taken by something that differs from what was asked for."""


class ShapeError(Error, ValueError):
    """A value's shape or members do not fit."""


class DTypeError(Error, TypeError):
    """A value cannot be a tensor, or its dtype cannot hold it."""


class LimitError(Error):
    """A limit on size, nesting or memory would be passed."""


class FullError(Error):
    """A buffer has no room for a write that cannot wait."""


class TimeoutError(Error, builtins.TimeoutError):
    """A wait ran out of time."""


class DeniedError(Error, PermissionError):
    """A right is lacking, a token or certificate is wrong, or the socket is not this user's."""


class StorageError(Error, OSError):
    """The daemon cannot write its journal."""


class RangeError(Error, IndexError):
    """An index or axis is out of bounds, there are no rows, or a result overflows."""


class ProtocolError(Error):
    """The other side does not speak tensord's protocol."""


class ConnectionError(Error, builtins.ConnectionError):
    """The daemon cannot be reached, or the client is closed."""


# The extension raises these for td_code's numbers, and Error for one that it does not know.
BY_CODE: dict[int, type[Error]] = {
    1: InvalidError,
    2: InvalidError,
    3: NotFoundError,
    4: ExistsError,
    5: ShapeError,
    6: DTypeError,
    7: LimitError,
    8: TimeoutError,
    9: DeniedError,
    10: StorageError,
    11: RangeError,
    12: ProtocolError,
    13: FullError,
    100: ConnectionError,
}

for _class in (Error, *BY_CODE.values()):
    _class.__module__ = "tensord"
