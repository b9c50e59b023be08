"""What handles and lists of buffers show at a prompt and in a notebook."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tensord import _frames, _older
from tensord._errors import Error, NotFoundError
from tensord._pages import named_columns
from tensord._showing import SHOWN_ROWS, Listing, as_html, counted, shorten

if TYPE_CHECKING:
    from tensord._client import Client

_Map = dict[str, Any]
_Table = tuple[Sequence[str], Sequence[Sequence[Any]]]

_PATIENCE = 1.0
_SPEC_LETTERS = 120
_SHOWN_BYTES = 4 << 20
_SHOWN_METRICS = 30
_COMPLETIONS = 10_000


def _glance(client: "Client", look: Callable[["Client"], Any]) -> Any:
    """What `look` gives, or the error. A debugger shows handles unasked, so this cannot wait for
    a lost daemon as their own client would, and has a connection of its own."""
    from tensord._client import Client

    if client._closed:
        return Error("closed")
    try:
        with Client(client.address, token=client._token, retry=0, deadline=_PATIENCE) as own:
            return look(own)
    except NotFoundError:
        return Error("missing")
    except Error:
        return Error("no answer")


def _spec_text(spec: _Map) -> str:
    if "record" in spec:
        members = (f"{name}: {_spec_text(each)}" for name, each in spec["record"].items())
        return f"{{{', '.join(members)}}}"
    if "tuple" in spec:
        return f"({', '.join(map(_spec_text, spec['tuple']))})"
    sizes = ", ".join("?" if size is None else str(size) for size in spec.get("shape") or ())
    return f"{spec.get('dtype', 'any dtype')}{f'[{sizes}]' if sizes else ''}"


def _summary(info: _Map) -> str:
    spec = shorten(_spec_text(info["spec"]), _SPEC_LETTERS)
    if info["kind"] == "accumulator":
        return f"{info['op']} of {counted(info['size'], 'contribution')} of {spec}"
    cap = f", at most {info['max_rows']:,}" if info["max_rows"] else ""
    return f"{counted(info['size'], 'row')} of {spec}{cap}"


class Shown:
    """A handle that tells what is in the daemon, and never raises or hangs in doing so."""

    _client: "Client"
    _name: str

    def _describe(self, client: "Client") -> str:
        return _summary(client.info(self._name))

    def _tabulate(self, client: "Client") -> _Table | None:
        info = client.info(self._name)
        size = info["size"]
        if not size or info["bytes"] > _SHOWN_BYTES * (1 if info["op"] else size):
            return None
        if info["op"]:
            value = client.values(self._name)
            cells = named_columns(value)
            return list(cells), [list(cells.values())]
        half = SHOWN_ROWS // 2
        indices = [*range(size)] if size <= SHOWN_ROWS else [*range(half), *range(size)[-half:]]
        columns = named_columns(client.gather(self._name, indices))
        rows = list(zip(indices, *map(_frames.as_column, columns.values()), strict=True))
        if size > SHOWN_ROWS:
            rows.insert(half, ("...",) * len(rows[0]))
        return ["", *columns], rows

    def __repr__(self) -> str:
        told = _glance(self._client, self._describe)
        return f"<tensord.{type(self).__name__} {self._name!r}: {told}>"

    def _repr_html_(self) -> str | None:
        table = _glance(self._client, self._tabulate)
        return as_html(repr(self), *table) if isinstance(table, tuple) else None

    def _keys(self, client: "Client") -> list[str]:
        return list(client.info(self._name)["spec"].get("record", ()))

    def _ipython_key_completions_(self) -> list[str]:
        return _completions(self._client, self._keys)


class ShownRun(Shown):
    def _entry(self, client: "Client") -> _Map:
        if not (found := client._run_named(self._name)):
            raise NotFoundError(self._name)
        return found

    def _describe(self, client: "Client") -> str:
        entry = self._entry(client)
        steps = [each["step"] for each in entry["metrics"].values() if each["step"] is not None]
        step = f"step {max(steps):,}" if steps else None
        parts = entry.get("status"), counted(len(entry["metrics"]), "metric"), step
        return ", ".join(filter(None, parts))

    def _tabulate(self, client: "Client") -> _Table | None:
        metrics = list(self._entry(client)["metrics"].items())
        parts = "count", "last_step", "last_mean", "min_mean", "max_mean"
        rows = [
            [key, *map(_older.with_means(each).get, parts)]
            for key, each in metrics[:_SHOWN_METRICS]
        ]
        rows += [["..."]] * (len(metrics) > _SHOWN_METRICS)
        return (["key", "rows", "step", "last", "min", "max"], rows) if rows else None

    def _keys(self, client: "Client") -> list[str]:
        return list(self._entry(client)["metrics"])


def _completions(client: "Client", keys: Callable[["Client"], list[str]]) -> list[str]:
    found = _glance(client, keys)
    return found if isinstance(found, list) else []


def names_to_complete(client: "Client") -> list[str]:
    return _completions(client, lambda own: [each["name"] for each in own.list(limit=_COMPLETIONS)])


class Infos(Listing):
    """The result of `Client.list`."""

    _noun = "buffer"

    def _tabulate(self, entries: list[_Map]) -> dict[str, list[Any]]:
        columns = {key: [each[key] for each in entries] for key in ("name", "kind", "size")}
        return {**columns, "spec": [_spec_text(each["spec"]) for each in entries]}
