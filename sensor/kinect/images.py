"""Decodes a pair of raw frames, only where and when somebody looks."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.sensor.frame import COARSE, Box, Frame
from doorward.sensor.kinect.calibration import HEIGHT, SUBPIXELS, WIDTH, Calibration
from doorward.sensor.kinect.link import SLOT_BYTES
from doorward.sensor.kinect.packets import DEPTH, HEADER_BYTES, RawFrame

WHOLE = Box(0, 0, WIDTH, HEIGHT)
BITS = 11
GROUP = 8  # samples that fill a whole number of bytes
AT_THE_DOOR_MM = 900  # the distance at which coarse depth lies exactly on the colour grid


@dataclass(frozen=True, eq=False)
class KinectFrame(Frame):
    raw_depth: RawFrame
    raw_color: RawFrame
    calibration: Calibration

    def coarse_depth(self) -> NDArray[np.uint16]:
        return self._coarse

    def color_sample(self) -> bytes:
        return self.raw_color.sample()

    def color(self, box: Box | None = None) -> NDArray[np.uint8]:
        return demosaic(self.raw_color.payload.reshape(HEIGHT, WIDTH), box or WHOLE)

    def depth(self, box: Box | None = None) -> NDArray[np.uint16]:
        return register(self.raw_depth.payload, self.calibration, box or WHOLE)

    @cached_property
    def _coarse(self) -> NDArray[np.uint16]:
        words, shifts, seen = _coarse_taps(self.calibration)
        raw = self.raw_depth.packets().view(">u2").take(words) >> shifts
        raw &= 2**BITS - 1
        mm: NDArray[np.uint16] = self.calibration.mm.take(raw)
        mm *= seen
        return mm


def unpack(packed: NDArray[np.uint8], box: Box = WHOLE) -> NDArray[np.uint16]:
    """Raw values of a region of the depth image, which is one string of bits, the most significant first."""
    first, last = box.left // GROUP, -(-box.right // GROUP)
    groups = packed.reshape(HEIGHT, WIDTH // GROUP, BITS)[box.top : box.bottom, first:last]
    raw = np.empty((*groups.shape[:2], GROUP), np.uint16)
    for sample in range(GROUP):
        start = min(sample * BITS // 8, BITS - 4)  # the four bytes of its group that hold this sample
        words = groups[..., start : start + 4].view(">u4")[..., 0]
        np.right_shift(words, 8 * (start + 4) - (sample + 1) * BITS, out=raw[..., sample], casting="unsafe")
    raw &= 2**BITS - 1
    rows = raw.reshape(len(raw), (last - first) * GROUP)
    return rows[:, box.left - first * GROUP : box.right - first * GROUP]


def register(packed: NDArray[np.uint8], calibration: Calibration, box: Box) -> NDArray[np.uint16]:
    """Millimetres in a region of the colour grid."""
    source = calibration.reaching(box)
    raw = unpack(packed, source).astype(np.intp)
    x = calibration.parallax.take(raw)
    x += calibration.x[source.slices]
    if box.left == 0:
        x[(x < 0) & (x > -SUBPIXELS)] = 0  # libfreenect rounds towards zero
    return land(calibration.mm.take(raw), x, calibration.rows[source.slices], box)


def land(mm: NDArray[np.uint16], x: NDArray[np.int32], rows: NDArray[np.int32], box: Box = WHOLE) -> NDArray[np.uint16]:
    """Puts points at `x` subpixels in `rows` of the colour grid. Where several meet, the nearest hides the others."""
    # A margin of one pixel all round takes what lands outside, which is quicker than sorting it out.
    height, width = box.bottom - box.top + 2, box.right - box.left + 2
    places = (rows - (box.top - 1)).clip(0, height - 1) * width
    places += (x // SUBPIXELS - (box.left - 1)).clip(0, width - 1)
    empty = np.iinfo(np.uint16).max
    nearest = np.full((height, width), empty, np.uint16)
    np.minimum.at(nearest.ravel(), places.ravel(), mm.ravel())
    nearest[nearest == empty] = 0
    return nearest[1:-1, 1:-1]


def demosaic(mosaic: NDArray[np.uint8], box: Box) -> NDArray[np.uint8]:
    """BGR in a region of a GRBG mosaic, equal to that region of the whole image."""
    top, left = max(box.top - 2, 0) & ~1, max(box.left - 2, 0) & ~1
    padded = mosaic[top : box.bottom + 2, left : box.right + 2]
    bgr = np.asarray(cv2.cvtColor(padded, cv2.COLOR_BayerGRBG2BGR), np.uint8)
    return bgr[box.top - top : box.bottom - top, box.left - left : box.right - left]


class _Taps(NamedTuple):
    """Where each coarse cell is read from: a 16-bit word of the packets, and how far up in it the sample lies."""

    words: NDArray[np.intp]
    shifts: NDArray[np.uint16]
    seen: NDArray[np.uint16]  # 0 along the edges, which the depth camera does not see; else 1


@lru_cache(maxsize=1)
def _coarse_taps(calibration: Calibration) -> _Taps:
    """Each cell takes the nearest depth pixel that lies within one word, so nothing has to be unpacked."""
    door_raw = np.abs(calibration.mm.astype(int) - AT_THE_DOOR_MM).argmin()
    columns = np.flatnonzero(np.arange(WIDTH) * BITS % 16 <= 16 - BITS)
    landing_x = (calibration.x[HEIGHT // 2, columns] + calibration.parallax[door_raw]) / SUBPIXELS
    nearest_column, column_seen = _nearest(landing_x, np.arange(0, WIDTH, COARSE))
    rows, row_seen = _nearest(calibration.rows[:, WIDTH // 2].astype(float), np.arange(0, HEIGHT, COARSE))
    bits = (rows[:, None] * WIDTH + columns[nearest_column]) * BITS
    packet, byte = np.divmod(bits // 8, DEPTH.payload_bytes)
    return _Taps(
        words=(packet * SLOT_BYTES + HEADER_BYTES + byte) // 2,
        shifts=(16 - BITS - bits % 16).astype(np.uint16),
        seen=(row_seen[:, None] & column_seen).astype(np.uint16),
    )


def _nearest(landings: NDArray[np.float64], cells: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each cell the index of the nearest landing, and whether it falls in the cell at all."""
    distances = np.abs(landings - cells[:, None])
    return distances.argmin(axis=1), distances.min(axis=1) <= COARSE / 2
