"""The features of the spoof check: block-LBP histograms of a face's grey and depth images."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.vision import eyenorm, lbp
from doorward.vision.pose import Marks

CHANNELS: tuple[Literal["color"], Literal["depth"]] = ("color", "depth")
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
    """(2, 531), in the order of CHANNELS. Depth stays in raw millimetres, since smoothing loses what tells."""
    return np.array([lbp.histogram(eyenorm.crop(image, face.eyes)) for image in (face.grey, face.depth_mm)])
