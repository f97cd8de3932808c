"""The sensor paper's preprocessing: find the head, cut it from the body, level the eyes, cut out the face, and put the
nose tip at the origin. The paper names these steps and does not say how; here a fit of the mean face does them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doorward.vision.shape import cloud, locate, rigid
from doorward.vision.shape.locate import NoFace
from doorward.vision.shape.mean_face import GRID
from doorward.vision.shape.surface import LAYER_MM, Array, Grid, Surface

HEAD_CENTRE, HEAD_RADIUS_MM = np.array([0, 5, -50], np.float32), 125
FACE_RADIUS_MM = 80
SPACING_MM = 1.5  # denser scans are thinned to this
MIN_POINTS = 300
TRIES = 3
MIN_LIKENESS, SURE_LIKENESS = 0.55, 0.8


@dataclass(frozen=True, eq=False)
class Face:
    points: Array
    """(n, 3): the scan within FACE_RADIUS_MM of the nose tip, which is the origin."""
    surface: Surface
    """The whole face, over GRID and fitted to the mean face."""


class Head(NamedTuple):
    likeness: float
    points: Array
    surface: Surface


def extract(points: Array, starts: Array | None = None) -> Face:
    """The face in a scan that looks roughly along +z. `starts` are guesses at its pose, if a 2D detector has any."""
    if len(points) < MIN_POINTS:
        raise NoFace(f"no face: it has only {len(points)} points")
    head = _best_head(points, starts)
    if head is None or (starts is None and head.likeness < MIN_LIKENESS):
        raise NoFace("no face: nothing in it has a face's shape and size. Check its axes and its unit")
    if starts is None and head.likeness < SURE_LIKENESS:
        # A face upside down is still more like a face than anything else is.
        inverted = _best_head(rigid.moved(points, rigid.motion(roll_deg=180)), None)
        if inverted and inverted.likeness > head.likeness + 0.1:
            raise NoFace("no face that is upright. Check its axes")
    height = head.surface.heights(*head.points.T)[0]
    face = head.points[height > -LAYER_MM] - _nose_tip(head.surface)
    return Face(face[np.linalg.norm(face, axis=1) < FACE_RADIUS_MM], head.surface)


def range_image(points: Array, blur_mm: float = 2.0, grid: Grid = GRID) -> Surface:
    """Of a fitted face. Where the points are too sparse for the fine image, a coarser one stands in."""
    fine, coarse = (Surface.of(points, grid, blur_mm * times).z for times in (1, 1.75))
    return Surface(grid, np.where(np.isnan(fine), coarse, fine))


def _best_head(points: Array, starts: Array | None) -> Head | None:
    heads = []
    for start in locate.candidates(points)[:TRIES] if starts is None else starts:
        head = rigid.moved(points, start)
        head = head[np.linalg.norm(head - HEAD_CENTRE, axis=1) < HEAD_RADIUS_MM]
        head = head[cloud.voxels(head, SPACING_MM)[0]]
        if len(head) < MIN_POINTS:
            continue
        head = rigid.moved(head, locate.fit(range_image(head)))
        surface = range_image(head)
        heads.append(Head(locate.likeness_at_any_size(surface), head, surface))
        if heads[-1].likeness >= SURE_LIKENESS:
            break
    return max(heads, key=lambda head: head.likeness, default=None)


def _nose_tip(surface: Surface) -> Array:
    """The middle of the nose's foremost two millimetres, which is steadier than its one foremost point."""
    nose = surface.points(np.hypot(*GRID.centres()) < 16)
    if len(nose) == 0:
        raise NoFace("no face: the nose is missing")
    front = nose[:, 2].max()
    x, y, _ = np.average(nose, 0, np.maximum(nose[:, 2] - front + 2, 0))
    return np.array([x, y, front], np.float32)
