"""The shape of a head and shoulders, modelled from an adult's rough measurements.

Everything lies on one grid of millimetres, seen from the front: X to the right of, and Y below, the point between
the eyes.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]

LEFT_MM, TOP_MM = -260, -170
Y, X = np.mgrid[TOP_MM:460, LEFT_MM:260].astype(np.float32)
EYE_MM = 32
NOSE_MM = 36
MOUTH_MM = 68


def oval(x: float, y: float, half_width: float, half_height: float) -> Plane:
    """Squared distance from the nearer of a mirrored pair of places, in units that make the oval's edge one."""
    return _squared((np.abs(X) - x) / half_width, (Y - y) / half_height)


def bump(x: float, y: float, half_width: float, half_height: float) -> Plane:
    return np.exp(-np.minimum(oval(x, y, half_width, half_height), 30))


def skull() -> Plane:
    """Like `oval`, for the outline of the head, which narrows to the chin."""
    half_width = np.interp(Y, [20, 70, 120], [76, 72, 60]).astype(np.float32)
    return _squared(X / half_width, (Y - 4) / 114)


@cache
def shape() -> Plane:
    """Millimetres behind the tip of the nose, everywhere on the grid."""
    ridge = np.interp(Y, [-18, -4, NOSE_MM - 3, NOSE_MM + 3, NOSE_MM + 13], [0, 2, 21, 20, 0])
    nose = ridge * np.exp(-((X / np.interp(Y, [0, NOSE_MM], [9, 13])) ** 2).clip(max=30))
    features = (
        nose
        + 6 * bump(15, NOSE_MM + 5, 7, 7)  # nostrils
        + 4 * bump(26, -20, 26, 10)  # brows
        - 9 * bump(EYE_MM - 6, 0, 19, 14)  # eye sockets
        + 3 * bump(EYE_MM, 0, 11, 8)  # eyes
        + 3 * bump(44, 30, 20, 20)  # cheeks
        + 10 * bump(0, MOUTH_MM - 3, 25, 16)  # lips
        + 14 * bump(0, 102, 24, 15)  # chin
    )
    head = 100 - 78 * np.sqrt(np.maximum(1 - skull(), 0) * (1 + 0.35 * skull())) - features
    neck = np.minimum(X**2 / 60, 45) * np.interp(Y, [130, 200], [1, 0])
    body = np.interp(Y, [130, 300], [105, 70]) + neck + X**2 / 700
    depth = np.where(skull() < 1, head, body)
    return np.asarray(depth - depth.min(), np.float32)


def _squared(across: Plane, down: Plane) -> Plane:
    return np.asarray(across**2 + down**2, np.float32)
