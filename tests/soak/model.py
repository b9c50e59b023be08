"""What the daemon must hold. Rows follow from their numbers, and notes say which were written."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tensord

TRAININGS = ("train/0", "train/1")
CONSUMERS = ("consumer/0", "consumer/1")
BATCH = 8
WIDTH = 256
REPLAY_ROWS = 36_000
WIDE_RUN = "_bridge/wide"  # Such names are not synced, and the mirror would keep every one.
WIDE_KEYS = 1200

# The fate of a write. One that stays TRIED lost its answer, so it may or may not be there.
TRIED, DONE, REFUSED = 1, 2, 3


def expect(holds: object, what: str) -> None:
    if not holds:
        raise AssertionError(what)


def expect_none(numbers: np.ndarray, what: str) -> None:
    expect(not len(numbers), f"{what}: {len(numbers)}, starting with {numbers[:8].tolist()}")


def payload(numbers: np.ndarray) -> np.ndarray:
    return (numbers[..., None] * 7919 + np.arange(WIDTH)).astype(np.uint32)


def batch(number: int) -> dict[str, np.ndarray]:
    rows = number * BATCH + np.arange(BATCH)
    return {"batch": rows // BATCH, "row": rows, "payload": payload(rows)}


def priority(rows: np.ndarray) -> np.ndarray:
    """The first priority of each row. The learner doubles it."""
    return 1.0 + rows % 7


def loss(steps: np.ndarray | int) -> np.ndarray | float:
    return 1 / (1 + steps)


class Notes:
    """Files that outlast the kill of the worker that writes them. Each has one writer."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "notes"
        self.folder.mkdir(exist_ok=True)

    def _path(self, name: str) -> Path:
        path = self.folder / name.replace("/", "-")
        path.touch()
        return path

    def count(self, name: str) -> int:
        return self._path(name).stat().st_size

    def mark(self, name: str, number: int, fate: int = DONE) -> None:
        with self._path(name).open("r+b", buffering=0) as file:
            file.seek(number)
            file.write(bytes([fate]))

    def tally(self, name: str) -> None:
        self.mark(name, self.count(name))

    def fates(self, name: str) -> np.ndarray:
        return np.fromfile(self._path(name), np.uint8)

    def numbers(self, name: str, fate: int) -> np.ndarray:
        return np.flatnonzero(self.fates(name) == fate)

    @contextmanager
    def attempt(self, name: str, numbers: list[int]) -> Iterator[None]:
        def mark_all(fate: int) -> None:
            for number in numbers:
                self.mark(name, number, fate)

        mark_all(TRIED)
        try:
            yield
        except tensord.Error as error:
            if error.data.get("outcome") != "unknown":
                mark_all(REFUSED)
            raise
        mark_all(DONE)


@dataclass
class Floor:
    """What had been answered at some instant, and so must be in any later state."""

    counts: dict[str, int]

    @classmethod
    def now(cls, notes: Notes) -> "Floor":
        counts = {name: notes.count(name) for name in TRAININGS}
        for name in "archive", "replay", "pipeline":
            counts[name] = int(notes.numbers(name, DONE).max(initial=-1)) + 1
        return cls(counts)


def check_payload(name: str, rows: dict[str, np.ndarray]) -> None:
    wrong = (rows["payload"] != payload(rows["row"])).any(axis=-1)
    expect_none(rows["row"][wrong | (rows["batch"] != rows["row"] // BATCH)], f"{name}: wrong rows")


def check_batches(td: tensord.Client, notes: Notes, name: str, floor: Floor) -> None:
    """It holds whole batches, once each, with no gap up to its newest or the floor."""
    pages = [np.zeros(0, np.int64)]
    for page in td[name].pages(2048) if name in td else ():
        check_payload(name, page)
        pages.append(page["row"].copy())
    rows = np.concatenate(pages)
    held, sizes = np.unique(rows // BATCH, return_counts=True)
    expect_none(held[sizes > BATCH], f"{name}: doubled batches")
    expect_none(held[sizes < BATCH], f"{name}: partial batches")
    expect(len(np.unique(rows)) == len(rows), f"{name}: doubled rows")
    expect_none(np.intersect1d(held, notes.numbers(name, REFUSED)), f"{name}: refused but held")
    done = notes.numbers(name, DONE)
    due = done[done < max(floor.counts[name], held.max(initial=0))]
    if name == "replay" and len(rows) == REPLAY_ROWS:
        due = due[due >= held[0]]
    expect_none(np.setdiff1d(due, held), f"{name}: lost batches")


def check_pipeline(td: tensord.Client, notes: Notes, floor: Floor) -> None:
    rows = td["pipeline"].values if "pipeline" in td else np.zeros(0, np.int64)
    held, times = np.unique(rows, return_counts=True)
    expect_none(held[times > 1], "pipeline: doubled rows")
    done = notes.numbers("pipeline", DONE)
    expect_none(np.setdiff1d(done[done < floor.counts["pipeline"]], held), "pipeline: lost rows")


def check_training(td: tensord.Client, run: str, floor: Floor) -> None:
    name = f"{run}/loss"
    rows = td[name].values if name in td else {"step": np.zeros(0), "value": np.zeros(0)}
    steps = rows["step"]
    expect_none(np.flatnonzero(steps != np.arange(len(steps))), f"{name}: rows out of step")
    expect(len(steps) >= floor.counts[run], f"{name}: {len(steps)} of {floor.counts[run]} steps")
    expect_none(steps[rows["value"] != loss(steps)], f"{name}: wrong values")


def check_wide_run(td: tensord.Client) -> None:
    for run in td.call("runs", pattern=WIDE_RUN):
        expect(len(run["metrics"]) == WIDE_KEYS, "a run was deleted in part")


def check_state(td: tensord.Client, notes: Notes, floor: Floor) -> None:
    check_wide_run(td)
    check_pipeline(td, notes, floor)
    for run in TRAININGS:
        check_training(td, run, floor)
    for name in "archive", "replay":
        check_batches(td, notes, name, floor)


def confirmed_jobs(notes: Notes, fate: int = DONE) -> np.ndarray:
    return np.concatenate([notes.numbers(name, fate) for name in CONSUMERS])


def check_queue(td: tensord.Client, notes: Notes) -> None:
    """With no worker left, each row is either confirmed once or still on offer."""
    with td["queue"].claim() as rows:
        offered = rows["row"]
    jobs, times = np.unique(np.concatenate([confirmed_jobs(notes), offered]), return_counts=True)
    expect_none(jobs[times > 1], "queue: doubled rows")
    expect_none(
        jobs[np.isin(jobs // BATCH, notes.numbers("queue", REFUSED))], "queue: refused rows"
    )
    due = (notes.numbers("queue", DONE)[:, None] * BATCH + np.arange(BATCH)).ravel()
    expect_none(
        np.setdiff1d(due, np.union1d(jobs, confirmed_jobs(notes, TRIED))), "queue: lost rows"
    )
