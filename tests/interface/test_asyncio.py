"""The asyncio client has all that the plain one has."""

import inspect
import subprocess
import sys

import pytest

import tensord
import tensord.aio

pytestmark = pytest.mark.unsanitized

COUNTERPARTS = {
    "__getitem__": "__getitem__",
    "__iter__": "__aiter__",
    "__enter__": "__aenter__",
    "__exit__": "__aexit__",
    "__contains__": "contains",
    "__len__": "size",
}


@pytest.mark.parametrize("kind", ["Client", "Buffer", "Accumulator", "Run"])
def test_each_member_has_its_counterpart(kind):
    plain, awaited = getattr(tensord, kind), getattr(tensord.aio, kind)
    public = [name for name in dir(plain) if not name.startswith("_")]
    special = [ours for theirs, ours in COUNTERPARTS.items() if getattr(plain, theirs, None)]
    lacking = [name for name in public + special if not hasattr(awaited, name)]
    assert not lacking, f"each needs a line in tensord.aio.{kind}"
    for name in public:
        theirs, ours = getattr(plain, name), getattr(awaited, name)
        assert inspect.getdoc(ours) == inspect.getdoc(theirs), name
        assert callable(ours) == callable(theirs), name
        if callable(theirs):
            assert parameters(ours) == parameters(theirs), name


def parameters(function):
    return [*inspect.signature(function).parameters.values()]


def test_connect_takes_the_same():
    assert parameters(tensord.aio.connect) == parameters(tensord.connect)


def test_greenlet_is_needed_only_here_and_is_named():
    script = "import sys; sys.modules['greenlet'] = None; import tensord; print(1); tensord.aio"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1\n" and "pip install '.[aio]'" in done.stderr
