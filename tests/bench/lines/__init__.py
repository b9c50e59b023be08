"""Every line, in the order of the table."""

from . import (
    allreduce,
    c_clients,
    footprint,
    python_arrays,
    python_log,
    python_rows,
    queries,
    restart,
)

LINES = [
    *c_clients.LINES,
    *python_rows.LINES,
    *python_log.LINES,
    *python_arrays.LINES,
    *allreduce.LINES,
    *queries.LINES,
    *footprint.LINES,
    *restart.LINES,
]
