"""Tells every open page which buffers and runs have changed, from one wait on the daemon."""

import asyncio
import bisect
import json
import threading
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import Any

from tensord import Client, Error, NotFoundError, RangeError, _older

_PAUSE = 0.3
_RETRY_PAUSE = 1.0
_BATCH = 20_000


@dataclass(eq=False)
class _Page:
    """What one page has yet to hear. News merges, so a slow page costs no more than a set."""

    reset: bool = True
    names: set[str] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)
    wake: asyncio.Event = field(default_factory=asyncio.Event)


class Changes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._pages: set[_Page] = set()
        self._wanted = threading.Event()
        self._thread: threading.Thread | None = None
        self._started = False
        self._reports_runs = True
        self._problem: str | None = None

    async def lines(self, beat: float | None = None) -> AsyncIterator[str]:
        """JSON lines of `{reset, names, problem}`. After `reset`, anything may have changed.

        A line may also have `runs`, for those that changed apart from their metrics, or `poll`,
        if the daemon cannot tell of those. After `beat` seconds with no news comes a space, by
        which a page can tell a quiet server from a stuck one.
        """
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
            while True:
                try:
                    await asyncio.wait_for(page.wake.wait(), beat)
                except TimeoutError:
                    yield " "
                    continue
                news = {"reset": page.reset, "names": [*page.names], "problem": self._problem}
                if page.runs:
                    news["runs"] = [*page.runs]
                if not self._reports_runs:
                    news["poll"] = True
                page.reset, page.names, page.runs = False, set(), set()
                page.wake.clear()
                yield json.dumps(news) + "\n"
        finally:
            self._pages.remove(page)
            if not self._pages:
                self._wanted.clear()

    def _publish(
        self,
        names: Iterable[str],
        reset: bool,
        problem: str | None = None,
        runs: Iterable[str] = (),
    ) -> None:
        self._started, self._problem = True, problem
        for page in self._pages:
            page.names.update(names)
            page.runs.update(runs)
            page.reset |= reset
            page.wake.set()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        cursor = None
        while self._wanted.wait():
            try:
                if cursor is None:
                    self._reports_runs = _older.reports_runs(self._client)
                    cursor = self._present()
                    loop.call_soon_threadsafe(self._publish, [], True)
                news = self._ask(cursor)
                cursor = news["cursor"]
                runs = [run for run in news.get("changed_runs", []) if not self._logged(run, news)]
                runs += news.get("deleted_runs", [])
                names = news["changed"] + news["deleted"]
                loop.call_soon_threadsafe(self._publish, names, False, None, runs)
                time.sleep(_PAUSE)
            except RangeError:
                cursor = None  # The daemon has restarted.
            except Error as error:
                cursor = None
                loop.call_soon_threadsafe(self._publish, [], False, str(error))
                time.sleep(_RETRY_PAUSE)

    def _ask(self, cursor: Any, timeout: float | None = None) -> dict[str, Any]:
        runs = self._reports_runs or None
        return self._client.changes(cursor, limit=_BATCH, runs=runs, timeout=timeout)

    def _logged(self, run: str, news: dict[str, Any]) -> bool:
        """Whether a metric of the run is in the news, for which a page reads the run anyway."""
        at = bisect.bisect(names := news["changed"], f"{run}/")
        if at == len(names) or not names[at].startswith(f"{run}/"):
            return False
        try:
            return bool(self._client.info(names[at])["run"] == run)
        except NotFoundError:
            return False

    def _present(self) -> Any:
        """A cursor past every change so far."""
        news = self._ask(None)
        while sum(len(names) for names in news.values() if isinstance(names, list)) >= _BATCH:
            try:
                news = self._ask(news["cursor"], timeout=0)
            except TimeoutError:
                break
        return news["cursor"]
