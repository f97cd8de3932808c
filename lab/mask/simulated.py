"""A small database in 3DMAD's layout, of painted faces and invented masks. It tests the lab and measures nothing."""

import pickle
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray

from doorward.errors import DoorwardError
from doorward.lab.mask.clips import SESSIONS
from doorward.sensor import simulated, threedmad
from doorward.sensor.frame import Frame
from doorward.sensor.kinect.calibration import HEIGHT, SUBPIXELS, WIDTH
from doorward.sensor.threedmad.registration import INVALID, MAX_MM
from doorward.sensor.threedmad.video import SHAPES

# An invented calibration, of about a Kinect's proportions.
_RAW_AT_INFINITY, _RAW_MM = 1092, 348_000
_PARALLAX_MM = 13_000  # pixels times millimetres
_ROWS_DOWN, _COLUMNS_LEFT = 20, 5
_STAGE = np.s_[..., 90:350, 210:430]  # beyond it the frames are blank, which keeps the files small


def write(folder: Path, subjects: int, videos: int, frames: int) -> int:
    """Returns the number of videos. Each is marked as simulated inside, so that a copy is too."""
    if folder.exists() and any(folder.iterdir()):
        raise DoorwardError(f"{folder} is not empty; name a new folder")
    for part in "Data", "documentation":
        (folder / part).mkdir(parents=True)
    (folder / "documentation/registration.dat").write_bytes(pickle.dumps(_tables()))
    for numbers in product(range(1, subjects + 1), range(1, SESSIONS + 1), range(1, videos + 1)):
        name = threedmad.Name(*numbers)
        _write_video(folder / "Data" / f"{name}.hdf5", name, frames)
    return subjects * SESSIONS * videos


def _write_video(path: Path, name: threedmad.Name, frames: int) -> None:
    random = np.random.default_rng(name)
    subject = _presented(name, random)
    distance_mm, seed = random.uniform(780, 980), int(random.integers(2**31))
    with h5py.File(path, "w") as file:
        file.attrs["simulated"] = True
        color, depth = (
            file.create_dataset(
                key, (frames, *SHAPES[key]), dtype, chunks=(1, *SHAPES[key]), compression=1, fillvalue=blank
            )
            for key, dtype, blank in [("Color_Data", np.uint8, 170), ("Depth_Data", np.uint16, INVALID)]
        )
        for frame in simulated.frames(subject, frames, distance_mm, seed):
            color[(frame.index, *_STAGE)] = frame.color()[..., ::-1].transpose(2, 0, 1)[_STAGE]
            depth[(frame.index, *_STAGE)] = _raw_depth(frame, distance_mm)[None][_STAGE]
        file["Eye_Pos"] = np.tile(np.rint(simulated.eyes(distance_mm)).astype(np.uint16), (frames, 1))


def _presented(name: threedmad.Name, random: np.random.Generator) -> simulated.Subject:
    """The face in this video's light. A mask has lost some of its fine texture and relief."""
    face = simulated.generated(name.subject)
    face = replace(face, bgr=np.asarray(cv2.convertScaleAbs(face.bgr, alpha=random.uniform(0.75, 1.05)), np.uint8))
    if not name.is_mask:
        return face
    bgr = np.asarray(cv2.GaussianBlur(face.bgr, (0, 0), random.uniform(1, 2)), np.uint8)
    behind_mm = np.asarray(cv2.GaussianBlur(face.behind_mm, (0, 0), random.uniform(2, 4)), np.float32)
    return replace(face, bgr=bgr, behind_mm=behind_mm)


def _raw_depth(frame: Frame, distance_mm: float) -> NDArray[np.uint16]:
    """Back on the depth camera's grid, with the parallax of the face's distance."""
    raw = np.rint(_RAW_AT_INFINITY - _RAW_MM / frame.depth()).astype(np.uint16)
    return np.roll(raw, (-_ROWS_DOWN, _COLUMNS_LEFT + round(_PARALLAX_MM / distance_mm)), axis=(0, 1))


def _tables() -> dict[str, Any]:
    mm = _RAW_MM / (_RAW_AT_INFINITY - np.arange(INVALID + 1)).clip(1)
    rows, columns = np.indices((HEIGHT, WIDTH), np.int32)
    places = np.stack([(columns - _COLUMNS_LEFT) * SUBPIXELS, rows + _ROWS_DOWN], axis=-1)
    return {
        "raw_to_mm_shift": np.where(mm < MAX_MM, mm.round(), 0).astype(np.uint16),
        "registration_table": places.reshape(-1, 2),
        "depth_to_rgb_shift": (SUBPIXELS * (0.5 - _PARALLAX_MM / np.arange(MAX_MM + 1).clip(1))).astype(np.int32),
        "zero_plane_info": {"reference_distance": 120.0, "reference_pixel_size": 60 / simulated.CAMERA.fx},
    }
