"""What can stand before the simulated camera."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from doorward.sensor.simulated import head
from doorward.sensor.simulated.head import EYE_MM, MOUTH_MM, NOSE_MM, Plane, X, Y, bump, oval

# In the portrait's pixels: the point between the eyes, the scale, and the sitter's outline.
_PORTRAIT_ORIGIN = (266, 191)
_PORTRAIT_PIXELS_PER_MM = 1.22
_PORTRAIT_OUTLINE = [
    *[(5, 599), (32, 440), (50, 386), (150, 349), (203, 316), (195, 292), (165, 280), (154, 205), (162, 175)],
    *[(153, 110), (174, 86), (184, 58), (235, 26), (285, 28), (340, 60), (355, 88), (368, 95), (369, 170)],
    *[(375, 200), (355, 290), (331, 312), (380, 347), (484, 390), (511, 440), (511, 599)],
]

# BGR.
_JACKET = (22, 14, 14)
_SKINS = [(135, 160, 210), (85, 115, 165), (110, 145, 195), (60, 82, 125)]
_HAIRS = [(28, 34, 48), (22, 20, 22), (50, 80, 120), (120, 120, 125), (30, 45, 90)]


@dataclass(frozen=True, eq=False)
class Subject:
    """On the grid of `head`: its colours, where it is, and how far each place lies behind the nearest."""

    bgr: NDArray[np.uint8]
    outline: NDArray[np.bool_]
    behind_mm: Plane


@cache
def portrait() -> Subject:
    """The US Navy's public-domain photograph of Grace Hopper, which matplotlib ships, laid on the modelled head."""
    from matplotlib.cbook import get_sample_data

    photo = np.asarray(cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False))))
    sitter = cv2.fillPoly(np.zeros(photo.shape[:2], np.uint8), [np.array(_PORTRAIT_OUTLINE)], [1])
    columns = _PORTRAIT_ORIGIN[0] + X * _PORTRAIT_PIXELS_PER_MM
    rows = _PORTRAIT_ORIGIN[1] + Y * _PORTRAIT_PIXELS_PER_MM
    bgr = cv2.remap(photo, columns, rows, cv2.INTER_LINEAR, borderValue=_JACKET)
    outline = cv2.remap(sitter, columns, rows.clip(max=len(photo) - 1), cv2.INTER_NEAREST)
    return Subject(np.asarray(bgr, np.uint8), outline > 0, head.shape())


@lru_cache(maxsize=8)
def generated(seed: int = 0) -> Subject:
    """A painted face, of nobody. It is never taken for the portrait, but those of two seeds may be for each other."""
    rng = np.random.default_rng(seed)
    skin, hair = np.array(_SKINS[seed % len(_SKINS)]), np.array(_HAIRS[seed % len(_HAIRS)])
    canvas = np.full((*X.shape, 3), skin, np.float32)
    canvas *= (1 + 0.025 * _grain(rng, 1, 1) + 0.025 * _grain(rng, 4, 4))[..., None]
    _paint_face(canvas, skin, hair, rng)

    hairline = rng.uniform(-78, -56) + X**2 / 110 + 3 * _grain(rng, 2, 8)
    scalp = (oval(0, -22, 82, 100) < 1) & (hairline > Y)
    _paint(canvas, scalp, hair * (1 + 0.3 * _grain(rng, 0.8, 6))[..., None])
    shirt = (oval(0, 300, 230, 160) < 1) | (Y > 300) & (np.abs(X) < 230)
    _paint(canvas, shirt & (oval(0, 130, 52, 45) > 1), rng.uniform(40, 150, 3))
    neck = (np.abs(X) < 48) & (Y > 0)
    ears = oval(77, 16, 10, 28) < 1

    shape = head.shape()
    lit = canvas * _shading(shape)[..., None]
    return Subject(lit.clip(0, 255).astype(np.uint8), (head.skull() < 1) | scalp | shirt | neck | ears, shape)


def photograph(subject: Subject) -> Subject:
    """A life-size print of the subject on a slightly curled A4 sheet, held before someone's face."""
    holder = generated()
    sheet = (np.abs(X) < 105) & (np.abs(Y - 10) < 148)
    printed = np.where(subject.outline[..., None], subject.bgr, np.uint8(235))
    return Subject(
        np.where(sheet[..., None], printed, holder.bgr),
        sheet | holder.outline,
        np.where(sheet, X**2 / 600 + Y / 20, holder.behind_mm + 40),
    )


def _paint_face(canvas: Plane, skin: NDArray[np.int_], hair: NDArray[np.int_], rng: np.random.Generator) -> None:
    eye_height, lip_height, mouth_width = rng.uniform(4, 5.6), rng.uniform(5.5, 9.5), rng.uniform(23, 28)
    _paint(canvas, 0.45 * bump(EYE_MM - 3, -1, 19, 11), skin * 0.5)
    _paint(canvas, oval(EYE_MM, -1.4, 15.5, eye_height + 0.6) < 1, hair * 0.5)
    eyes = oval(EYE_MM, 0, 13.5, eye_height) < 1
    _paint(canvas, eyes, (190, 195, 205))
    _paint(canvas, eyes & (oval(EYE_MM, -0.5, 6, 6) < 1), rng.uniform(25, 85, 3))
    _paint(canvas, oval(EYE_MM, -0.5, 2.5, 2.5) < 1, (10, 10, 10))

    arch = rng.uniform(-21, -14) + (np.abs(X) - 36) ** 2 / rng.uniform(70, 200)
    brows = np.exp(-np.minimum(((Y - arch) / rng.uniform(2.5, 5)) ** 2 + ((np.abs(X) - 33) / 21) ** 6, 30))
    _paint(canvas, brows * (0.85 + 0.15 * _grain(rng, 0.7, 1.5)), hair)
    _paint(canvas, 0.9 * bump(9, NOSE_MM + 8, 5, 2.6), skin * 0.2)
    _paint(canvas, 0.8 * (oval(0, MOUTH_MM + 1, mouth_width, lip_height) < 1), skin * (0.7, 0.58, 0.8))
    _paint(canvas, bump(0, MOUTH_MM, mouth_width, 1.3), skin * 0.2)
    stubble = bump(0, 104, 55, 24) * (1 + 0.4 * _grain(rng, 0.6, 0.9))
    _paint(canvas, rng.uniform(0, 0.6) * stubble, hair)


def _paint(canvas: Plane, cover: ArrayLike, color: ArrayLike) -> None:
    soft = cv2.GaussianBlur(np.asarray(cover, np.float32).clip(0, 1), (0, 0), 0.7)
    canvas += soft[..., None] * (np.asarray(color, np.float32) - canvas)


def _grain(rng: np.random.Generator, width_mm: float, height_mm: float) -> Plane:
    noise = cv2.GaussianBlur(rng.standard_normal(X.shape, np.float32), (0, 0), width_mm, sigmaY=height_mm)
    return np.asarray(noise / noise.std(), np.float32)


def _shading(behind_mm: Plane) -> Plane:
    """A matt surface under a lamp that is above the camera and a little to its left."""
    down, right = np.gradient(cv2.GaussianBlur(behind_mm, (0, 0), 1.5))
    facing = (0.88 - 0.4 * down - 0.25 * right) / np.sqrt(1 + down**2 + right**2)
    return np.asarray(0.45 + 0.62 * facing.clip(0), np.float32)
