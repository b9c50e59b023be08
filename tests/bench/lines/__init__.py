"""Every line, in the order of the table."""

from . import c_clients, footprint, queries, restart

LINES = [line for part in (c_clients, footprint, queries, restart) for line in part.LINES]
