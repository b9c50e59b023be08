"""Libraries that only some calls need."""

import importlib
from typing import Any


def need(module: str, extra: str) -> Any:
    """Imports it, or says which extra brings what is missing."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}; in tensord's source directory, run: pip install '.[{extra}]'",
            name=error.name,
        ) from error
