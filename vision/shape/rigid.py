"""Rigid motions, as 4x4 matrices, and the ways of finding them."""

from collections.abc import Sequence

import cv2
import numpy as np

from doorward.vision.shape.surface import Array, Surface

_SKEW = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)  # v @ _SKEW is "v cross", flattened
_EYE = np.eye(3)
_DAMPING = np.diag([100, 100, 100, 0.1, 0.1, 0.1])  # keeps a step finite where there is little overlap


def motion(yaw_deg: float = 0, pitch_deg: float = 0, roll_deg: float = 0, *, shift: Array | None = None) -> Array:
    """A roll about z, then a pitch about x, then a yaw about y, then a shift."""
    pitch, yaw, roll = (cv2.Rodrigues(axis)[0] for axis in np.diag(np.radians([pitch_deg, yaw_deg, roll_deg])))
    pose = np.eye(4)
    pose[:3, :3] = yaw @ pitch @ roll
    pose[:3, 3] = 0 if shift is None else shift
    return pose


def moved(points: Array, pose: Array) -> Array:
    """(n, 3) points under one pose."""
    pose = pose.astype(points.dtype)
    result: Array = (pose[:3, :3] @ points.T + pose[:3, 3:]).T
    return result


def best_motion(source: Array, target: Array) -> Array:
    """The least-squares motion between paired (n, 3) points, by Kabsch's method."""
    source_mean, target_mean = source.sum(0) / len(source), target.sum(0) / len(target)
    _, u, vt = cv2.SVDecomp((target - target_mean).T @ (source - source_mean))  # quicker than numpy's at this size
    u[:, 2] *= np.sign(cv2.determinant(u @ vt))
    pose = np.eye(4)
    pose[:3, :3] = u @ vt
    pose[:3, 3] = target_mean - pose[:3, :3] @ source_mean
    return pose


def rates(point: tuple[Array, Array, Array], normals: Array) -> tuple[Array, ...]:
    """How fast points rise along their normals as they turn about x, y and z, and as they shift along them."""
    (x, y, z), (nx, ny, nz) = point, normals
    return y * nz - z * ny, z * nx - x * nz, x * ny - y * nx, nx, ny, nz


def small_motion(step: Array) -> Array:
    """From three turns in radians and three shifts, in the order of `rates`."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(step[:3])[0], step[3:]
    return pose


def align(points: Array, surface: Surface, poses: Array, scales_mm: Sequence[float]) -> Array:
    """Refine one pose, or a stack of them at once, that lays (n, 3) points on a surface.

    Point to plane, on the overlap only. There is one step for each scale, and in it a point much farther from the
    surface than that scale has no say (Geman-McClure weights).
    """
    centre = points.sum(0) / len(points)
    centred = np.ascontiguousarray((points - centre).T, np.float32)
    rotation = poses[..., :3, :3]
    place = rotation @ centre + poses[..., :3, 3]
    for scale in scales_mm:
        x, y, z = (rotation.astype(np.float32) @ centred).swapaxes(0, -2)
        shift = place.astype(np.float32).T[..., None]
        height, normals = surface.heights(x + shift[0], y + shift[1], z + shift[2])
        weights = scale**2 / (scale**2 + height**2)
        rows = (np.array([*rates((x, y, z), normals), height]) * weights).swapaxes(0, -2)
        normal = rows @ rows.swapaxes(-1, -2)
        step = -np.linalg.solve(normal[..., :6, :6] + _DAMPING, normal[..., :6, 6:])[..., 0]
        half_turn = (step[..., :3] / 2 @ _SKEW).reshape(rotation.shape)
        rotation = np.linalg.solve(_EYE - half_turn, (_EYE + half_turn) @ rotation)  # Cayley's form stays a rotation
        place = place + step[..., 3:]
    refined = poses.astype(np.float64)
    refined[..., :3, :3], refined[..., :3, 3] = rotation, place - rotation @ centre
    return refined


def heights(points: Array, surface: Surface, poses: Array) -> tuple[Array, Array]:
    """`Surface.heights` of (n, 3) points under one pose or a stack of them."""
    poses = poses.astype(np.float32)
    return surface.heights(*(poses[..., :3, :3] @ points.T + poses[..., :3, 3:]).swapaxes(0, -2))


def misfit(points: Array, surface: Surface, poses: Array, cap_mm: float) -> Array:
    """For each pose, the points' mean distance from the surface. None counts for more than `cap_mm`."""
    distance: Array = np.minimum(np.abs(heights(points, surface, poses)[0]), cap_mm).mean(-1)
    return distance
