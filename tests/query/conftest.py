import pytest


@pytest.fixture
def losses(td):
    buffer = td.buffer("losses", {"id": "int64", "loss": "float32", "note": "string"})
    buffer.extend({"id": [1, 2, 3], "loss": [0.5, 2.5, 3.5], "note": ["a", "b", "c"]})
    return buffer


@pytest.fixture
def sweep(td):
    for name, lr in ("a", 0.1), ("b", 1):
        with td.run(name, attrs={"lr": lr, "net": {"widths": [8, 4]}}) as run:
            for step in range(3):
                run.log({"loss": lr * (3 - step)}, step=step)
    td.log("b", {"note": "done", "picture": [[1, 2], [3, 4]], "one": [7]})
