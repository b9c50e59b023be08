"""Results as words: the terminal's table, and Markdown."""

from itertools import groupby

from .line import BYTES, RATE, SECONDS

SCALES = {
    SECONDS: [(1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")],
    RATE: [(1e6, " M/s"), (1e3, " k/s"), (1, "/s")],
    BYTES: [(1 << 30, " GiB"), (1 << 20, " MiB"), (1 << 10, " KiB"), (1, " B")],
}
COLUMNS = {
    "line": "<28",
    "tensord": ">9",
    "against": "<29",
    "ratio": ">7",
    "target": "<14",
    "result": "<12",
    "floor": "",
}


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def amount(value, unit):
    scale, suffix = next((pair for pair in SCALES[unit] if value >= pair[0]), SCALES[unit][-1])
    return number(value / scale) + suffix


def amounts(figures, unit):
    return "; ".join(f"{name}: {amount(value, unit)}" for name, value in figures.items())


def target(entry):
    first = f" ({entry['first_target']:g})" if entry["first_target"] else ""
    return f"{'≥' if entry['unit'] == RATE else '≤'} {entry['target']:g}{first}"


def verdict(entry):
    if entry["met"]:
        return "met"
    return "missed (met)" if entry["first_met"] else "missed"


def cells(label, entry):
    unit, peer = entry["unit"], entry["peer"]
    return [
        label,
        amount(entry["ours"], unit),
        amounts({peer: entry["peers"][peer]}, unit),
        number(entry["ratio"]),
        target(entry),
        verdict(entry),
        amounts(entry["floor"], unit),
    ]


def others(entry):
    """The figures that the table has no room for."""
    slower = {name: value for name, value in entry["peers"].items() if name != entry["peer"]}
    return amounts(slower | entry["context"], entry["unit"])


def aligned(row):
    return "  ".join(map(format, row, COLUMNS.values())).rstrip()


def markdown_table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def markdown(results):
    machine, entries = results["machine"], results["lines"].values()
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    methods = []
    for method, sharing in groupby(entries, lambda entry: entry["method"]):
        for index, entry in enumerate(sharing):
            methods.append([entry["title"], "The same." if index else method, others(entry)])
    parts = [
        f"Measured on {machine['cores']} cores of {machine['cpu']} with "
        f"{amount(machine['memory'], BYTES)}, under {machine['system']} and Linux "
        f"{machine['kernel']}, with {versions}.",
        "A ratio is tensord's figure over the one beside it, which is the best peer's where there "
        "are peers. Brackets hold a second, looser target and its result.",
        markdown_table(list(COLUMNS), [cells(entry["title"], entry) for entry in entries]),
        markdown_table(["line", "method", "other figures"], methods),
    ]
    return "\n\n".join(parts) + "\n"
