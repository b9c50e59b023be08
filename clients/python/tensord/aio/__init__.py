"""tensord for asyncio: the plain client's calls and handles, to be awaited."""

from tensord.aio._client import Client, connect
from tensord.aio._handles import Accumulator, Buffer, Run

__all__ = ["Accumulator", "Buffer", "Client", "Run", "connect"]
