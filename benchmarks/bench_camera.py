"""CPU of an idle door, against libfreenect.

Both run at the same time, each on a virtual Kinect of its own, below the real libusb. The scene is the public frame
of an empty office with simulated sensor noise, since the door takes one unchanging frame for a frozen camera.
Ours is the whole process of `doorward run --source kinect`. The peer is a Python process in which libfreenect delivers
registered depth and RGB into arrays that nobody looks at. Both figures include the virtual device's own work.
"""

import ctypes
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import Figure
from doorward.daemon.site import Site
from tests.support.virtual_kinect import VirtualKinect, empty_office, health, pid_inside

SETTLE_S, MEASURE_S = 10, 20


def cpu_s(pid: int) -> float:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


@contextmanager
def idle_door() -> Iterator[tuple[VirtualKinect, Site, int]]:
    """The device, the site, and the service's process id."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kinect, site = VirtualKinect(folder / "usb", empty_office(folder / "scene")), Site.create(folder / "site")
        with kinect.door(site) as door:
            yield kinect, site, pid_inside(door)


def run() -> Iterator[Figure]:
    with (
        idle_door() as (kinect, site, pid),
        kinect.start(sys.executable, "-m", "tests.support.freenect", "quiet") as peer,
    ):
        assert peer.stdout.readline() == "streaming\n"
        pids = pid, pid_inside(peer)
        time.sleep(SETTLE_S)
        frames_before, before = health(site).frames, [cpu_s(pid) for pid in pids]
        time.sleep(MEASURE_S)
        ours, theirs = ((cpu_s(pid) - start) * 1000 / MEASURE_S for pid, start in zip(pids, before, strict=True))
        assert health(site).frames - frames_before > 28 * MEASURE_S, "the door was not watching"
    yield Figure("Idle door on the virtual Kinect, against libfreenect", ours, theirs, "CPU ms/s", goal_ratio=3)
