"""How well a face is lit and focused. Only the face counts, not the window or the dark behind it."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.vision.align import TEMPLATE, similarity
from doorward.vision.pose import Marks

_SIDE = 28  # coarse enough that sensor noise is not taken for detail
_INNER_FACE = (TEMPLATE - (24, 38)) * 2 * _SIDE / 64


class Quality(NamedTuple):
    brightness: float
    """The mean grey level, from 0 to 255."""
    burnt_share: float
    sharpness: float
    """Fine detail in the worse direction, as a share of coarse detail, so the same in any light."""


def quality(grey: NDArray[np.uint8], marks: Marks) -> Quality:
    face = cv2.warpAffine(grey, similarity(marks, _INNER_FACE), (2 * _SIDE, 2 * _SIDE), borderMode=cv2.BORDER_REPLICATE)
    small = cv2.resize(face.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    coarse = (_curvature(small, 3) + _curvature(small.T, 3)) / 2
    sharpness = min(_curvature(small, 1), _curvature(small.T, 1)) / (coarse + 1e-6)
    return Quality(cv2.mean(small)[0], np.count_nonzero(face >= 250) / face.size, sharpness)


def _curvature(rows: NDArray[Any], step: int) -> float:
    second_difference = rows[2 * step :] - 2 * rows[step:-step] + rows[: -2 * step]
    return float(np.linalg.norm(second_difference)) / math.sqrt(second_difference.size)
