"""A template from a recording, or from frames taken at the camera."""

from collections.abc import Iterable

import numpy as np

from doorward.daemon.engine import shape
from doorward.daemon.engine.sampling import sample
from doorward.errors import DoorwardError
from doorward.policy.person import Template
from doorward.sensor.frame import Frame
from doorward.vision.models import Models

_FRAMES = 8
_SAME_PERSON = 0.35  # frames of one sitting score far above this, and two people seldom reach it


def template_from_frames(models: Models, frames: Iterable[Frame]) -> Template:
    """The mean embedding of a few usable frames, which must all show one person."""
    where = f"cannot enrol from {getattr(frames, 'path', 'these frames')}"
    found = sample(models, frames, _FRAMES)
    if not found.faces:
        raise DoorwardError(f"{where}: {found.faults}")
    embeddings = np.array([models.embed(seen.aligned()) for seen in found.faces])
    likeness = embeddings @ embeddings.T
    if not likeness[likeness.sum(axis=1).argmax()].min() >= _SAME_PERSON:
        raise DoorwardError(f"{where}: they seem to show more than one person. Record each person alone")
    mean = embeddings.mean(axis=0)
    return Template(
        space=models.space,
        embedding=(mean / np.linalg.norm(mean)).astype("<f4").tobytes(),
        sensor=found.faces[0].view.camera.sensor,
        shape=shape.fuse([seen.shape_view for seen in found.faces]),
    )
