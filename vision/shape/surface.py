"""Range images: a surface as heights over a grid, where the point under another is found by indexing, not by search."""

from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NOWHERE_MM = 1e4  # the distance to a hole
STEEPEST = 0.25  # the least z of a normal; anything steeper is a step between two surfaces
LAYER_MM = 6.0  # a point this far behind its neighbours belongs to a hidden surface
FAR_SIDE_MM = 50.0  # and so does one this far behind anything near

_HOLE = np.array([0, 0, 0, NOWHERE_MM], np.float32)[:, None, None]


class Grid(NamedTuple):
    """Cell (row, column) is centred on x = left + column * pitch, y = bottom + row * pitch."""

    left: float
    bottom: float
    pitch: float
    columns: int
    rows: int

    @classmethod
    def around(cls, points: Array, pitch: float) -> "Grid":
        x, y = points[:, 0], points[:, 1]
        left, bottom = float(x.min()) - 2 * pitch, float(y.min()) - 2 * pitch
        return cls(left, bottom, pitch, int((x.max() - left) / pitch) + 4, int((y.max() - bottom) / pitch) + 4)

    def centres(self) -> tuple[Array, Array]:
        """x and y, each (rows, columns) and read-only."""
        return _centres(self)

    def cells(self, x: Array, y: Array) -> Array:
        """Flat indices. Whatever is outside falls in the rim, which is always a hole."""
        column = (x - (self.left - self.pitch / 2)) * (1 / self.pitch)
        row = (y - (self.bottom - self.pitch / 2)) * (1 / self.pitch)
        cells: Array = np.minimum(np.maximum(row, 0), self.rows - 1).astype(np.intp) * self.columns
        cells += np.minimum(np.maximum(column, 0), self.columns - 1).astype(np.intp)
        return cells


@lru_cache(8)
def _centres(grid: Grid) -> tuple[Array, Array]:
    rows, columns = np.indices((grid.rows, grid.columns), np.float32, sparse=True)
    x, y = grid.left + columns * grid.pitch, grid.bottom + rows * grid.pitch
    return np.broadcast_to(x, (grid.rows, grid.columns)), np.broadcast_to(y, (grid.rows, grid.columns))


class Surface:
    """`z` is (rows, columns) float32, NaN in holes."""

    def __init__(self, grid: Grid, z: Array) -> None:
        self.grid, self.z = grid, z.astype(np.float32)

    @classmethod
    def of(cls, points: Array, grid: Grid, blur_mm: float) -> "Surface":
        """The front of an (n, 3) cloud, as seen from +z. Gaps up to about four times `blur_mm` wide are closed."""
        cells = grid.cells(points[:, 0], points[:, 1])
        front = _in_front(points[:, 2], cells, grid)
        points, cells = points[front], cells[front]
        sums = [np.bincount(cells, weights, grid.rows * grid.columns) for weights in (None, *points.T)]
        moments = np.stack(sums, -1).reshape(grid.rows, grid.columns, 4).astype(np.float32)
        moments[[0, -1]] = moments[:, [0, -1]] = 0
        smooth: Array = cv2.GaussianBlur(moments, (0, 0), blur_mm / grid.pitch)
        count, x, y, z = smooth.transpose(2, 0, 1)
        count[count < 1e-4] = np.nan
        # An average belongs to its points' centroid, which uneven sampling moves off the cell's centre.
        centre_x, centre_y = grid.centres()
        off_x, off_y, z = centre_x - x / count, centre_y - y / count, z / count
        slope_x, slope_y = _slopes(z, grid.pitch)
        z += slope_x * off_x + slope_y * off_y
        return cls(grid, np.where(np.hypot(off_x, off_y) < max(blur_mm, grid.pitch * 0.7), z, np.nan))

    @cached_property
    def planes(self) -> Array:
        """(4, cells): each cell's unit normal n and offset d, so that n . p + d is a point's height above it."""
        slope_x, slope_y = _slopes(self.z, self.grid.pitch)
        x, y = self.grid.centres()
        normal_z = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
        planes = np.empty((4, *self.z.shape), np.float32)
        planes[0], planes[1], planes[2], planes[3] = -slope_x, -slope_y, 1, slope_x * x + slope_y * y - self.z
        planes *= normal_z
        holes = ~(normal_z > STEEPEST) | np.isnan(self.z)
        np.copyto(planes, _HOLE, where=holes)
        return planes.reshape(4, -1)

    @cached_property
    def solid(self) -> Array:
        """(rows, columns): where there is a surface."""
        solid: Array = self.planes[2].reshape(self.z.shape) > 0
        return solid

    def points(self, where: Array | None = None) -> Array:
        """(n, 3): the cells, or those of them in a (rows, columns) mask."""
        chosen = self.solid if where is None else self.solid & where
        return np.stack([plane[chosen] for plane in (*self.grid.centres(), self.z)], -1)

    def heights(self, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
        """How far each point is above the surface, along its normal, and those normals as (3, ...)."""
        planes = self.planes.take(self.grid.cells(x, y), axis=1, mode="clip")
        return planes[0] * x + planes[1] * y + planes[2] * z + planes[3], planes[:3]


def blurred(image: Array, sigma: float) -> Array:
    """A Gaussian average, in cells, of what is not NaN. It reaches a little way into holes."""
    known, bell = np.isfinite(image), _bell(sigma)
    weight = cv2.sepFilter2D(known.astype(np.float32), -1, bell, bell)
    weight[weight < 1e-3] = np.nan
    average: Array = cv2.sepFilter2D(np.where(known, image, np.float32(0)), -1, bell, bell) / weight
    return average


@cache
def _bell(sigma: float) -> Array:
    return cv2.getGaussianKernel(2 * int(2.5 * sigma + 0.5) + 1, sigma, cv2.CV_32F)


def regress(values: Array, terms: Array) -> tuple[Array, Array]:
    """The least-squares fit of (..., n, k) values by (..., n, m) terms: its coefficients, and what it leaves."""
    across = terms.swapaxes(-1, -2)
    coefficients = np.linalg.solve(across @ terms + 1e-4 * np.eye(terms.shape[-1]), across @ values)
    return coefficients, values - terms @ coefficients


def _slopes(z: Array, pitch: float) -> tuple[Array, Array]:
    slope_x, slope_y = (cv2.Sobel(z, -1, dx, 1 - dx, ksize=1, scale=0.5 / pitch) for dx in (1, 0))
    slope_x[:, 0] = slope_x[:, -1] = slope_y[0] = slope_y[-1] = np.nan
    return slope_x, slope_y


def _in_front(z: Array, cells: Array, grid: Grid) -> Array:
    z = z.astype(np.float32)
    nearest = np.full((grid.rows, grid.columns), -np.inf, np.float32)
    np.maximum.at(nearest.ravel(), cells, z)
    # In some cells only a hidden surface has a point: the teeth, or in a sparse cloud the back of the head.
    closed = cv2.morphologyEx(nearest, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    around = cv2.dilate(nearest, np.ones((2 * round(6 / grid.pitch) + 1,) * 2, np.uint8))
    front: Array = z > np.maximum(closed - max(LAYER_MM, 3 * grid.pitch), around - FAR_SIDE_MM).ravel()[cells]
    return front
