"""The features of the spoof check: block-LBP histograms of a face's grey and depth images."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.vision import eyenorm, lbp
from doorward.vision.align import similarity
from doorward.vision.pose import Marks

CHANNELS = {"color": slice(0, 2), "detail": slice(1, 2), "depth": slice(2, 3)}
"""The rows of `histograms` that a discriminant of each channel reads."""

_CROP_EYES = np.array([[16.0, 16], [48, 16]])
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 30)  # the offset keeps noise in shadows from counting
_FINE, _COARSE = 0.55, 2.0  # in pixels of the crop
_STEP = 0.055
_REACH = 1.5  # eye distances round the middle of the paper's crop: enough for it at any roll


class Patch(NamedTuple):
    """The pixels under the paper's 64x64 crop, at the camera's own resolution."""

    grey: NDArray[np.uint8]
    depth_mm: NDArray[np.uint16]
    eyes: Marks
    """(2, 2), in pixels of the patch."""

    @property
    def eye_distance(self) -> float:
        return float(np.linalg.norm(self.eyes[1] - self.eyes[0]))


def patch(grey: NDArray[np.uint8], depth_mm: NDArray[np.uint16], marks: Marks) -> Patch:
    """A copy, which does not keep the whole images alive."""
    across = marks[1] - marks[0]
    middle = marks[:2].mean(axis=0) + np.array([-across[1], across[0]]) / 2
    reach = _REACH * np.linalg.norm(across)
    corner = np.maximum(middle - reach, 0).astype(int)
    right, bottom = (middle + reach + 1).astype(int)
    region = np.s_[corner[1] : bottom, corner[0] : right]
    return Patch(grey[region].copy(), depth_mm[region].copy(), (marks[:2] - corner).astype(np.float32))


def histograms(face: Patch) -> NDArray[np.float64]:
    """(3, 531): of the paper's grey crop, of its detail, and of depth in raw millimetres, which beat smoothed depth."""
    grey = eyenorm.crop(face.grey, face.eyes)
    return lbp.histogram(np.array([grey, _detail(face), eyenorm.crop(face.depth_mm, face.eyes)], np.uint16))


def _detail(face: Patch) -> NDArray[np.uint16]:
    """The crop's contrast at the scale of a few millimetres, in coarse steps. This is not in the paper.

    LBP is blind to contrast, so on smooth skin it codes the sensor's noise, which changes with light and distance.
    Here skin falls within one step and paint does not.
    """
    logarithm = cv2.GaussianBlur(_LOGARITHM[face.grey], (0, 0), _FINE * face.eye_distance / eyenorm.EYE_DISTANCE)
    place = similarity(face.eyes, _CROP_EYES)
    crop = cv2.warpAffine(logarithm, place, (eyenorm.SIZE, eyenorm.SIZE), borderMode=cv2.BORDER_REPLICATE)
    return np.rint((crop - cv2.GaussianBlur(crop, (0, 0), _COARSE)) / _STEP + 1000).astype(np.uint16)
