"""A release's clients know nothing of rows at rest, and read them all the same."""

import pytest

from releases.mixture import Mixture
from support.places import BUILD, ROOT

pytestmark = pytest.mark.unsanitized


def test_released_clients_read_more_than_memory_holds(release, folder):
    mixture = Mixture(folder, release, clients=release.build, daemon=BUILD)
    mixture.pytest(ROOT, "tests/releases/reading_at_rest.py")
