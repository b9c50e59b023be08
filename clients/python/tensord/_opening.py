"""What opening a run does before it has rows: makes it afresh, or notices a rerun."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tensord import _native, _older
from tensord._errors import DTypeError, InvalidError, LimitError
from tensord._launch import Rank
from tensord._methods import Methods
from tensord._settings import differ
from tensord._showing import shorten

_MOST_NAMED = 10
_LETTERS = 40

# A launch may open one name again and again, and its ranks need not keep step.
_openings: defaultdict[tuple[str, str], "itertools.count[int]"] = defaultdict(itertools.count)


def make_afresh(client: Methods, name: str, rank: Rank | None, *, replace: bool) -> str:
    """Returns the run's name. Only the first rank to come makes it, and the others join."""
    if replace and not rank:
        client.delete_run(name)
        return name
    options: dict[str, Any] = {"replace": replace}
    if rank:
        count = next(_openings[client.address, name])
        options.update(worker=rank.worker, launch=f"{rank.launch} {count}")
    try:
        number = client.call("new_run", name, **options)
    except InvalidError as error:
        if rank or not _older.is_outdated(error):
            raise
        return _older.claim_free_name(client, name)
    return name if number == 1 else f"{name}-{number}"


def warn_of_rerun(client: Methods, name: str, attrs: Mapping[str, Any], stacklevel: int) -> None:
    """If the run has rows that were logged under other values of these attrs."""
    try:
        found = client._run_named(name)
        given = _native.unpack(_native.pack_options(dict(attrs)))  # as they will read back
    except (InvalidError, DTypeError, LimitError):
        return  # If the attrs are at fault, writing them says so.
    if not found or not any(metric["count"] for metric in found["metrics"].values()):
        return
    changes = [
        f"{key} ({shorten(repr(old), _LETTERS)} -> {shorten(repr(new), _LETTERS)})"
        for key, old in found["attrs"].items()
        if key in attrs and key != "status" and differ(old, new := given.get(key))
    ]
    if changes:
        more = f" and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else ""
        warnings.warn(
            f"run {name!r} has rows that were logged with other attrs: "
            f"{', '.join(changes[:_MOST_NAMED])}{more}. The new ones now stand for those rows too; "
            'pass mode="new", mode="replace" or resume_step',
            RuntimeWarning,
            stacklevel + 1,
        )
