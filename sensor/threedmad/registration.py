"""3DMAD's calibration: libfreenect's tables, which carry raw disparity to millimetres and to the colour grid."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from doorward.errors import DoorwardError
from doorward.sensor.kinect.calibration import FOCAL_RANGE_PX, HEIGHT, NOWHERE, SUBPIXELS, WIDTH
from doorward.sensor.kinect.images import land
from doorward.sensor.threedmad import shelf

INVALID = 2047
MAX_MM = 10_000
_DEPTH_FOCAL_PX = 575.8  # of a typical unit, for a calibration without its zero plane
_EYE_WINDOWS = (40, 40), (50, 30)  # rows above and columns right of the right eye, then of the left

Ints = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Registration:
    raw_to_mm: NDArray[np.uint16]
    columns: Ints
    """(480, 640): each depth pixel's colour column before parallax, in 256ths."""
    rows: Ints
    parallax: Ints
    """By millimetres, in 256ths of a column."""
    depth_focal_px: float

    @property
    def color_focal_px(self) -> float:
        """The tables stretch the depth image by the ratio of the two focal lengths."""
        return self.depth_focal_px * float(np.median(np.diff(self.columns[HEIGHT // 2]))) / SUBPIXELS

    def depth_mm(self, raw: NDArray[np.uint16]) -> NDArray[np.uint16]:
        """Raw disparity as millimetres on the colour grid."""
        mm = self.raw_to_mm.take(raw)
        return land(mm, np.where(mm > 0, self.columns + self.parallax.take(mm, mode="clip"), NOWHERE), self.rows)

    def depth_eyes(self, raw: NDArray[np.uint16], eyes: NDArray[np.float64]) -> NDArray[np.float64]:
        """The authors' search for the depth pixels that land exactly on the colour eyes. A miss is (0, 0)."""
        found = np.zeros((2, 2))
        for eye, (x, y), (above, beside) in zip(found, eyes.reshape(2, 2).astype(int), _EYE_WINDOWS, strict=True):
            top = max(y - above, 0)
            window = np.s_[top:y, x : min(x + beside, WIDTH)]
            color_x, color_y = self._to_color(self._filled_mm(raw, *window), window)
            rows, columns = np.nonzero((color_x == x) & (color_y == y))
            if len(rows):
                eye[:] = x + columns[rows == rows[-1]][0], top + rows[-1]
        return found.ravel()

    def nearest_depth_eyes(self, raw: NDArray[np.uint16], eyes: NDArray[np.float64]) -> NDArray[np.float64]:
        """The depth pixels that land closest to the colour eyes."""
        color_x, color_y = self._to_color(self.raw_to_mm.take(raw), np.s_[:, :])
        closest = [(abs(color_x - x) + abs(color_y - y)).argmin() for x, y in eyes.reshape(2, 2).astype(np.int32)]
        return np.array([(at % WIDTH, at // WIDTH) for at in closest], float).ravel()

    def _to_color(self, mm: NDArray[Any], window: tuple[slice, slice]) -> tuple[Ints, Ints]:
        return (self.columns[window] + self.parallax.take(mm, mode="clip")) // SUBPIXELS, self.rows[window]

    def _filled_mm(self, raw: NDArray[np.uint16], rows: slice, columns: slice) -> NDArray[np.uint16]:
        """That window in millimetres, each hole taking the floored mean of the readings in its 5x5 surround."""
        mm = self.raw_to_mm.take(raw[rows, columns])
        y, x = np.nonzero(mm == 0)
        if len(y):
            top, left = max(rows.start - 2, 0), max(columns.start - 2, 0)
            around = np.pad(self.raw_to_mm.take(raw[top : rows.stop + 2, left : columns.stop + 2]), 2)
            near = sliding_window_view(around, (5, 5))[y + rows.start - top, x + columns.start - left]
            mm[y, x] = near.sum(axis=(1, 2)) // np.count_nonzero(near, axis=(1, 2)).clip(1)
        return mm


def find(video: Path) -> Registration:
    path = locate(video)
    return _load(path, path.stat().st_mtime_ns)


def locate(video: Path) -> Path:
    """The calibration in `documentation/`, beside the video or up to three folders above it."""
    for folder in video.absolute().parents[:4]:
        for name in "documentation/registration.dat", "documentation/registration.dat.dat", "registration.dat":
            if (folder / name).is_file():
                return folder / name
    raise DoorwardError(f"{video} needs the database's documentation/registration.dat in a folder above it")


def from_tables(path: Path, tables: Any) -> Registration:
    """From the shelf's dictionary. `path` is for messages."""

    def table(name: str, least: int) -> NDArray[np.float64]:
        try:
            values = shelf.array(tables[name]).ravel()
        except (LookupError, TypeError, ValueError, OverflowError):
            raise DoorwardError(f"{path} has no table of numbers named {name}") from None
        if len(values) < least or not (abs(values) < 2**30).all():
            raise DoorwardError(f"{path}: {name} has {len(values):,} values, and needs {least:,} that are in range")
        return values

    raw_to_mm = np.append(table("raw_to_mm_shift", INVALID)[:INVALID], 0).clip(0, 0xFFFF).astype(np.uint16)
    pairs = table("registration_table", 2 * WIDTH * HEIGHT)[: 2 * WIDTH * HEIGHT].reshape(HEIGHT, WIDTH, 2)
    columns, rows = pairs[..., 0].astype(np.int32), pairs[..., 1].astype(np.int32)
    parallax = table("depth_to_rgb_shift", MAX_MM)[: MAX_MM + 1].astype(np.int32)
    found = Registration(raw_to_mm, columns, rows, parallax, _depth_focal_px(path, tables.get("zero_plane_info")))
    if not FOCAL_RANGE_PX[0] < found.color_focal_px < FOCAL_RANGE_PX[1]:
        raise DoorwardError(f"{path} gives a focal length of {found.color_focal_px:.4g} pixels, which no Kinect has")
    return found


@lru_cache(2)
def _load(path: Path, modified_ns: int) -> Registration:
    return from_tables(path, shelf.read(path, "reg_data"))


def _depth_focal_px(path: Path, plane: Any) -> float:
    if plane is None:
        return _DEPTH_FOCAL_PX
    try:
        return float(plane["reference_distance"]) / (2 * float(plane["reference_pixel_size"]))
    except (LookupError, TypeError, ValueError, ArithmeticError):
        raise DoorwardError(f"{path}: zero_plane_info lacks reference_distance or reference_pixel_size") from None
