"""Runs the plain client's code on the event loop.

A call runs on a greenlet. Where libtensord would block, it pauses instead, and its task awaits the
descriptor. A cancellation is raised at that pause, which is where Ctrl-C is raised otherwise.
"""

import asyncio
import threading
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

from tensord import _native
from tensord._extras import needing

with needing("aio"):
    from greenlet import getcurrent, greenlet

# Most small calls are answered before they pause, so they let other tasks run after this long.
_SLICE_SECONDS = 0.0002

# Each call in flight has a connection, so a crowd of them takes turns. One that may be waiting for
# another call gives up its turn: at once if that is known, and otherwise after some time.
_TURNS = 64
_TURN_SECONDS = 0.05

_endings: set[asyncio.Task[Any]] = set()  # A loop does not keep its tasks alive.


class _Lane:
    """What one loop's calls share."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.idle: list[greenlet] = []
        self.turns = asyncio.Semaphore(_TURNS)
        self.slice_end = 0.0


class _Thread(threading.local):
    lane: _Lane | None = None


_thread = _Thread()


def _find_lane() -> _Lane:
    loop, lane = asyncio.get_running_loop(), _thread.lane
    if lane is None or lane.loop is not loop:
        lane = _thread.lane = _Lane(loop)
    return lane


def _caller() -> Any:
    return getcurrent().parent


def _serve() -> None:
    """It hands a result over in a list, so that it keeps nothing alive while it is idle."""
    result: list[Any] = []
    while True:
        function, arguments, keywords = _caller().switch(result)
        result.append(function(*arguments, **keywords))
        del function, arguments, keywords


def _pause(watched: dict[int, bool], seconds: float, for_others: bool) -> None:
    """`watched` says of each descriptor whether it is to be written to."""
    _caller().switch((watched, seconds, for_others))


def _step(worker: greenlet, resume: Callable[..., Any], *arguments: Any) -> Any:
    """Gives a list if the call has ended, and the arguments of `_pause` if not."""
    worker.parent = getcurrent()
    _native.cooperate(_pause)
    try:
        return resume(*arguments)
    finally:
        _native.cooperate(None)


def _hire(lane: _Lane) -> greenlet:
    if lane.idle:
        return lane.idle.pop()
    worker = greenlet(_serve)
    worker.switch()
    return worker


def _dismiss(lane: _Lane, worker: greenlet, result: list[Any]) -> Any:
    if len(lane.idle) < _TURNS:
        lane.idle.append(worker)
    return result.pop()


async def _until_ready(watched: dict[int, bool], seconds: float) -> None:
    loop = asyncio.get_running_loop()
    ready = loop.create_future()

    def wake() -> None:
        if not ready.done():
            ready.set_result(None)

    timer = loop.call_later(seconds, wake)
    try:
        for descriptor, writes in watched.items():
            (loop.add_writer if writes else loop.add_reader)(descriptor, wake)
        await ready
    finally:
        timer.cancel()
        for descriptor, writes in watched.items():
            (loop.remove_writer if writes else loop.remove_reader)(descriptor)


async def _finish(lane: _Lane, worker: greenlet, state: Any, has_turn: bool) -> Any:
    """Carries a call that has paused to its end."""

    def give_turn() -> None:
        nonlocal has_turn
        if has_turn:
            has_turn = False
            lane.turns.release()

    timer = lane.loop.call_later(_TURN_SECONDS, give_turn)
    try:
        while type(state) is tuple:
            watched, seconds, for_others = state
            if for_others:
                give_turn()
            try:
                await _until_ready(watched, seconds)
            except GeneratorExit as error:  # Nothing may be awaited now, so it unwinds in one go.
                worker.parent = getcurrent()
                worker.throw(error)
                raise
            except BaseException as error:
                state = _step(worker, worker.throw, error)
            else:
                lane.slice_end = monotonic() + _SLICE_SECONDS
                state = _step(worker, worker.switch)
    finally:
        timer.cancel()
        give_turn()
    return _dismiss(lane, worker, state)


async def call(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> Any:
    """It never awaits once it has the result, so no cancellation can lose that."""
    lane = _find_lane()
    if monotonic() > lane.slice_end:
        await asyncio.sleep(0)
        lane.slice_end = monotonic() + _SLICE_SECONDS
    await lane.turns.acquire()
    try:
        worker = _hire(lane)
        state = _step(worker, worker.switch, function, arguments, keywords)
    except BaseException:
        lane.turns.release()
        raise
    if type(state) is tuple:
        return await _finish(lane, worker, state, has_turn=True)
    lane.turns.release()
    return _dismiss(lane, worker, state)


async def end(function: Callable[..., Any], *arguments: Any) -> Any:
    """For a call that lets go of something. It goes on even if its task is cancelled."""
    lane = _find_lane()
    worker = _hire(lane)
    state = _step(worker, worker.switch, function, arguments, {})
    if type(state) is not tuple:
        return _dismiss(lane, worker, state)
    task = lane.loop.create_task(_finish(lane, worker, state, has_turn=False))
    _endings.add(task)
    task.add_done_callback(_endings.discard)
    return await asyncio.shield(task)
