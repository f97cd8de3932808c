"""A unit's factory calibration: raw disparity to millimetres, and where a depth pixel lands on the colour grid."""

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.sensor.frame import Box, CameraFault

WIDTH, HEIGHT = 640, 480
MAX_MM = 9999
SUBPIXELS = 256
NOWHERE = 1 << 24  # in subpixels: far outside the image, whatever is added to it
FOCAL_RANGE_PX = 400, 700  # of the colour camera; published units have about 530
COLOR_BASELINE_CM = float(np.float32(2.4))  # units report 2.3, which libfreenect found to register worse

# For x and for y: the words of the registration block that hold a, b, c, d, P, Pu, Pv, Puu, Puv and Pvv.
_WARP_WORDS = (1, 2, 3, 4, 5, 17, 19, 21, 22, 26), (6, 7, 8, 9, 10, 18, 20, 23, 24, 28)


class Factory(NamedTuple):
    baseline_cm: float  # from the projector to the infrared camera
    reference_cm: float  # to the plane whose speckle pattern the unit remembers
    pixel_cm: float  # the width there of a pixel of the 1280-wide sensor
    const_shift: int
    registration: tuple[int, ...]

    @classmethod
    def parse(cls, fixed: bytes, registration: bytes, shift: bytes) -> "Factory":
        """From the bodies of three replies, each without its status word."""
        try:
            baseline_cm, _, reference_cm, pixel_cm = struct.unpack_from("<4f", fixed, 92)
            (const_shift,) = struct.unpack("<H", shift)
            words = struct.unpack("<29i", registration)
        except struct.error:
            raise CameraFault("the Kinect's factory calibration has the wrong size; power it off and on") from None
        # Published units have 7.5, 120 and 0.104. Nonsense here would make a face any size at all.
        if not (5 < baseline_cm < 10 and 60 < reference_cm < 240 and 0.05 < pixel_cm < 0.2 and const_shift < 400):
            raise CameraFault("the Kinect's factory calibration is not plausible; power it off and on")
        return cls(baseline_cm, reference_cm, pixel_cm, const_shift, words)


class Calibration:
    """Tables. A depth pixel (v, u) of raw value r lands in row `rows[v, u]`, at `x[v, u] + parallax[r]` subpixels."""

    def __init__(self, factory: Factory) -> None:
        self.mm = _millimetres(factory)
        self.parallax = _parallax(factory, self.mm)
        x = np.arange(WIDTH) + _warp(factory.registration, axis=0) + 1
        y = np.arange(HEIGHT)[:, None] + _warp(factory.registration, axis=1) + 1
        inside = (x >= 0) & (x < WIDTH) & (y >= 0) & (y < HEIGHT)
        # The colour camera sees wider than the infrared one, by as much as the warp shrinks the image.
        shrink = (x[HEIGHT // 2, -1] - x[HEIGHT // 2, 0]) / (WIDTH - 1)
        self.focal_px = round(float(shrink) * factory.reference_cm / (2 * factory.pixel_cm), 1)
        if inside.mean() < 0.5 or not FOCAL_RANGE_PX[0] < self.focal_px < FOCAL_RANGE_PX[1]:
            raise CameraFault("the Kinect's registration table is not plausible; power it off and on")
        self.x = np.where(inside, x * SUBPIXELS, NOWHERE).astype(np.int32)
        self.rows = y.astype(np.int32)
        parallax_px = self.parallax[self.mm > 0] / SUBPIXELS
        self._row_reach = y.min(axis=1) - 1, y.max(axis=1)
        self._column_reach = x.min(axis=0) + parallax_px.min() - 1, x.max(axis=0) + parallax_px.max() + 1

    def reaching(self, box: Box) -> Box:
        """The depth pixels that can land in `box` at some distance."""
        top, bottom = _overlapping(self._row_reach, box.top, box.bottom)
        left, right = _overlapping(self._column_reach, box.left, box.right)
        return Box(left, top, right, bottom)


@lru_cache(maxsize=1)
def calibrate(factory: Factory) -> Calibration:
    """Remembered, because a failing camera is opened again and again."""
    return Calibration(factory)


def _overlapping(reach: tuple[NDArray[np.float64], NDArray[np.float64]], start: int, stop: int) -> tuple[int, int]:
    found = np.flatnonzero((reach[0] < stop) & (reach[1] >= start))
    return (int(found[0]), int(found[-1]) + 1) if len(found) else (0, 0)


def _millimetres(factory: Factory) -> NDArray[np.uint16]:
    """For each raw value. Those past the formula's pole, which libfreenect lets overflow, are no reading."""
    disparity_cm = (np.arange(2048) / 4 - factory.const_shift - 0.375) * factory.pixel_cm
    mm = 10 * factory.reference_cm * factory.baseline_cm / (factory.baseline_cm - disparity_cm)
    mm[(mm < 1) | (mm >= MAX_MM + 1)] = 0
    mm[2047] = 0
    return mm.astype(np.uint16)


def _parallax(factory: Factory, mm: NDArray[np.uint16]) -> NDArray[np.int32]:
    """For each raw value, in subpixels. The rounding to float32 is libfreenect's, kept so that results are equal."""
    pixel_mm = float(np.float32(20 * factory.pixel_cm))
    nearness = 1 - 10 * factory.reference_cm / np.maximum(mm, 1)
    pixels = 10 * COLOR_BASELINE_CM / pixel_mm * nearness + 0.375
    return np.where(mm > 0, pixels * SUBPIXELS, NOWHERE).astype(np.int32)


def _warp(words: tuple[int, ...], axis: int) -> NDArray[np.float64]:
    """Every pixel's offset along one axis: a cubic, which the chip evaluates by fixed-point forward differences."""
    a, b, c, d, p, pu, pv, puu, puv, pvv = (words[index] for index in _WARP_WORDS[axis])
    p = _signed(p, 19) << 9
    pu, pv = (_signed(word, 21) << 8 for word in (pu, pv))
    puu, puv, pvv = (_signed(word, 27) << 8 for word in (puu, puv, pvv))
    offsets = np.empty((HEIGHT, WIDTH), np.int64)
    growth = a * np.arange(WIDTH, dtype=np.int64)
    for row in offsets:
        p, pv, pvv = p + (pv >> 6), pv + (pvv >> 8), pvv + b
        pu, puv, puu = pu + (puv >> 8), puv + d, puu + c
        slopes = _running(pu, (puu + growth) >> 8)
        row[:] = _running(p, slopes >> 6)
    return offsets / 2**17


def _running(start: int, steps: NDArray[np.int64]) -> NDArray[np.int64]:
    """The value before each step."""
    return start + np.cumsum(steps) - steps


def _signed(word: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (word + half) % (2 * half) - half
