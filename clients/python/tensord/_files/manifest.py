"""What an export records beside the rows, as JSON: names, specs, settings and attrs."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tensord import _native
from tensord._errors import InvalidError
from tensord._files.sink import Sink
from tensord._files.source import Selection

KEY = "tensord"
_VERSION = 1
_OPENING = f'{{"{KEY}":'
_BYTES = "$base64"
_IF_ANY = ("settings", "highest_priority")

Entry = dict[str, Any]


def dump(sources: Selection, extras: Iterable[Entry] | None = None, **more: Any) -> str:
    """`extras` tell where in the file each buffer is."""
    buffers = [
        {
            "name": source.name,
            "spec": source.spec,
            "metric": source.is_metric,
            "max_rows": source.info["max_rows"],
            "attrs": source.info["attrs"],
            **{key: source.info[key] for key in _IF_ANY if source.info.get(key)},
            **({"run": source.run, "key": source.key} if source.is_metric else {}),
            **extra,
        }
        for source, extra in zip(sources, extras or [{}] * len(sources), strict=True)
    ]
    whole = {KEY: _VERSION, "buffers": buffers, "runs": sources.runs, **more}
    return json.dumps(whole, default=plain_bytes)


def is_one(text: str) -> bool:
    return text.startswith(_OPENING)


@contextmanager
def trusting() -> Iterator[None]:
    """Around code that takes a manifest at its word."""
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        if type(error).__module__ == "tensord":
            raise
        raise InvalidError(f"its description does not fit its contents: {error!r}") from error


class Manifest:
    def __init__(self, text: str | bytes) -> None:
        whole = json.loads(text, object_hook=revive)
        with trusting():
            if whole[KEY] != _VERSION:
                raise InvalidError(f"a newer tensord wrote this, in version {whole[KEY]!r}")
            self.buffers: list[Entry] = whole["buffers"]
            self.runs: dict[str, dict[str, Any]] = whole["runs"]
            self.attr_columns: list[str] = whole.get("attr_columns", [])
            for entry in self.buffers:
                _native.check_spec(entry["spec"])

    def restore(
        self, sink: Sink, entry: Entry, pages: Iterable[Any], priorities: Iterable[Any]
    ) -> None:
        """`priorities` come in pages of their own, which are read after the rows."""
        alone = len(self.buffers) == 1 and (len(self.runs) <= 1 or not entry["metric"])
        run, key = run_and_key(entry) if entry["metric"] else ("", "")
        options = options_of(entry)
        if entry["metric"] and (sink.name is None or not alone):
            target = sink.run_for(run, len(self.runs) == 1)
            sink.run_attrs(target, self.runs.get(run, {}))
            for page in pages:
                sink.metric(target, key, page, **options)
            name = f"{target}/{key}"
        else:
            name = entry["name"]
            if sink.name is not None:
                name = sink.name if alone else f"{sink.name}/{name}"
            sink.buffer(name, entry["spec"], pages, **options)
        if "highest_priority" in entry:
            sink.priorities(name, priorities, entry["highest_priority"])

    @property
    def bare_runs(self) -> list[str]:
        """Those that have no metric."""
        owners = {run_and_key(entry)[0] for entry in self.buffers if entry["metric"]}
        return [run for run in self.runs if run not in owners]

    def restore_bare(self, sink: Sink, runs: Iterable[str]) -> None:
        alone = len(self.runs) == 1 and not self.buffers
        for run in runs:
            sink.run_attrs(sink.run_for(run, alone), self.runs[run])


def run_and_key(entry: Entry) -> tuple[str, str]:
    """Of a metric. The first release recorded them only as attrs, which may have been changed."""
    if "run" in entry:
        return entry["run"], entry["key"]
    name, run, key = entry["name"], entry["attrs"].get("run"), entry["attrs"].get("key")
    if isinstance(key, str) and name.endswith(f"/{key}"):
        return name[: -len(key) - 1], key
    if isinstance(run, str) and name.startswith(f"{run}/"):
        return run, name[len(run) + 1 :]
    run, _, key = name.rpartition("/")
    return run, key


def options_of(entry: Entry) -> dict[str, Any]:
    """For making it again. The attrs that a metric starts with are left to its new name."""
    attrs = dict(entry["attrs"])
    if entry["metric"]:
        for label, own in zip(("run", "key"), run_and_key(entry), strict=True):
            if attrs.setdefault(label, None) == own:
                del attrs[label]
    return {**entry.get("settings", {}), "attrs": attrs, "max_rows": entry["max_rows"]}


def plain_bytes(data: bytes) -> dict[str, str]:
    return {_BYTES: base64.b64encode(data).decode()}


def revive(found: dict[str, Any]) -> Any:
    return base64.b64decode(str(found[_BYTES])) if found.keys() == {_BYTES} else found
