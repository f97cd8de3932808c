"""A face's range image as stored bytes.

Format 1 is a little-endian header (format, left, bottom, pitch, columns, rows) and then, compressed by zlib, the
heights row by row, as int16 steps of STEP_MM, each less the one before. HOLE marks a cell with no surface.
"""

import struct
import zlib

import numpy as np

from doorward.errors import DoorwardError
from doorward.vision.shape.surface import Grid, Surface

FORMAT = 1
HEADER = struct.Struct("<B3f2B")
STEP_MM = 0.2
HOLE = -10_000


def pack(surface: Surface) -> bytes:
    steps = np.nan_to_num(surface.z / STEP_MM, nan=HOLE).round().ravel()
    return HEADER.pack(FORMAT, *surface.grid) + zlib.compress(np.diff(steps, prepend=0).astype("<i2").tobytes())


def unpack(stored: bytes) -> Surface:
    if stored[:1] != bytes([FORMAT]):
        raise DoorwardError("the shape template is in a format that this release does not know")
    try:
        grid = Grid(*HEADER.unpack_from(stored)[1:])
        rises = np.frombuffer(zlib.decompress(stored[HEADER.size :]), "<i2")
        steps = rises.cumsum(dtype=np.int16).reshape(grid.rows, grid.columns)
    except (struct.error, zlib.error, ValueError) as error:
        raise DoorwardError(f"the shape template is damaged: {error}") from None
    z = steps.astype(np.float32) * STEP_MM
    z[steps == HOLE] = np.nan
    return Surface(grid, z)
