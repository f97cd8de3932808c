"""The simulated camera, as the real detector, embedder and relief check see it."""

import numpy as np
import pytest

from doorward.sensor import simulated
from doorward.vision import relief
from doorward.vision.align import align
from doorward.vision.models import load


@pytest.fixture(scope="module")
def models(models_folder):
    return load(models_folder)


def look(models, subject, distance_mm=850):
    frame = simulated.frame(subject, distance_mm=distance_mm)
    (face,) = models.detect(frame.color())
    shape = relief.measure(frame.depth(), face.marks, distance_mm + 20, frame.camera.fx)
    return face, shape.score, models.embed(align(frame.color(), face.marks))


@pytest.mark.parametrize("distance_mm", [600, 1300])
@pytest.mark.parametrize("make", [simulated.portrait, simulated.generated])
def test_a_person_has_a_faces_relief_and_their_photograph_has_only_their_looks(models, make, distance_mm):
    face, solid, person = look(models, make(), distance_mm)
    _, flat, printed = look(models, simulated.photograph(make()), distance_mm)
    assert face.marks[:2].ravel() == pytest.approx(simulated.eyes(distance_mm), abs=face.box[2] / 12)
    assert flat < 0.2 < 0.55 < solid
    assert person @ printed > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_generated_face_is_a_stranger_to_the_portrait(models, seed):
    assert look(models, simulated.generated(seed))[2] @ look(models, simulated.portrait())[2] < 0.3


def test_frames_are_repeatable_but_never_frozen():
    first, second = simulated.frames(None, 2)
    again = simulated.frame(None)
    assert np.array_equal(first.color(), again.color()) and np.array_equal(first.depth(), again.depth())
    assert not np.array_equal(first.color(), second.color()) and not np.array_equal(first.depth(), second.depth())


def test_the_camera_follows_its_scene_and_is_never_live():
    camera = simulated.SimulatedCamera()
    empty = camera.read()
    camera.subject, camera.distance_mm = simulated.generated(), 700
    occupied = camera.read()
    assert (empty.index, occupied.index, camera.live) == (0, 1, False)
    assert empty.depth().min() > 2500
    assert occupied.depth().min() == pytest.approx(700, abs=4)
