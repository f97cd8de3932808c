"""The features of the spoof check: block-LBP histograms of a face's grey and depth images."""

import math
from typing import Any, NamedTuple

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
        return math.dist(*self.eyes.tolist())


def patch(grey: NDArray[np.uint8], depth_mm: NDArray[np.uint16], marks: Marks) -> Patch:
    """A copy, which does not keep the whole images alive."""
    first, second = (complex(x, y) for x, y in marks[:2].tolist())
    middle = (first + second) / 2 + 0.5j * (second - first)
    reach = _REACH * abs(second - first)
    left, top = max(int(middle.real - reach), 0), max(int(middle.imag - reach), 0)
    region = np.s_[top : int(middle.imag + reach) + 1, left : int(middle.real + reach) + 1]
    return Patch(grey[region].copy(), depth_mm[region].copy(), marks[:2] - np.array([left, top], np.float32))


def histograms(face: Patch) -> NDArray[np.float64]:
    """(3, 531): of the paper's grey crop, of its detail, and of depth in raw millimetres, which beat smoothed depth."""
    place = similarity(face.eyes, _CROP_EYES)
    crops = _crop(face.grey, place), _detail(face, place), _crop(face.depth_mm, place)
    return lbp.histogram(np.array(crops, np.uint16))


def _crop(image: NDArray[Any], place: NDArray[np.float64]) -> NDArray[Any]:
    """`eyenorm.crop` but for the last bit, which only the lab needs, and which costs ten times the time."""
    return cv2.warpAffine(image, place, (eyenorm.SIZE, eyenorm.SIZE), borderMode=cv2.BORDER_REPLICATE)


def _detail(face: Patch, place: NDArray[np.float64]) -> NDArray[np.uint16]:
    """The crop's contrast at the scale of a few millimetres, in coarse steps. This is not in the paper.

    LBP is blind to contrast, so on smooth skin it codes the sensor's noise, which changes with light and distance.
    Here skin falls within one step and paint does not.
    """
    logarithm = cv2.GaussianBlur(
        cv2.LUT(face.grey, _LOGARITHM), (0, 0), _FINE * face.eye_distance / eyenorm.EYE_DISTANCE
    )
    crop = _crop(logarithm, place)
    return np.asarray(np.rint((crop - cv2.GaussianBlur(crop, (0, 0), _COARSE)) / _STEP + 1000), np.uint16)
