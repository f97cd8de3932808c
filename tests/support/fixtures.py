"""Fixtures that many folders of tests use."""

import os

import pytest

from tests.support import weights


@pytest.fixture(scope="session")
def models_folder():
    return weights.folder()


@pytest.fixture(scope="session", autouse=True)
def _own_environment(models_folder):
    """No test touches the user's site or cache, or the model hub."""
    os.environ.pop("DOORWARD_SITE", None)
    os.environ["DOORWARD_MODELS"] = str(models_folder)
    os.environ["XDG_CACHE_HOME"] = str(models_folder.parent / "cache")
