"""Runs and buffers, a page at a time or by name."""

import re
from contextlib import suppress
from typing import Any

from starlette.datastructures import QueryParams

from tensord import Client, InvalidError, NotFoundError, _older
from tensord._patterns import escape
from tensord._web.encoding import clamp, number

_FIRST_RUNS = 8
_PAGE = 1000
_BUFFERS_LISTED = 200
_PAGES_SEARCHED = 10
_COMPARED = re.compile(r"(?:^|\s)-?(\w[\w/.-]*)\s*[<>=!]")


def runs(client: Client, query: QueryParams) -> dict[str, Any]:
    """A page of about `size` metrics, be they in few runs or in many."""
    size = number(query, "size", int) or 1
    found: list[dict[str, Any]] = []
    after, limit, weight = query.get("after"), _FIRST_RUNS, 0
    while limit > 0:
        page = client.runs(after=after, limit=limit)
        found += map(_run, page)
        if len(page) < limit:
            return {"runs": found, "after": None}
        after = page[-1]["name"]
        weight += sum(1 + len(run["metrics"]) for run in page)
        limit = clamp((size - weight) * len(found) // weight, 0, _PAGE)
    return {"runs": found, "after": after}


def named_runs(client: Client, query: QueryParams) -> list[dict[str, Any]]:
    return [_run(run) for name in query.getlist("name") for run in client.runs(escape(name))]


def matching_runs(client: Client, query: QueryParams) -> dict[str, Any]:
    """The names of the runs that pass the filter `where`, and what may be wrong with it."""
    where = query.get("where", "")
    try:
        names = [run["name"] for run in client.runs(where=where, columns="")]
    except InvalidError as error:
        return {"problem": str(error)}
    # A guess at the fields will do, since it only explains an empty list.
    for field in [] if names else _COMPARED.findall(where):
        if not client.runs(where=f"{field}=*", columns="", limit=1):
            return {"names": names, "problem": f"No run has “{field}”"}
    return {"names": names, "problem": None}


def _run(run: dict[str, Any]) -> dict[str, Any]:
    """The page shows a metric as its chart does, by the means of its steps."""
    for key, given in run["metrics"].items():
        metric = _older.with_means(given)
        shown = {which: metric[f"{which}_mean"] for which in ("last", "min", "max")}
        if not isinstance(shown["last"], float):  # Its rows are damaged, or are not numbers.
            shown["last"] = metric["last"] if isinstance(metric["last"], float) else None
        step = metric["step"] if metric["last_step"] is None else metric["last_step"]
        run["metrics"][key] = {"count": metric["count"], "step": step, **shown}
    return run | {"status": run["attrs"].get("status", run.get("status"))}


def buffers(client: Client, query: QueryParams) -> dict[str, Any]:
    """Those with `filter` in their name. A page may be short though more follow."""
    pattern = "*".join(escape(part) for part in ["", *query.get("filter", "").split("*"), ""])
    found: list[dict[str, Any]] = []
    after = query.get("after")
    for _ in range(_PAGES_SEARCHED):
        page = client.list(pattern, after=after, limit=_PAGE)
        for info in page:
            after = info["name"]
            if info["kind"] != "metric" or "metrics" in query:
                found.append(summary(client, info))
            if len(found) == _BUFFERS_LISTED:
                return {"buffers": found, "after": after}
        if len(page) < _PAGE:
            return {"buffers": found, "after": None}
    return {"buffers": found, "after": after}


def named_buffers(client: Client, query: QueryParams) -> list[dict[str, Any]]:
    found = []
    for name in query.getlist("name"):
        with suppress(NotFoundError):
            found.append(summary(client, client.info(name)))
    return found


def summary(client: Client, info: dict[str, Any]) -> dict[str, Any]:
    facts = {key: value for key, value in info.items() if key != "attrs"}
    run = _older.run_and_key(client, info)[0] if info["kind"] == "metric" else None
    return {**facts, "spec": describe(info["spec"]), "run": run}


def describe(spec: dict[str, Any]) -> str:
    if "record" in spec:
        members = (f"{name}: {describe(member)}" for name, member in spec["record"].items())
        return f"{{{', '.join(members)}}}"
    if "tuple" in spec:
        return f"({', '.join(map(describe, spec['tuple']))})"
    dtype, shape = spec.get("dtype", "any dtype"), spec.get("shape")
    if shape is None:
        return f"{dtype}, any shape"
    dimensions = ", ".join("?" if size is None else str(size) for size in shape)
    layout = f" layout {spec['layout']}" if "layout" in spec else ""
    return f"{dtype}[{dimensions}]{layout}" if shape else str(dtype)
