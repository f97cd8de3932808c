"""An average adult's face. It fixes the frame for all faces: the nose tip at the origin, eyes level."""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from doorward.vision.shape.surface import Array, Grid, Surface

GRID = Grid(left=-84.0, bottom=-100.0, pitch=2.0, columns=85, rows=103)
STORED = Grid(left=0.0, bottom=-100.0, pitch=4.0, columns=22, rows=52)  # half of GRID, and half as fine

# Eyes, nose tip and mouth corners, in the detector's order.
LANDMARKS = np.array([[-31.5, 30, -38], [31.5, 30, -38], [0, 0, 0], [-25.3, -39.3, -28.8], [25.3, -39.3, -28.8]])


@cache
def mean_face() -> Surface:
    half = np.loadtxt(files(__package__).joinpath("mean_face.txt").read_text().splitlines(), np.float32)
    whole = np.hstack([half[:, :0:-1], half])
    rows, columns = np.indices((GRID.rows, GRID.columns), np.float32) * (GRID.pitch / STORED.pitch)
    return Surface(GRID, cv2.remap(whole, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))


def on_face(points: Array) -> Array:
    """Which of (n, 3) fitted points are neither the neck, which moves by itself, nor the ears."""
    face: Array = points[:, 2] > np.where(points[:, 1] < -45, -70, -105)
    return face
