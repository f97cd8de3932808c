"""The aiming read-out: what the door's own engine sees, as a line of text."""

import time
from collections.abc import Iterator

import numpy as np

from doorward.daemon.engine.engine import Engine
from doorward.daemon.engine.gallery import Gallery
from doorward.daemon.engine.snapshot import Snapshot, Step
from doorward.doors.requests.base import Control, Refused
from doorward.doors.requests.camera import FaceView, ShowView, View
from doorward.policy.reasons import Reason, Skip
from doorward.sensor.frame import Frame, Source
from doorward.vision.models import Models

EVERY_S = 0.25
NOT_THE_AIM = Skip.WAITING, Skip.ADMITTED, Skip.NO_CARD


def view_of(frame: Frame, step: Step) -> View:
    seen, face = step.sighting, None
    if seen and step.skip not in (Skip.NOBODY, Skip.NO_FACE):  # or else it is where a face was last seen
        face = FaceView(
            distance_m=None if seen.distance_mm is None else round(seen.distance_mm / 1000, 2),
            yaw_deg=round(seen.yaw_deg),
            pitch_deg=round(seen.pitch_deg),
            brightness=round(seen.brightness),
            depth_share=round(seen.depth_share, 2),
            x=round((seen.box.left + seen.box.right) / 2 / frame.camera.width, 2),
            y=round((seen.box.top + seen.box.bottom) / 2 / frame.camera.height, 2),
        )
    hint = None if step.skip in NOT_THE_AIM else step.skip
    return View(sensor=frame.camera.sensor, hint=hint, face=face, depth_share=round(depth_share(frame), 2))


def depth_share(frame: Frame) -> float:
    return float(np.mean(frame.coarse_depth() > 0))


def from_door(door: Control) -> Iterator[View | str]:
    """A view, or why there is none. The door goes on deciding."""
    while True:
        try:
            yield door.call(ShowView())
        except Refused as refusal:
            if refusal.code != "no_camera":
                raise
            yield str(refusal)
        time.sleep(EVERY_S)


def from_source(source: Source, models: Models) -> Iterator[View | str]:
    """With nobody enrolled and no policy, so it works before the door is set up."""
    engine, nobody = Engine(models), Snapshot(Gallery(models.space, {}), None, lambda _: Reason.UNKNOWN)
    due_s = 0.0
    for frame in iter(source.read, None):
        step = engine.step(frame, nobody)
        if frame.time_s >= due_s:
            due_s = frame.time_s + EVERY_S
            yield view_of(frame, step)


def describe(view: View) -> str:
    """It fits 80 columns."""
    face = view.face
    if face is None:
        return f"no face; the scene has {view.depth_share:.0%} valid depth"
    distance = "   ?" if face.distance_m is None else f"{face.distance_m:4.2f}"
    verdict = view.hint.replace("_", " ") if view.hint else "good"
    return (
        f"{distance} m  yaw {face.yaw_deg:+3.0f}  pitch {face.pitch_deg:+3.0f}  light {face.brightness:3.0f}  "
        f"depth {face.depth_share:4.0%}  at {face.x:3.0%},{face.y:3.0%}  {verdict}"
    )
