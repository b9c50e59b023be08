"""Every line, in the order of the table."""

from . import (
    allreduce,
    bridge,
    c_clients,
    dashboard,
    files,
    footprint,
    history_reads,
    history_size,
    python_arrays,
    python_log,
    python_rows,
    queries,
    restart,
    scaling,
    windows,
)

LINES = [
    *c_clients.LINES,
    *python_rows.LINES,
    *python_log.LINES,
    *python_arrays.LINES,
    *windows.LINES,
    *allreduce.LINES,
    *queries.LINES,
    *footprint.LINES,
    *restart.LINES,
    *history_size.LINES,
    *history_reads.LINES,
    *dashboard.LINES,
    *files.LINES,
    *bridge.LINES,
    *scaling.LINES,
]
