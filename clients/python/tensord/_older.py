"""Stands in for what the first release's daemon lacks, which may outlive an upgrade."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tensord import _native
from tensord._errors import Error, ExistsError, InvalidError, NotFoundError
from tensord._patterns import escape
from tensord._values import Typed

if TYPE_CHECKING:
    from tensord._handle import Handle
    from tensord._methods import Methods

_TRUST_SECONDS = 0.005


def is_outdated(error: InvalidError) -> bool:
    """Whether the daemon lacks the method or option."""
    return "version" in error.data


@contextmanager
def unless_outdated() -> Iterator[None]:
    try:
        yield
    except InvalidError as error:
        if not is_outdated(error):
            raise


def restore_if_gone(handle: "Handle") -> None:
    """Before a write that cannot carry its definition. A tight loop looks only now and then."""
    client = handle.client
    deletes, until = handle._trusted
    if deletes == client._deletes and time.monotonic() < until:
        return
    if handle.name not in client:
        handle._restore()
    handle._trusted = client._deletes, time.monotonic() + _TRUST_SECONDS


def is_first_release(client: "Methods") -> bool:
    """A daemon that is away is taken to be a later one."""
    if not _native.takes_definitions(client):
        try:
            client._reach()
        except Error:
            return False
    return not _native.takes_definitions(client)


def define_metrics(
    client: "Methods", run: str, definitions: dict[str, Any], options: dict[str, Any]
) -> bool:
    """Does what the option `create` of `log` would, if the daemon lacks it, and says whether."""
    if not is_first_release(client):
        return False
    kept = {name: options[name] for name in ("max_rows", "persist")}
    for key, definition in definitions.items():
        try:
            client.info(f"{run}/{key}")
        except NotFoundError:
            rows = {"step": [], "time": [], "worker": [], "value": _no_rows(definition["spec"])}
            client.log_rows(run, key, rows, attrs=definition["attrs"], **kept)
    return True


def _no_rows(spec: dict[str, Any]) -> Any:
    if "record" in spec:
        return {name: _no_rows(member) for name, member in spec["record"].items()}
    data: Any = [] if spec["dtype"] in ("string", "bytes") else np.empty(0, np.uint8)
    splits = [np.zeros(1, np.int64) for _ in spec["shape"]]
    return Typed(spec["dtype"], [0, *spec["shape"]], data, splits or None)


def create_run(client: "Methods", run: str, *, racing: bool = False) -> bool:
    """Makes a run unless it exists, and says whether it did: to one caller only, if `racing`."""
    try:
        client.set_run(run, {}, exist_ok=False)
    except ExistsError:
        return False
    except InvalidError:
        return _create_under_lock(client, run) if racing else _create_if_unlisted(client, run)
    return True


def claim_free_name(client: "Methods", name: str) -> str:
    """Creates the first of NAME, NAME-2, NAME-3... that is free, even among racing processes."""
    taken = {run["name"] for run in client.runs(escape(name) + "*")}
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in taken and _create_under_lock(client, each))


def _create_if_unlisted(client: "Methods", run: str) -> bool:
    if client._run_named(run):
        return False
    client.set_run(run, {})
    return True


def _create_under_lock(client: "Methods", run: str) -> bool:
    lock = f"{run}/.claim"
    try:
        client.create(lock, temporary=True)
    except ExistsError:
        return False
    try:
        return _create_if_unlisted(client, run)
    finally:
        client.delete(lock)


def run_and_key(client: "Methods", info: dict[str, Any]) -> tuple[str, str]:
    """Of a metric."""
    if "run" in info:
        return info["run"], info["key"]
    name = info["name"]
    splits = [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "/"]
    if (labels := (info["attrs"].get("run"), info["attrs"].get("key"))) in splits:
        return labels
    for run, key in splits:
        if (found := client._run_named(run)) and key in found["metrics"]:
            return run, key
    return splits[-1]


def reports_runs(client: "Methods") -> bool:
    """Whether `changes` can tell of runs."""
    return "runs" in client.hello()["features"]


def with_means(metric: dict[str, Any]) -> dict[str, Any]:
    """A metric's summary. Without the means of steps, single values stand for them."""
    if "last_mean" in metric:
        return metric
    means = {f"{which}_mean": metric[which] for which in ("last", "min", "max")}
    return metric | means | {"last_step": metric["step"], "min_step": None, "max_step": None}
