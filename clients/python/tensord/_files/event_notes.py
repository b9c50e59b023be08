"""What an export adds to an event file for the import's sake, where TensorBoard does not look.

A summary's `node_name` has its worker and its exact number, or says that it is a copy. The log
messages have the manifest, priorities, and each row that its summary would not give back.
"""

import base64
import json
from typing import Any

import numpy as np

from tensord._files import manifest
from tensord._ragged_value import Ragged

COPY = "tensord copy"
PRIORITIES = "tensord priorities "
ROW = "tensord row "


def dump_priorities(key: str, highest: float, page: Any) -> str:
    return PRIORITIES + json.dumps([key, highest, base64.b64encode(page.tobytes()).decode()])


def load_priorities(message: str) -> tuple[str, float, Any]:
    key, highest, data = json.loads(message.removeprefix(PRIORITIES))
    return key, highest, np.frombuffer(base64.b64decode(data), np.float64)


def dump_row(key: str, worker: int, value: Any) -> str:
    return ROW + json.dumps([key, worker, value], default=_plain)


def load_row(message: str) -> tuple[str, int, Any]:
    key, worker, value = json.loads(message.removeprefix(ROW), object_hook=manifest.revive)
    return key, worker, value


def _plain(value: Any) -> Any:
    if isinstance(value, Ragged):
        return value.to_list()
    if isinstance(value, bytes):
        return manifest.plain_bytes(value)
    return str(value) if isinstance(value, complex) else value.tolist()
