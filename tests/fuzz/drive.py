"""Runs the fuzzers. What a long run learns stays in the build directory, for the next."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz import seeds
from support.places import BIN, BUILD

SHORT_RUNS = {
    "wire": 5000,
    "ring": 5000,
    "mailbox": 1500,
    "journal": 5000,
    "rows": 400,
    "grants": 5000,
    "filters": 1000,
}


def write_seeds(name):
    folder = BUILD / "seeds" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for n, seed in enumerate(getattr(seeds, name)()):
        (folder / str(n)).write_bytes(seed)
    return folder


def fuzz(name, seconds):
    folders = [write_seeds(name)]
    flags = ["-seed=1", f"-runs={SHORT_RUNS[name]}"]
    if seconds:
        folders.insert(0, BUILD / "corpus" / name)
        folders[0].mkdir(parents=True, exist_ok=True)
        flags = [f"-max_total_time={seconds}"]
    longest = max(4096, *(seed.stat().st_size for seed in folders[-1].iterdir()))
    flags += ["-timeout=20", f"-max_len={longest}", f"-artifact_prefix={BUILD}/{name}-"]
    outcome = subprocess.run(
        [BIN / f"fuzz_{name}", *flags, *folders], capture_output=True, text=True, errors="replace"
    )
    lines = outcome.stderr.splitlines()
    print(f"{name}:", *(lines[-80:] if outcome.returncode else lines[-1:]), sep="\n  ", flush=True)
    return outcome.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, help="for each; else a short, fixed run")
    parser.add_argument("names", nargs="*", default=list(SHORT_RUNS))
    arguments = parser.parse_args()
    results = [fuzz(name, arguments.seconds) for name in arguments.names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
