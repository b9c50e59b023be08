"""Libraries that only some calls need."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def how_to_install(extra: str) -> str:
    return f"in tensord's source directory, run: pip install '.[{extra}]'"


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around imports. It says which extra brings what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; {how_to_install(extra)}", name=error.name) from error


def need(module: str, extra: str) -> Any:
    with needing(extra):
        return importlib.import_module(module)


def is_instance(value: Any, module: str, kind: str) -> bool:
    """It imports nothing, since whoever holds such a value has imported its library already."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))
