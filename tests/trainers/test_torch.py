"""tensord.torch, DataLoader and the examples for libraries of reinforcement learning."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tensord
from support.places import ROOT

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch():
    import torch

    return torch


def test_a_state_dict_goes_in_and_comes_back(td, torch):
    def model():
        return torch.nn.Sequential(torch.nn.Linear(300, 300), torch.nn.BatchNorm1d(300)).bfloat16()

    sent, received = model(), model()
    sent(torch.ones(2, 300).bfloat16())
    weights = td.buffer("weights", max_rows=1)
    weights.append(sent.state_dict())
    position, state = tensord.torch.tensors(weights.latest())
    received.load_state_dict(state)
    assert position.id == weights.info["id"]
    torch.testing.assert_close(state, dict(sent.state_dict()), rtol=0, atol=0)
    torch.testing.assert_close(received.state_dict(), sent.state_dict(), rtol=0, atol=0)


def test_each_dtype_shares_its_memory(td, torch):
    names = ["bool", "bfloat16", "complex64", "complex128", "float16", "float32", "float64"]
    names += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    rows = {name: torch.arange(6).reshape(3, 2).to(getattr(torch, name)) for name in names}
    td.extend("b", rows)
    arrays = td.values("b")
    for name, tensor in tensord.torch.tensors(arrays).items():
        assert (tensor.dtype, tensor.tolist()) == (rows[name].dtype, rows[name].tolist())
        assert tensor.data_ptr() == arrays[name].ctypes.data
        scalar = tensord.torch.tensors(arrays[name][1, 1])
        assert (scalar.shape, scalar.dtype, scalar.item()) == (
            (),
            tensor.dtype,
            tensor[1, 1].item(),
        )


def test_ragged_rows_and_text(td, torch):
    td.create("b", {"one": ("int64", [None]), "two": ("int64", [None, None]), "text": "string"})
    td.extend("b", {"one": [[1], [2, 3]], "two": [[[1]], [[2], [3, 4]]], "text": ["a", "b"]})
    got = tensord.torch.tensors(td.values("b"))
    assert [row.tolist() for row in got["one"].unbind()] == [[1], [2, 3]]
    flat, splits = got["two"]
    assert [each.tolist() for each in (flat, *splits)] == [[1, 2, 3, 4], [0, 1, 3], [0, 1, 2, 4]]
    assert got["text"].tolist() == ["a", "b"]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loader_asks_once_for_each_batch(td, torch, workers):
    data = td.buffer("data")
    data.extend({"x": np.arange(600.0).reshape(300, 2), "y": np.arange(300)})
    before = td.stats()["requests"]
    batches = list(torch.utils.data.DataLoader(data, 100, shuffle=True, num_workers=workers))
    assert td.stats()["requests"] - before < 20
    assert sorted(torch.cat([batch["y"] for batch in batches]).tolist()) == list(range(300))
    assert all(torch.equal(batch["x"][:, 0], 2.0 * batch["y"].double()) for batch in batches)


def test_examples():
    """In a process of their own, since TorchRL changes how multiprocessing starts."""
    script = "import stable_baselines, torchrl_dqn; stable_baselines.main(); torchrl_dqn.main()"
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=ROOT / "clients" / "examples",
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(\d+) steps, and a loss of \d+\.\d+", done.stdout) == ["600", "300"]
