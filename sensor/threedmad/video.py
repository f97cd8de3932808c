"""One 3DMAD video, read a frame at a time, with the interface of a recording."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray

from doorward.errors import DoorwardError
from doorward.sensor.frame import COARSE, Box, Camera, Frame
from doorward.sensor.kinect.calibration import HEIGHT, WIDTH
from doorward.sensor.threedmad import registration
from doorward.sensor.threedmad.registration import INVALID, Registration

FPS = 30
MAX_FRAMES = 100_000
SHAPES = {"Color_Data": (3, HEIGHT, WIDTH), "Depth_Data": (1, HEIGHT, WIDTH), "Eye_Pos": (4,)}


@dataclass(frozen=True, eq=False)
class VideoFrame(Frame):
    """The stored images, which are converted for the door only when it asks."""

    rgb_planes: NDArray[np.uint8]
    raw_depth: NDArray[np.uint16]
    """(480, 640) disparity on the depth camera's own grid; 2047 is no reading."""
    registration: Registration

    def coarse_depth(self) -> NDArray[np.uint16]:
        return self._depth_mm[::COARSE, ::COARSE]

    def color(self, box: Box | None = None) -> NDArray[np.uint8]:
        planes = [plane[box.slices] if box else plane for plane in self.rgb_planes[::-1]]
        return np.asarray(cv2.merge(planes), np.uint8)

    def depth(self, box: Box | None = None) -> NDArray[np.uint16]:
        return self._depth_mm[box.slices] if box else self._depth_mm

    @cached_property
    def _depth_mm(self) -> NDArray[np.uint16]:
        return self.registration.depth_mm(self.raw_depth)


class Video:
    """The file is open only while it is being read, so that hundreds of these cost nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cache_bytes = 0
        with self._open() as file:
            self._length = _checked_length(path, file)
            self.simulated = bool(file.attrs.get("simulated", False))
            # A compressed chunk may span many frames. Room for one layer of chunks unpacks each only once.
            self._cache_bytes = 4 * HEIGHT * WIDTH * max((file[name].chunks or [1])[0] for name in list(SHAPES)[:2])
        self.registration = registration.find(path)
        focal_px = self.registration.color_focal_px
        sensor = "simulated-3dmad" if self.simulated else "kinect-v1"
        self.camera = Camera(sensor, WIDTH, HEIGHT, focal_px, focal_px, (WIDTH - 1) / 2, (HEIGHT - 1) / 2, FPS)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[VideoFrame]:
        return self.frames(range(len(self)))

    lazily = __iter__

    def __getitem__(self, index: int) -> VideoFrame:
        (frame,) = self.frames([range(len(self))[index]])
        return frame

    def frames(self, indices: Iterable[int]) -> Iterator[VideoFrame]:
        with self._open() as file:
            color, depth = file["Color_Data"], file["Depth_Data"]
            for index in indices:
                raw = depth[index][0]
                if raw.min() < 0 or raw.max() > INVALID:
                    raise DoorwardError(
                        f"{self.path}: Depth_Data of frame {index} is not raw disparity, 0 to {INVALID}"
                    )
                raw = raw.astype(np.uint16, copy=False)
                yield VideoFrame(self.camera, index, index / FPS, color[index], raw, self.registration)

    def eyes(self) -> NDArray[np.float64]:
        """(frames, 4): x, y of the person's right eye, then of the left, in colour pixels."""
        with self._open() as file:
            eyes = np.asarray(file["Eye_Pos"], float)
        inside = ((eyes >= 0) & (eyes < [WIDTH, HEIGHT] * 2)).all(axis=1)
        apart = (eyes[:, :2] != eyes[:, 2:]).any(axis=1)
        for good, fault in (inside, "an eye outside the frame"), (apart, "both eyes at one point"):
            if not good.all():
                frame = good.argmin()
                raise DoorwardError(f"{self.path}: Eye_Pos of frame {frame} has {fault}: {eyes[frame].tolist()}")
        return eyes

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        if not self.path.is_file():
            raise DoorwardError(f"{self.path} does not exist")
        try:
            with h5py.File(self.path, "r", locking=False, rdcc_nbytes=self._cache_bytes, rdcc_nslots=10_007) as file:
                yield file
        except OSError as error:
            raise DoorwardError(f"{self.path} is cut off or is not an HDF5 file: {error}") from None


def _checked_length(path: Path, file: h5py.File) -> int:
    for name, shape in SHAPES.items():
        data = file.get(name)
        if not isinstance(data, h5py.Dataset):
            raise DoorwardError(f"{path} has no dataset {name}")
        if data.ndim < 1 or data.shape[1:] != shape or not 0 < len(data) <= MAX_FRAMES:
            wanted = f"(1 to {MAX_FRAMES} frames, {', '.join(map(str, shape))})"
            raise DoorwardError(f"{path}: {name} has the shape {data.shape}, not {wanted}")
        if len(data) != len(file["Color_Data"]):
            raise DoorwardError(f"{path}: {name} has {len(data)} frames, but Color_Data has {len(file['Color_Data'])}")
        if data.dtype.kind not in "iuf" or (name == "Color_Data" and data.dtype != np.uint8):
            raise DoorwardError(f"{path}: {name} cannot be of the type {data.dtype}")
    return len(file["Color_Data"])
