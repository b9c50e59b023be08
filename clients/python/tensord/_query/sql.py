"""SQL, which DuckDB runs in this process over streams from the daemon."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import duckdb

from tensord._client import Client
from tensord._errors import DeniedError, InvalidError, NotFoundError
from tensord._query import streams

_WORD = re.compile(rb""""((?:[^"]|"")*)"|'((?:[^']|'')*)'|([\w$\x80-\xff]+)""")
_UNQUOTED_NAME = re.compile(r"\b(?:from|join)\s+([\w.=-]+/[\w./=-]+)", re.IGNORECASE)
# A query with one of these asks what tables there are.
_CATALOG = {"show", "information_schema", "duckdb_views", "duckdb_columns"}


class _Table:
    """DuckDB binds a query to the schema, and then opens a stream for each scan."""

    def __init__(self, name: str, schema: Any, read: Callable[[], Any]) -> None:
        self._name, self._schema, self._read = name, schema, read

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if (reader := self._read()).schema != self._schema:
            raise InvalidError(f"{self._name!r} has other columns now; call sql again")
        return reader.__arrow_c_stream__(requested_schema)


def _words(query: str) -> Iterator[str]:
    """All that might name a table. A daemon may have a million, so only these are looked for."""
    text = query.encode()
    for start, _ in duckdb.tokenize(query):
        if word := _WORD.match(text, start):
            quoted, literal, bare = (each.decode() for each in word.groups(b""))
            yield quoted.replace('""', '"') or literal.replace("''", "'") or bare


def _find(client: Client, word: str) -> dict[str, Any] | None:
    for name in dict.fromkeys([word, word.lower()]):
        try:
            if (info := client.info(name))["kind"] != "accumulator":
                return info
        except (NotFoundError, InvalidError):
            pass
        except DeniedError as error:
            if "right" not in error.data:  # Most words are no name that a grant covers.
                raise
    return None


def _buffers(client: Client, words: dict[str, None]) -> list[dict[str, Any]]:
    found: dict[bytes, dict[str, Any]] = {}
    for info in filter(None, (_find(client, word) for word in words)):
        # DuckDB ignores the case of ASCII letters, even in quotes.
        other = found.setdefault(info["name"].encode().lower(), info)["name"]
        if other != info["name"]:
            raise InvalidError(f"SQL cannot tell {other!r} from {info['name']!r}; rename one")
    if any(word.lower() in _CATALOG for word in words):
        for info in client.list():
            if info["kind"] == "buffer":
                found.setdefault(info["name"].encode().lower(), info)
    return list(found.values())


def run(client: Client, query: str, params: Any = None) -> Any:
    if not isinstance(query, str):
        raise InvalidError(f"a query is a str, got {query!r}")
    words = dict.fromkeys(_words(query))
    # Otherwise a missing table would be looked for among this function's variables.
    database = duckdb.connect(config={"python_enable_replacements": False})
    # A buffer named runs or metrics hides that table, which is then tensord.runs, say.
    database.execute("ATTACH ':memory:' AS tensord; USE tensord")
    lowered = {word.lower() for word in words}
    if lowered & {"runs", *_CATALOG}:
        database.from_arrow(client.runs().to_arrow()).create_view("runs")
    metrics = _Table("metrics", streams.METRICS, partial(streams.read_metrics, client))
    database.from_arrow(metrics).create_view("metrics")
    for info in _buffers(client, words):
        name = info["name"]
        read = partial(streams.read_buffer, client, name)
        database.register(name, _Table(name, streams.schema_of(info["spec"]), read))
    try:
        return database.sql(query, params=params)
    except duckdb.ParserException as error:
        if unquoted := _UNQUOTED_NAME.search(query):
            error.add_note(f'put the name in double quotes: "{unquoted[1]}"')
        raise
