"""The grey conversion and eye normalisation of Erdogmus and Marcel (BTAS 2013), bit for bit.

Crops are truncated, so the last bit of a float can change a pixel. That is why the arithmetic here keeps the order
of the authors' software, and is not left to OpenCV.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doorward.errors import DoorwardError

SIZE = 64
EYE_DISTANCE = 32
EYE_ROW = 16


def grey(bgr: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(..., 3) BGR to (...). Pass only the region that is needed: a whole frame takes milliseconds."""
    blue, green, red = (bgr[..., channel] / 255 for channel in range(3))
    return np.rint(255 * (0.299 * red + 0.587 * green + 0.114 * blue)).astype(np.uint8)


def crop(image: NDArray[Any], eyes: ArrayLike) -> NDArray[Any]:
    """`normalise`, truncated to the image's own type: what `lbp.histogram` takes."""
    return normalise(image, eyes).astype(image.dtype)


def normalise(image: NDArray[Any], eyes: ArrayLike) -> NDArray[np.float64]:
    """The (64, 64) view of `image` that has the eyes at (16, 16) and (48, 16). Beyond the image is 0.

    `image` is (rows, columns), or (rows, columns, 3) BGR, which is made grey where it is looked at.
    `eyes` is x, y of the person's right eye (on the image's left), then x, y of the left eye.
    """
    x, y = _positions(*np.asarray(eyes, float).reshape(4).tolist())
    column, row = np.floor(x), np.floor(y)
    u, v = x - column, y - row
    # Clipping keeps far taps on the two rings of zeros that surround the image.
    columns = np.clip(column, -2, image.shape[1]).astype(np.intp)
    rows = np.clip(row, -2, image.shape[0]).astype(np.intp)
    left, top = int(columns.min()), int(rows.min())
    region = _region(image, left, top, int(columns.max()) + 2, int(rows.max()) + 2)
    flat, width = region.ravel(), region.shape[1]
    at = (rows - top) * width + (columns - left)
    result: NDArray[np.float64] = (
        (1 - u) * (1 - v) * flat.take(at)
        + u * (1 - v) * flat.take(at + 1)
        + (1 - u) * v * flat.take(at + width)
        + u * v * flat.take(at + width + 1)
    )
    return result


def _positions(x1: float, y1: float, x2: float, y2: float) -> NDArray[np.float64]:
    """Where each pixel of the crop lies in the image: (2, 64, 64), x then y."""
    distance = math.sqrt((y1 - y2) ** 2 + (x1 - x2) ** 2)
    if not 0 < distance < math.inf:
        raise DoorwardError(f"the eyes ({x1:g}, {y1:g}) and ({x2:g}, {y2:g}) are not two distinct points")
    angle = math.atan2(y2 - y1, x2 - x1) * (180 / math.pi) * math.pi / 180
    cos, sin, scale = math.cos(angle), math.sin(angle), EYE_DISTANCE / distance
    steps = np.empty((2, SIZE, SIZE))
    steps[0], steps[1] = cos / scale, sin / scale
    steps[0, :, 0], steps[1, :, 0] = -sin / scale, cos / scale
    steps[0, 0, 0] = (x1 + x2) / 2 - (SIZE / 2 * cos - EYE_ROW * sin) / scale
    steps[1, 0, 0] = (y1 + y2) / 2 - (EYE_ROW * cos + SIZE / 2 * sin) / scale
    steps[:, :, 0] = steps[:, :, 0].cumsum(axis=1)
    return steps.cumsum(axis=2)


def _region(image: NDArray[Any], left: int, top: int, right: int, bottom: int) -> NDArray[Any]:
    """That box in one channel, with zeros where it leaves the image."""
    inside = image[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    region = np.zeros((bottom - top, right - left), image.dtype)
    place = region[max(-top, 0) :, max(-left, 0) :]
    place[: inside.shape[0], : inside.shape[1]] = grey(inside) if image.ndim == 3 else inside
    return region
