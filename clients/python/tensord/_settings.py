"""Turns settings, in whatever form a program holds them, into a run's attrs."""

import dataclasses
import enum
import os
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Mapping, MappingView, Sequence, Set, ValuesView
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from tensord._errors import Error, InvalidError
from tensord._extras import is_instance
from tensord._values import to_plain

# All attrs share 64 KiB, and the text of one model, say, should not crowd out the rest.
LONGEST_TEXT = 1000
_DEEPEST = 28  # what a message leaves to the attrs within it
_TO_DICT = ("model_dump", "to_dict", "as_dict")


def to_attrs(settings: Any) -> dict[str, Any]:
    """Values that an attr can be stay as they are. The rest become dicts, lists or text."""
    members = _members(settings)
    if members is None and hasattr(settings, "_asdict"):
        members = settings._asdict()
    if members is None and hasattr(settings, "__dict__"):
        members = {key: each for key, each in vars(settings).items() if not key.startswith("_")}
    if members is None:
        raise InvalidError(
            "expected settings as a dict, a Namespace or a dataclass, "
            f"got an object of type {type(settings).__name__}"
        )
    return {to_text(key): _plain(value, (id(settings),)) for key, value in members.items()}


def to_text(value: Any) -> str:
    """The same for equal settings in every process, so that runs can be compared by it."""
    if isinstance(value, str):
        return str.encode(value, errors="backslashreplace").decode()
    if isinstance(value, enum.Enum):
        return to_text(value.name or value.value)
    if isinstance(value, os.PathLike):
        return to_text(os.fsdecode(value))
    try:
        if getattr(value, "shape", None) == () and hasattr(value, "item"):
            value = value.item()
        text = getattr(value, "__name__", None) or str(value)
        return to_text(re.sub(r" at 0x[0-9a-f]+", "", text)[:LONGEST_TEXT])
    except Exception:
        return type(value).__name__


def differ(old: Any, new: Any) -> bool:
    """NaN is the same setting as NaN, and a tuple comes back as a list."""
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) != len(new) or any(map(differ, old, new))
    return bool(old != new) and repr(old) != repr(new)


def _members(value: Any) -> Mapping[Any, Any] | None:
    if is_instance(value, "omegaconf", "DictConfig"):
        return _resolved(value)
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if isinstance(value, Namespace | SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    for name in _TO_DICT:
        if hasattr(type(value), name) and not hasattr(type(value), "__array__"):
            with suppress(Exception):
                return dict(getattr(value, name)())
    return None


def _resolved(config: Any) -> dict[Any, Any]:
    """A Hydra value that is missing, or refers to one that is, stays as it was written."""
    members: dict[Any, Any] = sys.modules["omegaconf"].OmegaConf.to_container(config)
    for key in members:
        with suppress(Exception):
            members[key] = config[key]
    return members


def _plain(value: Any, within: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, bool | float | bytes | bytearray):
        return value
    if isinstance(value, int) and -(1 << 63) <= value < 1 << 64:
        return value
    if isinstance(value, str | int | enum.Enum | type):
        return to_text(value)
    if id(value) in within or len(within) > _DEEPEST:
        return "..."
    within = (*within, id(value))
    try:
        if (members := _members(value)) is not None:
            return {_inner_key(key): _plain(each, within) for key, each in members.items()}
        if isinstance(value, Sequence | Set | ValuesView):
            items = [_plain(each, within) for each in value]
            unordered = isinstance(value, Set) and not isinstance(value, MappingView)
            return sorted(items, key=_rank) if unordered else items
        with suppress(Error):
            return _plain(to_plain(value), within)
    except Exception:  # whatever the program's own classes raise
        pass
    return to_text(value)


def _inner_key(key: Any) -> Any:
    plain = _plain(key, ())
    return to_text(key) if isinstance(plain, list | dict) else plain


def _rank(item: Any) -> tuple[bool, Any]:
    return (False, item) if isinstance(item, int | float) else (True, str(item))


def _warning(change: Callable[..., Any]) -> Any:
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        text = "run.attrs is a copy, so this change is not stored; use run.set_attrs({...})"
        warnings.warn(text, UserWarning, stacklevel=2)
        return change(self, *arguments, **keywords)

    return method


class AttrsCopy(dict[str, Any]):
    """A dict that warns when it is changed. Its own copies are plain."""

    def __init__(self, attrs: Any = ()) -> None:
        super().__init__(attrs)
        # PyYAML goes by the exact type, and programs do dump their settings.
        if yaml := sys.modules.get("yaml"):
            for dumper in (yaml.SafeDumper, yaml.Dumper):
                dumper.add_representer(AttrsCopy, dumper.represent_dict)

    __setitem__ = _warning(dict.__setitem__)
    __delitem__ = _warning(dict.__delitem__)
    __ior__ = _warning(dict.__ior__)
    clear = _warning(dict.clear)
    pop = _warning(dict.pop)
    popitem = _warning(dict.popitem)
    setdefault = _warning(dict.setdefault)
    update = _warning(dict.update)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
