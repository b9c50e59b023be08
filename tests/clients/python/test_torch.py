import contextlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord

pytestmark = pytest.mark.heavy


# One test, so that one process pays for importing PyTorch.
def test_pytorch(td):
    import torch

    check_tensors(torch, td)
    check_bfloat16(torch, td)
    check_dlpack(torch, td)
    check_logging(torch, td)
    check_data_loader(torch, td)


def check_tensors(torch, td):
    grid = torch.arange(6.0, requires_grad=True).reshape(2, 3)
    rows = [grid, grid.T, grid[:, 1].half(), grid > 2, (grid * 1j).conj(), torch.nn.Parameter(grid)]
    for number, row in enumerate(rows):
        td.append(f"t{number}", row, wait=False)
        assert torch.equal(torch.from_numpy(td[f"t{number}"][0]), row)
    assert td.buffer("declared", shape=grid.shape, dtype=torch.half).dtype == np.float16
    assert tensord.Spec.from_pyval(grid.bfloat16()) == tensord.Spec("bfloat16", [2, 3])
    assert_array_equal(td["t0"][torch.tensor([0, 0])][1], grid.detach())

    state = torch.nn.Linear(2, 1).state_dict()
    mean = td.allreduce("sync", state, parties=1, op="mean")
    assert_array_equal(mean["weight"], state["weight"])
    for bad in (grid.to_sparse(), grid.to("meta"), grid.to(torch.float8_e5m2)):
        with pytest.raises(tensord.DTypeError):
            td.append("bad", bad)


def check_bfloat16(torch, td):
    row = torch.tensor([1.5, -2, 0.15625], dtype=torch.bfloat16, requires_grad=True)
    td.append("half", row)
    td.append("half", torch.stack([row, row], 1)[:, 0])
    assert td.info("half")["spec"]["dtype"] == "bfloat16"
    assert td.values("half").astype(float).tolist() == [[1.5, -2, 0.15625]] * 2
    assert td.histogram("half", stop=1)["counts"].sum() == 3
    td.run("half").log({"first": row[0]})
    assert_array_equal(td["half/first"]["value"], np.array([1.5]), strict=True)


def check_logging(torch, td):
    weights = torch.ones(3, requires_grad=True)
    with td.run("r", attrs={"size": torch.tensor(3)}) as run:
        run.log({"loss": weights.sum(), "weights": weights}, step=torch.tensor(4))
    assert (run["loss"][0]["step"], run["loss"][0]["value"], run.attrs["size"]) == (4, 3, 3)
    assert run["weights"]["value"].tolist() == [[1, 1, 1]]
    with contextlib.chdir(Path(td.address).parent):
        writer = tensord.SummaryWriter("r", client=td)
    writer.add_scalar("one", weights[:1])
    writer.add_histogram("h", weights.bfloat16())
    writer.add_image("i", torch.rand(3, 4, 4))
    assert (run["one"][0]["value"], run["h"][0]["value"]["counts"].sum()) == (1, 3)


def check_data_loader(torch, td):
    dataset = td.buffer("dataset")
    dataset.extend({"x": np.arange(40.0).reshape(20, 2), "y": np.arange(20)})
    for context in ("fork", "spawn"):
        workers = 2 if context == "fork" else 1
        loader = torch.utils.data.DataLoader(
            dataset, batch_size=4, num_workers=workers, multiprocessing_context=context
        )
        assert torch.cat([batch["x"] for batch in loader]).ravel().tolist() == list(range(40))


def check_dlpack(torch, td):
    class Foreign:
        def __dlpack__(self, **options):
            return tensor.__dlpack__(**options)

    tensor = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).T
    td.extend("crossed", Foreign())
    back = torch.from_dlpack(td["crossed"])
    assert back.dtype == torch.bfloat16
    assert torch.equal(back, tensor)
