"""Finding runs by their settings."""

import json
import random
import sqlite3
from contextlib import closing
from functools import partial

from ..line import OURS, Figures, Line, Target
from ..site import timed

WHERE = "optimizer=adam lr<0.001 batch_size=64"
SELECT = """
    SELECT name, attrs, metrics FROM runs WHERE json_extract(attrs, '$.optimizer') = 'adam'
    AND json_extract(attrs, '$.lr') < 0.001 AND json_extract(attrs, '$.batch_size') = 64
"""


def settings(chance):
    return {
        "model": chance.choice(["resnet50", "vit-b16", "convnext"]),
        "dataset": "imagenet",
        "optimizer": chance.choice(["adam", "sgd", "lion", "adafactor"]),
        "lr": 10 ** chance.uniform(-4, 0),
        "batch_size": chance.choice([16, 32, 64, 128, 256]),
        "weight_decay": chance.random() / 10,
        "epochs": 90,
        "seed": chance.randrange(1000),
        "amp": chance.random() < 0.5,
        "schedule": {"kind": "cosine", "warmup": 500},
        "tags": ["sweep", "baseline"],
    }


def where(site):
    td, chance = site.client(), random.Random(0)
    for n in range(site.size(10_000)):
        td.set_run(f"sweep/{n:05}", settings(chance))
        td.log(f"sweep/{n:05}", {"loss": chance.random(), "acc": chance.random()})
    database = site.enter_context(closing(sqlite3.connect(":memory:")))
    database.execute("CREATE TABLE runs (name TEXT PRIMARY KEY, attrs TEXT, metrics TEXT)")
    rows = [
        (run["name"], json.dumps(run["attrs"]), json.dumps(run["metrics"])) for run in td.runs()
    ]
    with database:
        database.executemany("INSERT INTO runs VALUES (?, ?, ?)", rows)

    def theirs():
        return [
            {"name": name, "attrs": json.loads(attrs), "metrics": json.loads(metrics)}
            for name, attrs, metrics in database.execute(SELECT)
        ]

    expected = theirs()

    def check(runs):
        return [{key: run[key] for key in ("name", "attrs", "metrics")} for run in runs] == expected

    sides = {
        OURS: partial(timed, partial(td.runs, where=WHERE), check),
        "SQLite": partial(timed, theirs, check),
    }
    return Figures.of(site.alternate(sides))


LINES = [
    Line(
        "query.runs",
        "Filter 10,000 runs",
        Target(0.5),
        "Three terms over eleven attrs keep one run in 80, until Python holds their attrs and "
        "summaries, against in-process SQLite in memory, with the attrs as JSON.",
        where,
    )
]
