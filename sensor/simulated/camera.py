"""A Kinect that looks at a subject before a wall, with its grain and its steps in depth."""

import time
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.sensor.frame import ArrayFrame, Camera, Light, Source
from doorward.sensor.simulated.head import EYE_MM, LEFT_MM, TOP_MM, Plane
from doorward.sensor.simulated.subjects import Subject

CAMERA = Camera(sensor="simulated", width=640, height=480, fx=525, fy=525, cx=320, cy=240, fps=30)
DISTANCE_MM = 850
WALL_MM = 2600

_SIZE = (CAMERA.width, CAMERA.height)
_DISPARITY_MM = 348_000  # a Kinect reads whole numbers of this over the distance: steps of 2.9 mm at a metre
_EYES_ABOVE_MM = 60
_EYES_BEHIND_MM = 35


def frame(
    subject: Subject | None, index: int = 0, distance_mm: float = DISTANCE_MM, right_mm: float = 0, seed: int = 0
) -> ArrayFrame:
    """The subject, or the empty scene. Distance is to the nose. `index` and `seed` fix the sway and the noise."""
    rng = np.random.default_rng([seed, index])
    bgr, depth_mm = _wall().copy(), np.full(_SIZE[::-1], WALL_MM, np.float32)
    if subject:
        zoom = _pixels_per_mm(distance_mm)
        corner_mm = np.array([LEFT_MM + right_mm, TOP_MM - _EYES_ABOVE_MM]) + rng.normal(0, 0.7, 2)
        place = np.column_stack([zoom * np.eye(2), zoom * corner_mm + (CAMERA.cx, CAMERA.cy)])
        covered = cv2.warpAffine(subject.outline.view(np.uint8), place, _SIZE, flags=cv2.INTER_NEAREST)
        through_lens = cv2.GaussianBlur(subject.bgr, (0, 0), 0.4 / zoom)
        cv2.copyTo(cv2.warpAffine(through_lens, place, _SIZE), covered, bgr)
        behind_mm = cv2.warpAffine(subject.behind_mm, place, _SIZE, flags=cv2.INTER_NEAREST)
        cv2.copyTo(behind_mm + np.float32(distance_mm), covered, depth_mm)

    grain, speckle = _noise()
    top, left = rng.integers(64, size=2)
    window = slice(top, top + CAMERA.height), slice(left, left + CAMERA.width)
    cv2.add(bgr, grain[window], bgr, dtype=cv2.CV_8U)
    depth_mm = np.rint(_DISPARITY_MM / np.rint(_DISPARITY_MM / depth_mm + speckle[window]))
    return ArrayFrame(CAMERA, index, index / CAMERA.fps, bgr, depth_mm.astype(np.uint16))


def frames(
    subject: Subject | None, count: int = 10, distance_mm: float = DISTANCE_MM, seed: int = 0
) -> Iterator[ArrayFrame]:
    """One take of a subject standing still."""
    return (frame(subject, index, distance_mm, seed=seed) for index in range(count))


def eyes(distance_mm: float = DISTANCE_MM) -> tuple[float, float, float, float]:
    """Where `frame` puts the eyes, but for the sway: x and y of the one on the image's left, then of the other."""
    zoom = _pixels_per_mm(distance_mm)
    y = CAMERA.cy - zoom * _EYES_ABOVE_MM
    return CAMERA.cx - zoom * EYE_MM, y, CAMERA.cx + zoom * EYE_MM, y


class SimulatedCamera(Source):
    """Endless frames at a Kinect's pace. Any thread may change `subject` and `distance_mm`, and read `light`."""

    camera = CAMERA
    live = False

    def __init__(self, subject: Subject | None = None, distance_mm: float = DISTANCE_MM, seed: int = 0) -> None:
        self.subject, self.distance_mm, self._seed = subject, distance_mm, seed
        self.light: Light = "idle"
        self._index = -1
        self._due_s = 0.0

    def read(self) -> ArrayFrame:
        """A slow machine slows the scene down, and so loses none of it."""
        time.sleep(max(0, self._due_s - time.monotonic()))
        self._due_s = time.monotonic() + 1 / CAMERA.fps
        self._index += 1
        return frame(self.subject, self._index, self.distance_mm, seed=self._seed)

    def show(self, light: Light) -> None:
        self.light = light


def _pixels_per_mm(distance_mm: float) -> float:
    return CAMERA.fx / (distance_mm + _EYES_BEHIND_MM)


@cache
def _wall() -> NDArray[np.uint8]:
    shade = np.linspace(1, 0.75, CAMERA.height)[:, None, None]
    return np.asarray(np.full((CAMERA.height, CAMERA.width, 3), (178, 186, 190)) * shade, np.uint8)


@cache
def _noise() -> tuple[NDArray[np.int8], Plane]:
    """Grain in grey levels, and speckle in steps of disparity. Each frame takes another window of them."""
    rng = np.random.default_rng(0)
    height, width = CAMERA.height + 64, CAMERA.width + 64
    grain = np.rint(rng.normal(0, 1.5, (height, width, 3))).astype(np.int8)
    speckle = cv2.resize(rng.normal(0, 0.4, (height // 3, width // 3)), (width, height))
    return grain, speckle.astype(np.float32)
