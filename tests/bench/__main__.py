import argparse
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from support.places import ROOT

from . import chart, results, text
from .lines import LINES
from .site import Site

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description="Measures tensord beside its peers, and writes results.json, .md and .svg, "
        "where lines that did not run keep their last figures. A target in brackets is a looser "
        "one. The status is 1 if a line could not be measured, and 0 if it only missed.",
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a line, or dotted parts of names, as in c.append"
    )
    parser.add_argument("--list", action="store_true", help="name the lines, and run none")
    parser.add_argument("--details", action="store_true", help="print every peer's figure")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="build/bench, or build/bench/quick with --quick"
    )
    options = parser.parse_args()
    for name in options.names:
        if not any(line.matches(name) for line in LINES):
            parser.error(f"no line matches {name}; --list names them")
    options.output = options.output or ROOT / "build" / "bench" / ("quick" if options.quick else "")
    return options


def isolate():
    """Default settings, whatever the caller's are, and no way to the caller's daemon."""
    for name in [name for name in os.environ if name.startswith(("TENSORD_", "NATS_"))]:
        del os.environ[name]
    os.environ |= {"TENSORD_AUTOSTART": "0", "TENSORD_PYTHON": sys.executable}
    for ending in ENDINGS:
        signal.signal(ending, interrupt)


def interrupt(*_):
    # A second signal must not cut the cleaning up short.
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    raise KeyboardInterrupt


def stop_if_interrupted():
    """A failure while cleaning up replaces KeyboardInterrupt, and a fork's hooks swallow it."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        raise KeyboardInterrupt


def measure(line, options):
    """Its entry, or None if it failed."""
    start = time.monotonic()
    try:
        with Site(options.quick) as site:
            figures = line.measure(site)
    except Exception:
        stop_if_interrupted()
        traceback.print_exc()
        print(text.aligned([line.name, "", "", "", "", "FAILED"]), flush=True)
        return None
    stop_if_interrupted()
    entry = results.judge(line, figures, time.monotonic() - start)
    print(text.aligned(text.cells(line.name, entry)), flush=True)
    if options.details and text.others(entry):
        print(text.aligned(["", "", text.others(entry)]), flush=True)
    return entry


def write(entries, folder):
    merged = results.save(folder / "results.json", entries, [line.name for line in LINES])
    (folder / "results.md").write_text(text.markdown(merged))
    (folder / "results.svg").write_text(chart.svg(merged))
    met = sum(entry["met"] for entry in entries.values() if entry)
    print(f"\n{met} of {len(entries)} met. The figures are in {folder}/results.json, .md and .svg.")


def main():
    options = parse_arguments()
    chosen = [line for line in LINES if not options.names or any(map(line.matches, options.names))]
    if options.list:
        for line in chosen:
            print(f"{line.name:{text.COLUMNS['line']}}  {line.title}")
        return 0
    isolate()
    print(text.aligned(text.COLUMNS), flush=True)
    entries = {}
    try:
        for line in chosen:
            entries[line.name] = measure(line, options)
    except KeyboardInterrupt:
        return 130
    finally:
        write(entries, options.output)
    return 0 if all(entries.values()) else 1


sys.exit(main())
