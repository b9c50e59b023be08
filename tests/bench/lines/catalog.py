"""What calls that go through many names do to other clients."""

from functools import partial

import numpy as np

from support.daemon import wait_until
from support.wire import tensor

from ..line import Figures, Line, Target
from .large_values import probing

KEYS_PER_LOG = 100


def start(site):
    daemon = site.daemon("--max-buffers", "2000000")
    return site.enter_context(probing(daemon.address)), site.enter_context(daemon.connect())


def wait_during(prober, work):
    prober()
    assert work(), "a wrong result"
    return prober()


def worst_of(site, sides):
    taken = site.alternate(sides)
    return Figures(max(taken.values()), {"5 ms": 5e-3}, context=taken)


def listing(site):
    prober, wire = start(site)
    count = site.size(1_000_000)
    for n in range(count):
        wire.notify("create", f"shard/{n}/rows", {})
    wire.call("flush")
    last = f"*/{count - 1}/rows"
    work = partial(wait_during, prober, lambda: len(wire.call("list", pattern=last)) == 1)
    return worst_of(site, {"list": work})


def finding_runs(site):
    prober, wire = start(site)
    count = site.size(100_000)
    for n in range(count):
        wire.notify("set_run", f"sweep/{n}", {"seed": n, "optimizer": "adam"})
        wire.notify("log", f"sweep/{n}", {"loss": 1 / (1 + n)})
    wire.call("flush")

    def finds_the_last(options):
        return wire.call("runs", **options)[0]["name"] == f"sweep/{count - 1}"

    asked = {"pattern": f"*/{count - 1}", "where": f"seed={count - 1}", "order": "loss"}
    return worst_of(
        site,
        {
            option: partial(wait_during, prober, partial(finds_the_last, {option: text}))
            for option, text in asked.items()
        },
    )


def deleting(site):
    prober, wire = start(site)
    steps = np.arange(site.size(10_000))
    numbers = tensor(steps, "float64")
    worker = tensor(0 * steps, "int32")
    rows = {"step": tensor(steps), "time": numbers, "worker": worker, "value": numbers}

    def log_wide():
        for first in range(0, site.size(100_000), KEYS_PER_LOG):
            wire.notify("log", "run", {f"m{first + n}": 1.0 for n in range(KEYS_PER_LOG)})

    def log_long():
        for n in range(500):
            wire.notify("log_rows", "run", f"m{n}", rows)

    def expire():
        wire.call("set_run_ttl", "run", 0.05)
        return wait_until(lambda: not wire.call("list", pattern="run/*", limit=1))

    def side(log, remove):
        log()
        wire.call("flush")
        return wait_during(prober, remove)

    delete = partial(wire.call, "delete_run", "run")
    sides = {"wide": (log_wide, delete), "long": (log_long, delete), "expired": (log_wide, expire)}
    return worst_of(site, {name: partial(side, *works) for name, works in sides.items()})


PROBE = "The slowest of one process's appends, a millisecond apart, while another"
WORST = "Each is the median of five, and the worst counts."

LINES = [
    Line(
        "catalog.wait.list",
        "Worst wait beside a wildcard list",
        Target(1),
        f"{PROBE} finds one of a million buffers by a pattern that starts with `*`. It is the "
        "median of five.",
        listing,
    ),
    Line(
        "catalog.wait.runs",
        "Worst wait beside a search of runs",
        Target(1),
        f"{PROBE} goes through 100,000 runs by `pattern`, `where` or `order`. {WORST}",
        finding_runs,
    ),
    Line(
        "catalog.wait.delete",
        "Worst wait beside deleting a large run",
        Target(1),
        f"{PROBE} deletes a run of 100,000 metrics or one of 500 with 10,000 rows each, or the "
        f"first expires. {WORST}",
        deleting,
    ),
]
