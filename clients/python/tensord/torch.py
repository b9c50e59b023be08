"""Results as PyTorch's tensors."""

from typing import Any

import numpy as np

from tensord._extras import needing
from tensord._ragged_value import Ragged

with needing("torch"):
    import ml_dtypes  # Without it, bfloat16 is read as float32.
    import torch

__all__ = ["tensors"]


def tensors(result: Any) -> Any:
    """The same dicts, tuples and lists, with a tensor over the memory of each array.

    A `Ragged` becomes a jagged nested tensor, or with several ragged dimensions, the pair of its
    flat values and row splits. Text, and Python's own numbers, stay as they are.
    """
    if isinstance(result, dict):
        return {key: tensors(member) for key, member in result.items()}
    if isinstance(result, tuple):
        return tuple(map(tensors, result))
    if isinstance(result, list):
        return list(map(tensors, result))
    if not isinstance(result, np.ndarray | np.generic | Ragged) or result.dtype.kind in "OSU":
        return result
    if isinstance(result, Ragged):
        flat, splits = tensors((result.flat_values, result.nested_row_splits))
        if len(splits) > 1:
            return flat, splits
        return torch.nested.nested_tensor_from_jagged(flat, splits[0])
    array = np.asarray(result)
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
