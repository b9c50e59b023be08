"""Paused daemons, and Ctrl-C at a known moment."""

import os
import signal
import threading
from contextlib import contextmanager

import pytest


@contextmanager
def paused(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def interrupt(call, once=lambda: True):
    """Raises KeyboardInterrupt in `call` when it is blocked in C, and `once()` holds."""
    places, done = [], threading.Event()

    def handle(_, frame):
        places.append((frame, frame.f_lasti))
        if not done.is_set() and places[-3:] == places[-1:] * 3 and once():
            done.set()
            raise KeyboardInterrupt

    def knock():
        while not done.wait(0.02):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, handle)
    knocker = threading.Thread(target=knock)
    knocker.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        done.set()
        knocker.join()
        signal.signal(signal.SIGUSR1, before)
