"""Tells every open page which buffers have changed, from one wait on the daemon."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import Any

from tensord import Client, Error, RangeError

_PAUSE = 0.3
_RETRY_PAUSE = 1.0
_BATCH = 20_000


@dataclass(eq=False)
class _Page:
    """What one page has yet to hear. News merges, so a slow page costs no more than a set."""

    reset: bool = True
    names: set[str] = field(default_factory=set)
    wake: asyncio.Event = field(default_factory=asyncio.Event)


class Changes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._pages: set[_Page] = set()
        self._wanted = threading.Event()
        self._thread: threading.Thread | None = None
        self._started = False
        self._problem: str | None = None

    async def lines(self) -> AsyncIterator[str]:
        """JSON lines of `{reset, names, problem}`. After `reset`, anything may have changed."""
        if self._thread is None:
            loop = asyncio.get_running_loop()
            self._thread = threading.Thread(target=self._watch, args=(loop,), daemon=True)
            self._thread.start()
        page = _Page()
        if self._started:
            page.wake.set()
        self._pages.add(page)
        self._wanted.set()
        try:
            while await page.wake.wait():
                news = {"reset": page.reset, "names": [*page.names], "problem": self._problem}
                page.reset, page.names = False, set()
                page.wake.clear()
                yield json.dumps(news) + "\n"
        finally:
            self._pages.remove(page)
            if not self._pages:
                self._wanted.clear()

    def _publish(self, names: Iterable[str], reset: bool, problem: str | None = None) -> None:
        self._started, self._problem = True, problem
        for page in self._pages:
            page.names.update(names)
            page.reset |= reset
            page.wake.set()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        cursor = None
        while self._wanted.wait():
            try:
                if cursor is None:
                    cursor = self._present()
                    loop.call_soon_threadsafe(self._publish, [], True)
                news = self._client.changes(cursor, limit=_BATCH)
                cursor = news["cursor"]
                loop.call_soon_threadsafe(self._publish, news["changed"] + news["deleted"], False)
                time.sleep(_PAUSE)
            except RangeError:
                cursor = None  # The daemon has restarted.
            except Error as error:
                cursor = None
                loop.call_soon_threadsafe(self._publish, [], False, str(error))
                time.sleep(_RETRY_PAUSE)

    def _present(self) -> Any:
        """A cursor past every change so far."""
        news = self._client.changes(None, limit=_BATCH)
        while len(news["changed"]) + len(news["deleted"]) == _BATCH:
            try:
                news = self._client.changes(news["cursor"], limit=_BATCH, timeout=0)
            except TimeoutError:
                break
        return news["cursor"]
