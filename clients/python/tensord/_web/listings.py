"""Runs and buffers, a page at a time or by name."""

from contextlib import suppress
from typing import Any

from starlette.datastructures import QueryParams

from tensord import Client, NotFoundError, _older
from tensord._patterns import escape
from tensord._web.encoding import clamp, number

_FIRST_RUNS = 8
_PAGE = 1000
_BUFFERS_LISTED = 200
_PAGES_SEARCHED = 10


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


def _run(run: dict[str, Any]) -> dict[str, Any]:
    for metric in run["metrics"].values():
        if not isinstance(metric["last"], int | float):
            metric["last"] = None
    return run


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
