"""Any buffers as named dense arrays, which is all that .npz and safetensors hold.

Each array member is its row splits, outermost first, then its elements. Text is
one run of bytes, after the offsets of its elements.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tensord._errors import InvalidError
from tensord._files import columns, manifest
from tensord._files.sink import Sink
from tensord._files.source import Selection, Source
from tensord._files.stored import Stored, page_lengths
from tensord._ragged_value import Ragged

# The dtype in which a format keeps each of tensord's.
Keeps = Callable[[str], np.dtype[Any]]


@dataclass
class Part:
    """One array of the file. Its pieces wait in the spool until every size is known."""

    key: str
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]
    spool: IO[bytes]
    rows: int = 0
    end: int = 0
    extents: list[tuple[int, int]] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, *self.row_shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def add(self, rows: NDArray[Any]) -> None:
        data = np.ascontiguousarray(rows, self.dtype).reshape(-1).view(np.uint8)
        self.extents.append((self.spool.tell(), len(data)))
        self.spool.write(data.data)
        self.rows += len(rows)

    def add_lengths(self, lengths: NDArray[Any]) -> None:
        self.add(self.end + np.cumsum(lengths, dtype=np.int64))
        self.end += int(lengths.sum())

    def copy_to(self, file: IO[bytes]) -> None:
        for offset, size in self.extents:
            self.spool.seek(offset)
            file.write(self.spool.read(size))


class Plan:
    """Reads the sources into `spool`. `rename` makes a name fit to be a key."""

    def __init__(
        self, sources: Selection, spool: IO[bytes], keeps: Keeps, rename: Callable[[str], str]
    ) -> None:
        self.parts: dict[str, Part] = {}
        self._spool, self._keeps, self._rename = spool, keeps, rename
        extras = [self._gather(source) for source in sources]
        self.manifest = manifest.dump(sources, extras)

    def _gather(self, source: Source) -> manifest.Entry:
        leaves = list(columns.leaves(source.spec))
        groups = [self._parts_of("/".join((source.name, *route)), leaf) for route, leaf in leaves]
        extra: manifest.Entry = {"arrays": [[part.key for part in group] for group in groups]}
        if source.has_priorities:
            priorities = self._part(f"{source.name}/_priority", np.dtype(np.float64), ())
            extra["priorities"] = priorities.key
        for page in source.pages():
            for group, column in zip(groups, columns.leaf_columns(page), strict=True):
                _add(group, column)
            if source.has_priorities:
                priorities.add(source.priorities(page))
        return {"rows": source.written, **extra}

    def _parts_of(self, name: str, leaf: columns.Spec) -> list[Part]:
        rank = columns.ragged_rank(leaf["shape"])
        group = [self._splits(f"{name}/row_splits_{level}") for level in range(rank)]
        if leaf["dtype"] in columns.TEXT:
            group.append(self._splits(f"{name}/offsets"))
        return [*group, self._part(name, *_form_of(leaf, self._keeps))]

    def _splits(self, name: str) -> Part:
        part = self._part(name, np.dtype(np.int64), ())
        part.add(np.zeros(1))
        return part

    def _part(self, name: str, dtype: np.dtype[Any], row_shape: tuple[int, ...]) -> Part:
        key = self._rename(name)
        while key in self.parts:
            key += "_"
        self.parts[key] = Part(key, dtype, row_shape, self._spool)
        return self.parts[key]


def _add(group: list[Part], column: Any) -> None:
    flat, splits = columns.unwrap(column)
    for part, each in zip(group, splits, strict=False):
        part.add_lengths(np.diff(each))
    if len(group) > len(splits) + 1:
        texts = [t.encode() if isinstance(t, str) else t for t in flat.ravel().tolist()]
        group[-2].add_lengths(np.array([len(text) for text in texts], np.int64))
        flat = np.frombuffer(b"".join(texts), np.uint8)
    elif flat.dtype.kind == "c" and group[-1].dtype.kind == "f":
        flat = np.stack([flat.real, flat.imag], axis=-1)
    group[-1].add(flat)


def read(
    text: str | bytes | None,
    keys: Iterable[str],
    open_array: Callable[[str], Stored],
    keeps: Keeps,
    sink: Sink,
) -> None:
    """Other tools keep the manifest, `text`, as they change the arrays, so it is checked first."""
    left = dict.fromkeys(keys)
    if text is not None:
        described = manifest.Manifest(text)
        with manifest.trusting():
            for entry in described.buffers:
                own = [key for group in entry["arrays"] for key in group]
                own += [entry["priorities"]] if "priorities" in entry else []
                if not all(key in left for key in own) or not _fits(entry, open_array, keeps):
                    sink.note(
                        f"{entry['name']!r} has changed since its export, and is not restored"
                    )
                    continue
                groups = [[open_array(key) for key in group] for group in entry["arrays"]]
                priorities = open_array(own[-1]).pages() if "priorities" in entry else ()
                described.restore(sink, entry, _pages(entry, groups), priorities)
                for key in own:
                    del left[key]
            described.restore_bare(sink, described.bare_runs)
    for key in left:
        open_array(key).import_as(f"{sink.base}/{key}", sink)


def _fits(entry: manifest.Entry, open_array: Callable[[str], Stored], keeps: Keeps) -> bool:
    if "priorities" in entry and open_array(entry["priorities"]).shape != (entry["rows"],):
        return False
    for (_, leaf), keys in zip(columns.leaves(entry["spec"]), entry["arrays"], strict=True):
        *all_splits, elements = map(open_array, keys)
        count, rank = entry["rows"], columns.ragged_rank(leaf["shape"])
        for level, splits in enumerate(all_splits):
            # After the row splits come a text's offsets.
            count *= math.prod(leaf["shape"][rank:]) if level == rank else 1
            if (splits.dtype, splits.shape) != (np.dtype(np.int64), (count + 1,)):
                return False
            count = int(splits.last())
        dtype, row_shape = _form_of(leaf, keeps)
        if (elements.dtype, elements.shape) != (dtype, (count, *row_shape)):
            return False
    return True


def _form_of(leaf: columns.Spec, keeps: Keeps) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The dtype and the row shape of the array that has its elements."""
    if leaf["dtype"] in columns.TEXT:
        return np.dtype(np.uint8), ()
    kept, row_shape = keeps(leaf["dtype"]), leaf["shape"][columns.ragged_rank(leaf["shape"]) :]
    is_paired = leaf["dtype"].startswith("complex") and kept.kind == "f"
    return kept, (*row_shape, 2) if is_paired else tuple(row_shape)


def _pages(entry: manifest.Entry, groups: list[list[Stored]]) -> Iterator[Any]:
    leaves = [leaf for _, leaf in columns.leaves(entry["spec"])]
    readers = [_LeafReader(leaf, group) for leaf, group in zip(leaves, groups, strict=True)]
    size = sum(array.nbytes for group in groups for array in group)
    budget = columns.TEXT_PAGE_BYTES if columns.has_text(entry["spec"]) else columns.PAGE_BYTES
    for count in page_lengths(entry["rows"], size, budget) if entry["rows"] else [0]:
        yield _assemble(entry["spec"], iter([reader.take(count) for reader in readers]))


def _assemble(spec: columns.Spec, arrays: Iterator[Any]) -> Any:
    return columns.grow(spec, lambda _: next(arrays))


class _LeafReader:
    def __init__(self, leaf: columns.Spec, group: list[Stored]) -> None:
        self._dtype: str = leaf["dtype"]
        self._rank = columns.ragged_rank(leaf["shape"])
        self._row_shape = leaf["shape"][self._rank :]
        *self._splits, self._elements = group
        self._ends = [int(splits.take(1)[0]) for splits in self._splits]

    def take(self, count: int) -> Any:
        nested = []
        for level in range(self._rank):
            nested.append(self._take_splits(level, count))
            count = int(nested[-1][-1])
        if self._dtype in columns.TEXT:
            flat = self._take_text(count * math.prod(self._row_shape))
        else:
            flat = self._elements.take(count)
            if self._dtype.startswith("complex") and flat.dtype.kind == "f":
                flat = flat.view(self._dtype)
        flat = columns.as_dtype(flat, self._dtype).reshape(count, *self._row_shape)
        return Ragged(flat, nested) if nested else flat

    def _take_splits(self, level: int, count: int) -> NDArray[np.int64]:
        splits = np.concatenate([[0], self._splits[level].take(count) - self._ends[level]])
        if (np.diff(splits) < 0).any():
            raise InvalidError("its row splits decrease")
        self._ends[level] += int(splits[-1])
        return splits

    def _take_text(self, count: int) -> NDArray[Any]:
        offsets = self._take_splits(self._rank, count).tolist()
        data = self._elements.take(offsets[-1]).tobytes()
        texts = [data[start:stop] for start, stop in pairwise(offsets)]
        return np.array([t.decode() for t in texts] if self._dtype == "string" else texts, object)
