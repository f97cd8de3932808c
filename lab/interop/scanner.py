"""A simulated scanner: a head turns before a structured-light camera, and the frames are fused into one mesh."""

from dataclasses import dataclass

import cv2
import numpy as np

from doorward.vision.shape import cloud, rigid
from doorward.vision.shape.surface import Array, Grid, Surface

Rng = np.random.Generator

FOCAL = 575.0  # pixels, of both cameras' 640x480 depth images
TURN_DEG = (-36, -12, 12, 36)
GRAZING = 0.35  # the cosine below which the projected pattern is lost
CHAIR_AXIS = np.array([0, 0, -110], np.float32)  # from the nose tip
SCANNED = (-110.0, -150.0, 220.0, 290.0)  # left, bottom, width and height


@dataclass(frozen=True)
class Scanner:
    """The first two fields are the paper's. The others were tuned until ICP showed the paper's effect, then frozen."""

    range_mm: tuple[float, float]
    resolution_mm: float
    """At the near end of the range. It grows with the square of the distance."""
    distance_mm: tuple[float, float]
    blur_px: float
    """Of the window in which the pattern is matched."""
    speckle_steps: float
    focal_error: float
    """A fixed error of calibration, as a share of the focal length."""
    bow_mm: float
    """Another: this much depth, 80 mm off the axis."""
    drift_mm: float
    """A smooth error that differs from scan to scan, as when fusion loses track a little."""
    hole_share: float
    voxel_mm: float

    def scan(self, head: Array, rng: Rng) -> tuple[Array, Array]:
        """Vertices and triangles, in some pose, from points all over a head whose nose tip is near the origin."""
        distance = rng.uniform(*self.distance_mm)
        seen = []
        for yaw in TURN_DEG:
            pose = rigid.motion(yaw + rng.normal(0, 3), rng.normal(0, 5), rng.normal(0, 2))
            pose[:3, 3] = CHAIR_AXIS - pose[:3, :3] @ CHAIR_AXIS - (0, 0, distance)
            tracked = rigid.motion(*rng.normal(0, 0.3, 3), shift=rng.normal(0, 0.3, 3)) @ np.linalg.inv(pose)
            seen.append(rigid.moved(self._frame(rigid.moved(head, pose), distance, rng), tracked))
        left, bottom, width, height = SCANNED
        grid = Grid(left, bottom, self.voxel_mm, int(width / self.voxel_mm), int(height / self.voxel_mm))
        z = Surface.of(np.concatenate(seen), grid, self.voxel_mm * 0.6).z
        z += self.drift_mm * _noise(z.shape, 35 / self.voxel_mm, rng)
        gaps = _noise(z.shape, 8 / self.voxel_mm, rng)
        z[gaps > np.quantile(gaps, 1 - self.hole_share)] = np.nan
        vertices, triangles = mesh(Surface(grid, z))
        placed = rigid.motion(*rng.normal(0, (6, 6, 4)), shift=rng.normal((0, 0, -distance), 30))
        return rigid.moved(vertices, placed), triangles

    def _frame(self, points: Array, distance: float, rng: Rng) -> Array:
        """What one depth image holds of points in the camera's frame."""
        pixel_mm = distance / FOCAL
        projected = points.copy()
        projected[:, :2] *= distance / -points[:, 2:]
        grid = Grid.around(projected, pixel_mm)
        image = Surface.of(projected, grid, self.blur_px * pixel_mm)
        x, y = grid.centres()
        depth = self.bow_mm * (x**2 + y**2) / 80**2 - image.z
        near, far = self.range_mm
        baseline = near**2 / self.resolution_mm
        depth = baseline / np.round(baseline / depth + self.speckle_steps * _noise(x.shape, 3, rng))
        read = (image.planes[2].reshape(x.shape) > GRAZING) & (depth >= near) & (depth <= far)
        focal = FOCAL * (1 + self.focal_error)
        return cloud.from_depth(x[read] / pixel_mm, -y[read] / pixel_mm, depth[read], (focal, focal, 0, 0))


SCANNERS = {
    "kinect": Scanner(
        range_mm=(800, 4000),
        resolution_mm=1.0,
        distance_mm=(900, 1200),
        blur_px=2.2,
        speckle_steps=1.0,
        focal_error=0.02,
        bow_mm=3.0,
        drift_mm=1.3,
        hole_share=0.02,
        voxel_mm=3.0,
    ),
    "carmine": Scanner(
        range_mm=(300, 1500),
        resolution_mm=0.5,
        distance_mm=(450, 550),
        blur_px=1.5,
        speckle_steps=0.5,
        focal_error=-0.015,
        bow_mm=-2.0,
        drift_mm=1.3,
        hole_share=0.005,
        voxel_mm=2.0,
    ),
}


def _noise(shape: tuple[int, ...], grain: float, rng: Rng) -> Array:
    """A smooth random field of about unit deviation, whose features are `grain` cells wide."""
    rows, columns = shape
    knots = rng.standard_normal((int(rows / grain) + 2, int(columns / grain) + 2), np.float32)
    return cv2.resize(knots, (columns, rows), interpolation=cv2.INTER_CUBIC)


def mesh(surface: Surface) -> tuple[Array, Array]:
    """Vertices and triangles."""
    index = np.where(surface.solid, np.cumsum(surface.solid).reshape(surface.z.shape) - 1, -1)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    triangles = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    return surface.points(), triangles[(triangles >= 0).all(1)]
