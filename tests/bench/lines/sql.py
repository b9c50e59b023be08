"""DuckDB over a buffer's Arrow stream."""

from functools import partial

import numpy as np

from ..line import OURS, Figures, Line, Target
from ..site import timed

GROUPS = 1000
# Such rows lie mostly in small pages, which take longer to map.
TRICKLED = "written 10,000 at a time"
QUERY = "SELECT label, count(*), avg(loss) FROM {} WHERE loss > 2 GROUP BY label ORDER BY label"


def group_by(site):
    import duckdb
    import pyarrow as pa

    td, count, rng = site.client(), site.size(10_000_000), np.random.default_rng(0)
    records = {
        "id": np.arange(count),
        "label": rng.integers(GROUPS, size=count, dtype=np.int32),
        "loss": rng.exponential(2, count).astype(np.float32),
    }
    batches = pa.table(records).to_batches(1 << 18)
    td.extend("losses", records)
    for batch in pa.table(records).to_batches(10_000):
        td.extend("trickled", {name: batch[name].to_numpy() for name in records})
    kept = records["loss"] > 2
    counts = np.bincount(records["label"][kept])
    means = np.bincount(records["label"][kept], records["loss"][kept]) / counts
    check = partial(np.allclose, np.column_stack([np.arange(GROUPS), counts, means]))

    database = site.enter_context(duckdb.connect())
    database.register("buffer", td["losses"])
    database.register("trickled", td["trickled"])
    database.register("own", pa.Table.from_batches(batches))
    database.register("whole", pa.table(records))
    # DuckDB may leave a table's filter to pyarrow, but never a stream's.
    database.register("streamed", Stream(pa.Table.from_batches(batches)))

    def side(table):
        return partial(timed, lambda: database.sql(QUERY.format(table)).fetchall(), check, 3)

    sides = {
        OURS: side("buffer"),
        "Arrow table": side("own"),
        "Arrow table of one batch": side("whole"),
        "Arrow table as a stream": side("streamed"),
    }
    taken = site.alternate({**sides, TRICKLED: side("trickled")}, rounds=9)
    context = {TRICKLED: taken.pop(TRICKLED)}
    return Figures.of(taken, context=context)


class Stream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


LINES = [
    Line(
        "sql.group_by",
        "DuckDB: filter and group 10 million records",
        Target(1.2),
        "The count and mean of 1,000 groups, of the records that pass a filter, a third. DuckDB "
        "reads a buffer that was written at once, against the same columns in an Arrow table in "
        "its own process.",
        group_by,
    )
]
