import asyncio
import inspect

import pytest

import tensord


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs each `async def` on a loop of its own."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    asyncio.run(
        test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
    )
    return True


@pytest.fixture
def other(daemon):
    """A plain client, which acts while the loop stands still."""
    with tensord.connect(daemon.address) as client:
        yield client
