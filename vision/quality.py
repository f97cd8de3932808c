"""How well a face is lit and focused. Only the face counts, not the window or the dark behind it."""

from typing import NamedTuple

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
    """Fine detail as a share of all contrast, so the same in any light."""


def quality(grey: NDArray[np.uint8], marks: Marks) -> Quality:
    face = cv2.warpAffine(grey, similarity(marks, _INNER_FACE), (2 * _SIDE, 2 * _SIDE), borderMode=cv2.BORDER_REPLICATE)
    small = cv2.resize(face.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small, (5, 5), 1)
    coarse = small - cv2.blur(small, (9, 9))
    sharpness = cv2.norm(detail) / (cv2.norm(coarse) + 1e-6)
    return Quality(cv2.mean(small)[0], np.count_nonzero(face >= 250) / face.size, sharpness)
