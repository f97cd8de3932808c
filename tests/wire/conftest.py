import pytest

from tests.support.wire import LiveDoor


@pytest.fixture
def door(tmp_path):
    with LiveDoor(tmp_path, hold_s=0.2) as running:
        yield running


@pytest.fixture(scope="module")
def shared_door(tmp_path_factory):
    """For tests that leave it as good as they found it."""
    with LiveDoor(tmp_path_factory.mktemp("door"), hold_s=0.2) as running:
        yield running
