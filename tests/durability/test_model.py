"""Where rows lie changes no answer. TD_TEST_SEEDS=N tries N seeds, and A:B those from A up to B."""

import os
import re
from contextlib import closing

import pytest

from durability.disk import files
from durability.model.mix import Mix
from durability.model.pair import Pair
from support.places import ROOT
from support.resting import SOON_IDLE, row_files

MEMORY = 16 << 20
SEEDS = range(*map(int, os.environ.get("TD_TEST_SEEDS", "1").split(":")))

# These are about a connection, and not about what is stored.
UNTRIED_OPTIONS = {"hello": {"token", "errors"}, "create": {"op", "temporary"}}
# These have seeded tests of their own.
UNTRIED_OPTIONS["create"] |= {"episode", "on_full"}
UNTRIED_OPTIONS["create"] |= {"sample_after", "samples_per_insert", "sample_slack"}


def method_table():
    """Each method's options."""
    rows = re.split(r"\n    METHOD\(\w+, ", (ROOT / "protocol" / "methods.c").read_text())[1:]
    return {
        row.split('"')[1]: {name.lower() for name in re.findall(r"TD_OPT_(\w+)", row)}
        for row in rows
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_daemon_with_a_twentieth_of_the_memory_gives_the_same_answers(start_daemon, seed):
    slack = ["256K", "4M", "64M"][seed % 3]
    subject = start_daemon(
        "--max-memory", str(MEMORY), "--compact-slack", slack, *SOON_IDLE, persist=True
    )
    with closing(Pair(subject, start_daemon("--max-memory", "2G"))) as pair:
        try:
            Mix(pair, seed, 20 * MEMORY).run(rounds=300)
        finally:
            print(subject.log[-4000:])
    assert files(subject, "*.snapshot")
    assert row_files(subject, "*.pack")
    assert row_files(subject, "*.column")
    table = method_table()
    assert table.keys() == pair.used.keys()
    if seed == 0:
        untried = {method: options - pair.used[method] for method, options in table.items()}
        assert {method: left for method, left in untried.items() if left} == UNTRIED_OPTIONS
