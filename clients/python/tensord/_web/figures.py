"""Cuts a value of any size down to what the page shows of it."""

import base64
import json
import math
import re
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensord import Ragged
from tensord._displays import PR_CURVE
from tensord._ragged_value import to_dense
from tensord._web import drawings
from tensord._web.drawings import Figure

_PREVIEW_ELEMENTS = 8
_PREVIEW_CHARACTERS = 200
_TEXT_ELEMENTS = 200
_TEXT_CHARACTERS = 50_000
_IMAGE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
_PLAYABLE = re.compile(r"(image|audio|video)/[\w.+-]+", re.ASCII)


def preview(value: Any, elements: int = _PREVIEW_ELEMENTS) -> str:
    """One line, with about this many elements."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, str):
        return _shortened(value, _PREVIEW_CHARACTERS)
    if isinstance(value, bytes):
        if len(value) <= _PREVIEW_ELEMENTS * 4:
            return repr(bytes(value))
        return f"{_image_type(value) or 'binary'}, {len(value):,} bytes"
    if isinstance(value, dict):
        members = (f"{name}: {preview(member)}" for name, member in value.items())
        return _shortened(f"{{{', '.join(members)}}}", _TEXT_CHARACTERS)
    if not isinstance(value, np.ndarray | Ragged | tuple):
        return str(value)
    first = value[0] if len(value) else None
    is_nested = isinstance(first, np.ndarray | Ragged | tuple | dict)
    # Nested rows share the elements between them.
    shown = max(1, min(len(value), math.isqrt(elements) if is_nested else elements))
    parts = [
        f"{element:.5g}"
        if isinstance(element, np.floating)
        else preview(element, elements // shown)
        for element in islice(value, shown)
    ]
    rest = [f"… {len(value):,} in all"] if len(parts) < len(value) else []
    return f"[{', '.join(parts + rest)}]"


def figure(value: Any, *, markdown: bool = False) -> Figure:
    """Media are known by their form, so they show whoever wrote them, and wherever."""
    if isinstance(value, dict):
        found = _media({name: _plain(member) for name, member in value.items()})
    else:
        found = _single(_plain(value), markdown)
    return found or {"kind": "text", "text": preview(value, _TEXT_ELEMENTS)}


def _single(value: Any, markdown: bool) -> Figure | None:
    if isinstance(value, str):
        text = _shortened(value, _TEXT_CHARACTERS)
        return {"kind": "markdown" if markdown else "text", "text": text}
    if isinstance(value, bytes) and (media_type := _image_type(value)):
        return _file(value, media_type)
    if _holds(value, bytes) and len(value) and all(map(_image_type, value)):
        return drawings.gallery([_file(data, _image_type(data)) for data in value])
    return drawings.array(value) if _is_real(value) and value.size > 1 else None


def _media(value: dict[str, Any]) -> Figure | None:
    """The records in the table of docs/tracking.md."""

    def has(**members: type) -> bool:
        return value.keys() == members.keys() and all(
            _holds(value[name], kind) for name, kind in members.items()
        )

    if is_histogram(value):
        return drawings.histogram(value["counts"], value["edges"])
    if has(data=bytes, type=str, caption=str) and _same_lengths(value):
        files = zip(value["data"], value["type"], value["caption"], strict=True)
        return drawings.gallery([_file(*each) for each in files])
    if has(columns=str, rows=str, files=bytes):
        rows = [_table_row(text, value["files"]) for text in value["rows"]]
        return {"kind": "table", "columns": list(value["columns"]), "rows": rows}
    if has(**dict.fromkeys(PR_CURVE, float)) and _same_lengths(value):
        return drawings.pr_curve(value)
    if value.keys() == {"vectors", "header", "metadata", "images"}:
        return _embedding(value["vectors"], value["metadata"])
    return None


def _file(data: bytes, media_type: Any, caption: Any = "") -> Figure:
    playable = _PLAYABLE.fullmatch(str(media_type))
    media_type = playable[0] if playable else "application/octet-stream"
    return {
        "kind": playable[1] if playable else "file",
        "url": f"data:{media_type};base64,{base64.b64encode(data).decode()}",
        "size": len(data),
        "caption": str(caption),
    }


def _table_row(text: str, files: NDArray[Any]) -> list[Any]:
    """A cell is a number, text, None, a file's figure, or a list of cells."""

    def cell(given: dict[str, Any]) -> Any:
        if type(index := given.get("file")) is int and 0 <= index < len(files):
            return _file(files[index], given.get("type"), given.get("caption", ""))
        return json.dumps(given, ensure_ascii=False)

    try:
        cells = json.loads(text, object_hook=cell)
    except (ValueError, RecursionError):
        cells = text
    return cells if isinstance(cells, list) else [cells]


def _embedding(vectors: Any, metadata: Any) -> Figure | None:
    if not (_is_real(vectors) and vectors.ndim == 2 and vectors.size):
        return None
    labelled = isinstance(metadata, np.ndarray | Ragged) and len(metadata) == len(vectors)
    return drawings.embedding(vectors, metadata if labelled else None)


def is_histogram(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == {"counts", "edges"}
        and all(_holds(member, float) for member in value.values())
        and len(value["edges"]) == len(value["counts"]) + 1 > 1
    )


def _plain(value: Any) -> Any:
    """A scalar for an array of rank 0, and a dense array for a ragged one whose rows are even."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    dense = to_dense(value) if isinstance(value, Ragged) else None
    return value if dense is None else dense


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and (
        value.dtype.kind in "biuf" or value.dtype.name == "bfloat16"
    )


def _holds(value: Any, kind: type) -> bool:
    """Whether it is a vector of that kind, where `float` stands for any real number."""
    if not (isinstance(value, np.ndarray) and value.ndim == 1):
        return False
    return _is_real(value) if kind is float else all(isinstance(x, kind) for x in value[:1])


def _same_lengths(value: dict[str, Any]) -> bool:
    return len(set(map(len, value.values()))) == 1


def _image_type(data: bytes) -> str | None:
    return next((kind for magic, kind in _IMAGE_TYPES.items() if data.startswith(magic)), None)


def _shortened(text: str, most: int) -> str:
    return str(text) if len(text) <= most else f"{text[:most]}… {len(text):,} characters in all"
