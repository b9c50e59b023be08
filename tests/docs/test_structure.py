"""What the architecture says of the tree."""

import collections
import re

from support.places import ROOT

LAYERS = [
    "waits",
    "durability",
    "process",
    "access",
    "net",
    "calls",
    "feeds",
    "filter",
    "methods",
    "loop",
]


def test_the_daemons_layers_include_only_lower_ones():
    assert {each.name for each in (ROOT / "daemon").iterdir() if each.is_dir()} == set(LAYERS)
    for rank, layer in enumerate(LAYERS):
        for source in (ROOT / "daemon" / layer).iterdir():
            included = re.findall(r'#include "daemon/(\w+)[/.]', source.read_text())
            shared = ["log", "state"] if rank > LAYERS.index("process") else ["log"]
            assert set(included) <= {*LAYERS[: rank + 1], *shared}, source


def test_no_name_stands_for_two_types():
    homes = collections.defaultdict(set)
    for top in ("lib", "protocol", "daemon", "clients"):
        for source in (ROOT / top).rglob("*.[ch]"):
            for name in re.findall(r"(?:struct|enum|union) (td_\w+)\s*{", source.read_text()):
                homes[name].add(source)
    assert len(homes) > 100
    assert {name: sources for name, sources in homes.items() if len(sources) > 1} == {}


def test_the_readme_reaches_every_page():
    manual = (ROOT / "README.md").read_text().partition("## Manual")[2]
    pages = {page.name for page in (ROOT / "docs").glob("*.md")}
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", manual)) == pages
