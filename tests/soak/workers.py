"""The jobs of the soak. Each is a process that repeats one round, and may be killed anywhere."""

import random
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgpack
import numpy as np

import tensord
from support.daemon import Daemon
from support.wire import Refused, Wire, tensor

from . import model
from .model import Floor, Notes, expect, expect_none

# What a kill or a full disk may cause. Any other error fails the soak.
SETBACKS = (tensord.StorageError, tensord.ConnectionError, tensord.TimeoutError)
PARTIES = 2
TRAY_LENGTH = 8500  # Enough to be shared, and few enough for a daemon of this size to allow trays.
TTL = 1.5

# So that even a soak that is killed leaves no process.
TETHER = ("setpriv", "--pdeathsig", "KILL")


@dataclass
class Worker:
    name: str
    folder: Path
    td: tensord.Client
    notes: Notes
    dice: random.Random


class Setback(Exception):
    """A setback that came through another program, and lost its type on the way."""


def train(me: Worker) -> None:
    """The steps past the last checkpoint are logged again in the next round."""
    start = me.notes.count(me.name)
    checkpoint = start + me.dice.randrange(20, 200)
    with me.td.run(me.name, resume_step=start) as run:
        for step in range(start, checkpoint + me.dice.randrange(40)):
            run.log({"loss": model.loss(step), "norms": np.full(16, step, np.float32)}, step=step)
            if step + 1 == checkpoint:
                run.flush()
                me.notes.mark(me.name, step)
            time.sleep(0.01)


def write_batch(me: Worker, buffer: tensord.Buffer, **options: object) -> None:
    number = me.notes.count(me.name)
    with me.notes.attempt(me.name, [number]):
        buffer.extend(model.batch(number), **options)


def archive(me: Worker) -> None:
    write_batch(me, me.td.buffer("archive"))


def pipeline(me: Worker) -> None:
    """Appends as a stock client does, many in one send, which the daemon applies as one write."""
    first, sizes = me.notes.count(me.name), {}
    numbers = range(first, first + model.BATCH)
    requests = [[0, n - first, "append", [me.name, tensor(n, "int64")]] for n in numbers]
    me.notes.mark(me.name, numbers[-1], model.TRIED)
    try:
        with Wire(me.td.address) as wire:
            wire.socket.sendall(b"".join(map(msgpack.packb, requests)))
            for number in numbers:
                sizes[number] = wire.result()
                me.notes.mark(me.name, number)
    except OSError as error:
        raise Setback(error) from error
    except Refused as refusal:
        if refusal.code != "io":
            raise
        raise Setback(refusal) from refusal
    held = me.td[me.name][np.array(list(sizes.values())) - 1]
    expect(held.tolist() == list(sizes), f"pipeline: the answers {sizes} point at {held}")


def act(me: Worker) -> None:
    replay = me.td.buffer("replay", max_rows=model.REPLAY_ROWS, episode="batch")
    rows = model.batch(me.notes.count(me.name))["row"]
    write_batch(me, replay, priorities=model.priority(rows))


def learn(me: Worker) -> None:
    replay = me.td["replay"]
    rows, info = replay.sample(32, window=(-1, 3), prioritized=True, info=True, timeout=5)
    model.check_payload("a sample", rows)
    drawn = rows["row"][:, 1]
    broken = (rows["row"] != drawn[:, None] + np.arange(-1, 3)) | (
        rows["batch"] != rows["batch"][:, :1]
    )
    expect_none(drawn[broken.any(axis=1)], "broken windows")
    factors = replay.priorities(info["positions"]) / model.priority(drawn)
    held = info["positions"] >= replay.total - model.REPLAY_ROWS
    expect_none(drawn[held & ~np.isin(factors, (1, 2))], "wrong priorities")
    replay.set_priorities(info["positions"], 2 * model.priority(drawn), id=info["id"])


def produce(me: Worker) -> None:
    write_batch(me, me.td.buffer("queue", max_rows=64, on_full="wait"), timeout=2)


def consume(me: Worker) -> None:
    with suppress(tensord.NotFoundError, InterruptedError), ExitStack() as claim:
        rows = claim.enter_context(me.td["queue"].claim(6, min_rows=1, timeout=2, lease=10))
        model.check_payload("queue", rows)
        again = np.intersect1d(rows["row"], model.confirmed_jobs(me.notes))
        expect_none(again, "queue: offered after they were confirmed")
        time.sleep(0.05)
        if me.dice.random() < 0.1:
            raise InterruptedError
        with me.notes.attempt(me.name, rows["row"].tolist()):
            claim.close()


def meet(length: int, me: Worker) -> None:
    """Each value names its parties' secrets, so no round needs to be counted."""
    rank, secret = int(me.name[-1]), me.dice.randrange(1, 1 << 30)
    ramp = np.arange(length)
    mine = np.concatenate([np.eye(PARTIES)[rank], ramp]) * secret
    total = me.td.allreduce(f"gradient/{length}", mine, PARTIES, rank=rank, timeout=10)
    secrets = total[:PARTIES]
    expect(secrets[rank] == secret and secrets.all(), "allreduce: a party is missing or doubled")
    expect((total[PARTIES:] == ramp * secrets.sum()).all(), "allreduce: a wrong sum")
    gathered = me.td.allgather(f"secrets/{length}", [secret], PARTIES, rank=rank, timeout=2)
    expect((gathered == secrets).all(), f"allgather: {gathered} in place of {secrets}")


def ask(me: Worker) -> None:
    import duckdb

    run = me.dice.choice(model.TRAININGS)
    steps = me.notes.count(run)
    query = f"""select count(*), count(distinct step), count(*) filter (value = 1 / (1 + step))
                from "{run}/loss" where step < {steps}"""
    try:
        (answer,) = me.td.sql(query).fetchall()
    except duckdb.Error as error:
        raise Setback(error) from error
    expect(answer == (steps,) * 3, f"SQL: {answer} for {steps} steps of {run}")


def sync_mirror(folder: Path, notes: Notes) -> None:
    floor = Floor.now(notes)
    with tensord.connect(str(folder / "mirror" / "socket")) as mirror:
        try:
            mirror.sync(str(folder / "main" / "socket"))
        except tensord.Error as error:
            raise Setback(error) from error
        for run in model.TRAININGS:
            model.check_training(mirror, run, floor)
        model.check_batches(mirror, notes, "archive", floor)


def sync(me: Worker) -> None:
    sync_mirror(me.folder, me.notes)


def check_backup(td: tensord.Client, folder: Path, notes: Notes, *flags: str) -> None:
    floor = Floor.now(notes)
    daemon = Daemon(folder / "backup", "--max-memory", "64M", *flags, persist=True, prefix=TETHER)
    td.backup(daemon.data_dir)
    try:
        with tensord.connect(daemon.start().address) as restored:
            model.check_state(restored, notes, floor)
    except tensord.Error as error:
        raise AssertionError(f"the backup cannot be read: {error}") from error
    finally:
        daemon.stop()


def back_up(me: Worker) -> None:
    # Served read-only, it stays a backup, so that the next one adds to it.
    with suppress(tensord.NotFoundError):  # The daemon ends one whose room it needs.
        check_backup(me.td, me.folder, me.notes, "--read-only")
        return
    raise Setback("the daemon ended the backup")


def expire(me: Worker) -> None:
    name = f"scratch/{me.dice.getrandbits(48):x}"
    start = time.time()
    me.td.buffer(name, ttl=TTL).extend(model.batch(0))
    for _ in range(300):
        if name not in me.td:
            expect(time.time() - start >= TTL, f"{name} went before its ttl")
            return
        time.sleep(0.2)
    raise AssertionError(f"{name} outlived its ttl by a minute")


def clear(me: Worker) -> None:
    """Makes and deletes a run that is large enough to be freed in steps."""
    model.check_wide_run(me.td)
    me.td.call("log", model.WIDE_RUN, dict.fromkeys(map(str, range(model.WIDE_KEYS)), 1.0))
    time.sleep(me.dice.random())
    me.td.call("delete_run", model.WIDE_RUN)
    expect(not me.td.list(f"{model.WIDE_RUN}/*"), "a deleted run left metrics")


# Each job's round, and the seconds that it rests after one.
JOBS: dict[str, tuple[Callable[[Worker], None], float]] = {
    **dict.fromkeys(model.TRAININGS, (train, 0.1)),
    "archive": (archive, 0.1),
    "pipeline": (pipeline, 0.2),
    "replay": (act, 0.02),
    "learner": (learn, 0.1),
    "queue": (produce, 0.1),
    **dict.fromkeys(model.CONSUMERS, (consume, 0.05)),
    **{f"party/{rank}": (partial(meet, 1 << 15), 0.2) for rank in range(PARTIES)},
    **{f"party/in-trays/{rank}": (partial(meet, TRAY_LENGTH), 0.2) for rank in range(PARTIES)},
    "sql": (ask, 2),
    "sync": (sync, 2),
    "backup": (back_up, 4),
    "expiry": (expire, 0.1),
    "clearing": (clear, 0.5),
}


def main(name: str, folder: Path, seed: str) -> None:
    td = tensord.Client(str(folder / "main" / "socket"), retry=120)
    me = Worker(name, folder, td, Notes(folder), random.Random(seed))
    job, rest = JOBS[name]
    while True:
        start = time.process_time()
        try:
            job(me)
            me.notes.tally(f"rounds/{name}")
        except (*SETBACKS, Setback) as error:
            print(time.strftime("%T"), type(error).__name__, error, flush=True)
            me.notes.tally(f"setbacks/{name}")
            time.sleep(0.3)
        # Checks take longer as the data grows, so they come less often.
        time.sleep(max(rest, 10 * (time.process_time() - start)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
