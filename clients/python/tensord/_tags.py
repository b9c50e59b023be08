"""Gives each of TensorBoard's tags a key. A tag may hold several kinds, but a metric holds one."""

import itertools
import re
import zlib
from collections.abc import Iterator
from typing import Any

from tensord._errors import NotFoundError
from tensord._run import Run
from tensord._settings import to_text

SCALAR = {"dtype": "float64", "shape": []}
TEXT = {"dtype": "string", "shape": []}

_LONGEST_NAME = 1024
_ROOM_FOR_KIND = 32


class Tags:
    """The first kind under a tag has the tag as its key, and each other has TAG/KIND."""

    def __init__(self, run: Run) -> None:
        self._run = run
        # What each key holds. For a metric from before, it is None until it matters.
        self._held: dict[str, tuple[Any, Any] | None] = {}
        self.attrs: dict[str, Any] = {}
        run._attempt(self._read_run)

    def _read_run(self) -> None:
        if info := self._run._writer._run_named(self._run.name):
            self._held = dict.fromkeys(info["metrics"])
            self.attrs = info["attrs"]

    def key(self, tag: Any, spec: dict[str, Any], display: str | None = None) -> str:
        keys = keys_for(self._run.name, tag, spec, display)
        return next(key for key in keys if self._claim(key, (spec, display)))

    def _claim(self, key: str, wanted: tuple[Any, Any]) -> bool:
        if self._held.setdefault(key, wanted) is None:
            self._held[key] = wanted
            self._run._attempt(lambda: self._read_metric(key))
        return self._held[key] == wanted

    def _read_metric(self, key: str) -> None:
        try:
            info = self._run._writer.info(f"{self._run.name}/{key}")
        except NotFoundError:
            return
        spec = info["spec"]["record"]["value"]
        # Only media have a display, whatever attrs a program has put on its numbers and text.
        plain = spec in (SCALAR, TEXT)
        self._held[key] = spec, None if plain else info["attrs"].get("display")


def keys_for(run: str, tag: Any, spec: dict[str, Any], display: str | None) -> Iterator[str]:
    """The keys that a tag's values of one kind may have. They take the first that is free."""
    base = _legal(run, tag)
    kind = display or ("text" if spec["dtype"] == "string" else "scalar")
    numbered = (f"{base}/{kind}-{number}" for number in itertools.count(2))
    return itertools.chain([base, f"{base}/{kind}"], numbered)


def without_controls(text: str) -> str:
    return re.sub("[\x00-\x1f\x7f-\x9f]", " ", text)


def _legal(run: str, tag: Any) -> str:
    text = tag.decode(errors="replace") if isinstance(tag, bytes) else to_text(tag)
    encoded = without_controls(text or "_").encode()
    room = _LONGEST_NAME - _ROOM_FOR_KIND - len(run.encode(errors="replace"))
    if len(encoded) > room:
        encoded = encoded[: max(room - 9, 0)] + b"-%08x" % zlib.crc32(encoded)
    return encoded.decode(errors="ignore")
