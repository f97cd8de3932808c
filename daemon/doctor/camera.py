"""Checks the camera: by opening it, or by asking the running door that holds it."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from doorward.daemon.config import CameraConfig
from doorward.daemon.doctor.finding import Finding, fault, ok, warning
from doorward.daemon.service.freeze import FreezeWatch, frozen_message
from doorward.doors.requests.base import Control
from doorward.doors.requests.door import ShowStatus
from doorward.errors import DoorwardError
from doorward.sensor.frame import Camera, Source
from doorward.sensor.kinect import bus
from doorward.sensor.kinect.driver import LOSS_ADVICE
from doorward.sensor.sources import open_source

WATCH_S = 2.0
USUAL_LOSS = 0.05  # working sensors lose the odd burst
LEAST_DEPTH = 0.05


def check_free(config: CameraConfig) -> Generator[Finding, None, Camera | None]:
    """Returns the camera, if it works."""
    try:
        if config.source.lower() == "kinect":
            yield from _check_bus(config.serial)
        with closing(open_source(config.source, serial=config.serial)) as source:
            camera = source.camera
            unit = f", serial {camera.serial}" if camera.serial else ""
            yield ok(
                "camera", f"{camera.sensor}{unit}, {camera.width}x{camera.height} at {camera.fps:g} frames a second"
            )
            yield from _check_stream(source)
    except (DoorwardError, OSError) as error:
        yield fault("camera", error)
        return None
    return camera


def check_held(door: Control) -> Iterator[Finding]:
    before = door.call(ShowStatus()).health
    time.sleep(WATCH_S)
    after = door.call(ShowStatus()).health
    if before is None or after is None:
        return
    if after.fault or after.frames == before.frames:
        yield fault("camera", after.fault or "it has sent no frame yet; run this again in a few seconds")
        return
    yield ok("camera", f"the service has had {after.frames:,} frames from it, and lost {after.lost_frames:,}")
    yield _loss(after.frames - before.frames, after.lost_frames - before.lost_frames)


def _check_bus(serial: str | None) -> Iterator[Finding]:
    with closing(bus.find(serial)) as unit:
        bound = unit.has_kernel_driver()
        yield ok("usb", f"{unit.model} on bus {unit.camera.bus}")
    if bound:
        yield warning(
            "usb", f"the kernel's driver is bound, and must be detached at each start. {bus.KERNEL_DRIVER_FIX}"
        )


def _check_stream(source: Source) -> Iterator[Finding]:
    freezes = FreezeWatch()
    repeats: list[list[str]] = []
    first_s, depth_share = None, 0.0
    for frame in iter(source.read, None):
        first_s = frame.time_s if first_s is None else first_s
        repeats.append(freezes.repeated(frame))
        depth_share = float(np.mean(frame.coarse_depth() > 0))
        if frame.time_s - first_s >= WATCH_S:
            break
    yield _loss(len(repeats), source.lost_frames)
    if source.live and all(repeats[len(repeats) // 2 :]):
        yield fault("images", frozen_message(repeats[-1]))
    elif depth_share < LEAST_DEPTH:
        yield warning(
            "images", "almost no depth. Unless it faces open space, uncover the projector and keep the sun off"
        )
    else:
        yield ok("images", f"{depth_share:.0%} of the scene has valid depth")


def _loss(whole: int, lost: int) -> Finding:
    counted = f"{lost} of {whole + lost} frames lost"
    if lost > USUAL_LOSS * (whole + lost):
        return fault("stream", f"{counted}, through lost USB packets. {LOSS_ADVICE}")
    return ok("stream", counted)
