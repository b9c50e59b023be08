"""Loopback ports for servers that must be told theirs."""

import socket
from contextlib import contextmanager


@contextmanager
def reserved_port():
    """Refuses connections until a server with SO_REUSEADDR listens. Nobody else is handed it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
