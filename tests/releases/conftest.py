import pytest

from durability.conftest import start_on_faulty_disk  # noqa: F401
from releases import history


@pytest.fixture(scope="session", params=history.RELEASES, ids=lambda release: release.version)
def release(request):
    release = request.param
    if not history.in_history(release):
        pytest.skip(f"needs the commit of {release.version}, which this checkout's history lacks")
    history.build(release)
    return release
