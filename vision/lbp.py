"""Local binary patterns and their uniform histograms, as in Erdogmus and Marcel (BTAS 2013).

Neighbours run clockwise from the top left, and the first gives the highest bit:

    0 1 2
    7 c 3
    6 5 4

Images are coded as one flat run of pixels, so that each neighbour is a contiguous slice. The codes that this
gives to border pixels mean nothing and are never counted.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.errors import DoorwardError

BINS = 59
MAX_BLOCKS = 255
_BATCH_PIXELS = 120_000  # what stays in the processor's cache
_RING = [0, 0, 0, 1, 2, 2, 2, 1], [0, 1, 2, 2, 2, 1, 0, 0]  # the neighbours' rows and columns in a window
_WEIGHTS = np.array([128, 64, 32, 16, 8, 4, 2, 1], np.uint16)
_WINDOW_WEIGHTS = np.array([128, 64, 32, 1, 0, 16, 2, 4, 8], np.uint16)

Pixels = NDArray[Any]
Bits = tuple[NDArray[np.bool_], NDArray[np.uint16]]
"""What a variant makes of (3, 3, pixels) windows: planes of bits, and each plane's weight in the code."""


def histogram(image: Pixels, variant: str = "lbp", blocks: int = 3) -> NDArray[np.float64]:
    """Uniform-pattern histograms of `blocks` x `blocks` blocks, row by row, each summing to 1.

    `image` is uint8 or uint16, (rows, columns) or a stack (..., rows, columns). The result is
    (..., 59 * blocks**2); `blocks=1` is the paper's per-image feature. A block's own border is not counted.
    """
    image = np.asarray(image)
    _check(image, variant, blocks)
    rows, columns = image.shape[-2:]
    stack = image.reshape(-1, rows, columns)
    numbers, counted = _layout(rows, columns, blocks)
    result = np.empty((len(stack), BINS * blocks * blocks))
    for start in range(0, len(stack), len(numbers)):
        batch = stack[start : start + len(numbers)]
        labels = cv2.LUT(_codes(batch, variant), UNIFORM).astype(numbers.dtype, copy=False).reshape(len(batch), -1)
        size = len(batch) * blocks * blocks
        counts = cv2.calcHist([numbers[: len(batch)], labels], [0, 1], None, [size, BINS], [0, size, 0, BINS])
        result[start : start + len(batch)] = counts.reshape(len(batch), -1)
    result /= counted
    return result.reshape(*image.shape[:-2], result.shape[1])


def codes(image: Pixels, variant: str = "lbp") -> NDArray[np.uint8]:
    """The 8-bit code of each pixel off the border: (..., rows - 2, columns - 2). UNIFORM[codes] are their bins."""
    _check(image, variant, 1)
    return _codes(image, variant).reshape(image.shape)[..., 1:-1, 1:-1]


def _check(image: Pixels, variant: str, blocks: int) -> None:
    if variant not in VARIANTS:
        raise DoorwardError(f"there is no LBP variant {variant!r}; choose from {', '.join(VARIANTS)}")
    if image.dtype.char not in "BH":
        raise DoorwardError(f"LBP needs a uint8 or uint16 image, not {image.dtype}")
    if not 1 <= blocks <= MAX_BLOCKS:
        raise DoorwardError(f"blocks must be from 1 to {MAX_BLOCKS}, not {blocks}")
    if image.ndim < 2 or min(image.shape[-2:]) < 3 * blocks:
        raise DoorwardError(
            f"a grey image of shape {image.shape} has no {blocks}x{blocks} blocks of 3x3 pixels or more"
        )


def _codes(image: Pixels, variant: str) -> NDArray[np.uint8]:
    flat = np.pad(image.ravel(), (0, 1)) if image.size % 2 else image.ravel()
    width, step = image.shape[-1], image.itemsize
    windows = np.ndarray((3, 3, flat.size - 2 * width - 2), flat.dtype, flat, strides=(width * step, step, step))
    bits, weights = VARIANTS[variant](windows)
    # Two pixels at a time, since processors multiply 16-bit numbers and not bytes. No sum carries over.
    pairs = np.einsum("i,ij->j", weights, np.ascontiguousarray(bits).reshape(len(weights), -1).view(np.uint16))
    result = np.zeros(flat.size, np.uint8)
    result[width + 1 : -width - 1] = pairs.view(np.uint8)
    return result[: image.size]


@lru_cache(16)
def _layout(rows: int, columns: int, blocks: int) -> tuple[Pixels, int]:
    """The number of each pixel's block throughout a batch of images, and how many pixels a block counts.

    One histogram over (number, label) then counts the whole batch. Pixels that no block counts are out of its range.
    """
    height, width, count = rows // blocks, columns // blocks, blocks * blocks
    batch = max(1, min(_BATCH_PIXELS // (rows * columns), 255 // count))
    numbers = np.full((batch, rows, columns), batch * count, np.min_scalar_type(batch * count))
    for image, row, column in np.ndindex(batch, blocks, blocks):
        top, left = rows % blocks // 2 + row * height, columns % blocks // 2 + column * width
        numbers[image, top + 1 : top + height - 1, left + 1 : left + width - 1] = (
            image * blocks + row
        ) * blocks + column
    return numbers.reshape(batch, -1), (height - 2) * (width - 2)


def _plain(windows: Pixels) -> Bits:
    return windows >= windows[1, 1], _WINDOW_WEIGHTS


def _transitional(windows: Pixels) -> Bits:
    ring = windows[_RING]
    return ring >= np.roll(ring, -1, axis=0), _WEIGHTS


def _modified(windows: Pixels) -> Bits:
    total = windows.sum(axis=(0, 1), dtype=np.uint16 if windows.itemsize == 1 else np.uint32)
    # A whole number reaches the mean of nine exactly when it reaches that mean rounded up.
    return windows >= ((total + 8) // 9).astype(windows.dtype), _WINDOW_WEIGHTS


def _directional(windows: Pixels) -> Bits:
    """Two bits for each pair of opposite neighbours, as Bob has had it since 1.2.0."""
    (one, other), centre = np.split(windows[_RING], 2), windows[1, 1]
    same_side = (np.minimum(one, other) >= centre) | (np.maximum(one, other) <= centre)
    return np.stack([_distance(one, centre) >= _distance(other, centre), same_side], axis=1), _WEIGHTS


def _directional_11(windows: Pixels) -> Bits:
    """The definition of Bob 1.1, which the first release of the authors' software used."""
    (one, other), centre = np.split(windows[_RING], 2), windows[1, 1]
    same_side = (one >= centre) == (other >= centre)
    return np.stack([same_side, (_distance(one, centre) > _distance(other, centre)) == same_side], axis=1), _WEIGHTS


def _distance(one: Pixels, other: Pixels) -> Pixels:
    distance: Pixels = np.maximum(one, other) - np.minimum(one, other)
    return distance


def _uniform_labels() -> NDArray[np.uint8]:
    """Bin 0 takes every code with over two changes round the ring; the rest go by their run of ones."""
    labels = np.zeros(256, np.uint8)
    labels[0], labels[255] = 1, BINS - 1
    for ones in range(1, 8):
        for first in range(8):
            code = sum(128 >> (first + step) % 8 for step in range(ones))
            labels[code] = 2 + 8 * (ones - 1) + first
    return labels


UNIFORM = _uniform_labels()
VARIANTS: dict[str, Callable[[Pixels], Bits]] = {
    "lbp": _plain,
    "tlbp": _transitional,
    "dlbp": _directional,
    "dlbp11": _directional_11,
    "mlbp": _modified,
}
