"""Point clouds, (n, 3) float32, from meshes and depth images."""

import numpy as np

from doorward.vision.shape.surface import Array

MAX_SAMPLES = 3_000_000
_R2 = np.array([0.7548776662, 0.5698402910])  # steps that fill a square evenly: powers of the plastic number


def spread(corners: Array, area_mm2: float) -> tuple[Array, Array]:
    """Even samples of (n, 3, 3) triangles, at least one each: which triangle, and the weights of its corners."""
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    counts = np.ceil(areas / max(area_mm2, areas.sum() / MAX_SAMPLES)).astype(np.intp)
    triangle = np.repeat(np.arange(len(corners)), counts)
    nth = np.arange(len(triangle)) - (np.cumsum(counts) - counts)[triangle]
    square = (1 / 3 + np.arange(counts.max(initial=0))[:, None] * _R2) % 1
    folded = np.where(square.sum(1, keepdims=True) > 1, 1 - square, square)
    return triangle, np.c_[folded, 1 - folded.sum(1)].astype(np.float32)[nth]


def from_mesh(corners: Array, area_mm2: float = 2.0) -> Array:
    """Points all over a mesh, so that a coarse one and a fine one give alike clouds."""
    triangle, weights = spread(corners, area_mm2)
    points: Array = np.einsum("nc,ncd->nd", weights, corners[triangle])
    return points


def from_depth(column: Array, row: Array, depth_mm: Array, lens: tuple[float, float, float, float]) -> Array:
    """Pixels through a lens (fx, fy, cx, cy). The camera is at the origin and looks along -z."""
    fx, fy, cx, cy = lens
    z = depth_mm.astype(np.float32)
    return np.array([(column - cx) * z / fx, (cy - row) * z / fy, -z], np.float32).T


def voxels(points: Array, size_mm: float) -> tuple[Array, Array]:
    """The index of one point in each occupied cube, and for every point its cube's place in that list."""
    x, y, z = np.floor(points.T / size_mm).astype(np.int64)
    _, first, cube = np.unique((y << 42) + (x << 21) + z, return_index=True, return_inverse=True)
    return first, cube


def some(points: Array, count: int) -> Array:
    """At most `count` points, in golden-ratio strides, which cannot fall in step with the rows of a grid."""
    if len(points) <= count:
        return points
    chosen: Array = points[np.sort((np.arange(count) * 0.6180339887 % 1 * len(points)).astype(np.intp))]
    return chosen
