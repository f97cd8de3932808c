"""A door that knows the man in the public recording `standing`, and a virtual Kinect that shows him."""

import shutil

import pytest

from doorward.daemon.site import Site
from doorward.sensor.recording import Recording, write
from tests.support import needs
from tests.support.running import doorward
from tests.support.virtual_kinect import VirtualKinect


@pytest.fixture(scope="session")
def standing():
    return needs.shared("data/recordings/standing")


@pytest.fixture(scope="session")
def virtual_kinect(tmp_path_factory, standing):
    return VirtualKinect(tmp_path_factory.mktemp("usb"), standing)


@pytest.fixture(scope="session")
def _his_site(tmp_path_factory, standing):
    folder, frames = tmp_path_factory.mktemp("his"), list(Recording(standing))
    write(folder / "devset/bona-fide/man/1", frames[:10])
    write(folder / "devset/bona-fide/man/2", frames[10:])
    Site.create(folder / "site")
    doorward("enroll", "The man", standing, site=folder / "site")
    doorward("calibrate", folder / "devset", site=folder / "site")
    return folder / "site"


@pytest.fixture
def his_site(_his_site, tmp_path):
    return Site(shutil.copytree(_his_site, tmp_path / "site"))
