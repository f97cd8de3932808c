import pytest

from doorward.vision.models import load
from tests.support.people import new_door


@pytest.fixture
def admin(tmp_path):
    return new_door(tmp_path / "site")


@pytest.fixture
def door(admin):
    return admin.door


@pytest.fixture(scope="session")
def face_models(models_folder):
    return load(models_folder)
