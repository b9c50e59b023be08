"""Times work that several processes do at once."""

import multiprocessing
import signal
import time
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import wait

# Forked, so that a member can be a closure, and need not import PyTorch again.
FORK = multiprocessing.get_context("fork")


def leave_signals_to_parent():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def together(members):
    """Calls each with a context manager to put around its work. They all start that at once, and
    the result is the seconds until the last has finished it."""
    barrier = FORK.Barrier(len(members))
    starts, ends = FORK.RawArray("d", len(members)), FORK.RawArray("d", len(members))

    @contextmanager
    def clock(index):
        barrier.wait()
        starts[index] = time.monotonic()
        yield
        ends[index] = time.monotonic()
        barrier.wait()  # so that no one's checking or exit slows the others' work

    def run(index):
        leave_signals_to_parent()
        members[index](clock(index))

    with ExitStack() as stack:
        running = {}
        for index in range(len(members)):
            process = FORK.Process(target=run, args=(index,))
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            running[process.sentinel] = process
        while running:
            for process in map(running.pop, wait(list(running))):
                process.join()
                assert process.exitcode == 0, f"a process ended with status {process.exitcode}"
    return max(ends) - min(starts)


def start_manager(site, kind):
    """A multiprocessing manager on a Unix socket."""
    manager = kind(str(site.folder() / "socket"), ctx=FORK)
    manager.start(leave_signals_to_parent)
    return site.enter_context(manager)
