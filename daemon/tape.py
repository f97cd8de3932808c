"""Taking a recording. Saving a frame can be slower than the camera, so frames wait, undecoded, on a tape."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from doorward.daemon.engine.snapshot import Step
from doorward.doors.requests.base import Control
from doorward.doors.requests.camera import FetchFrame, RecordedFrame, StartRecording
from doorward.policy.reasons import Skip
from doorward.sensor import recording
from doorward.sensor.frame import ArrayFrame, Camera, Frame, Source

MAX_WAITING = 100  # frames, of about a megabyte each
SETTLING_FRAMES = 15  # while a camera that has just started finds its exposure
POLL_S = 0.01


class Tape:
    """Is given frames on one thread, until it has had `seconds` of them, and gives them up on another."""

    def __init__(self, seconds: float) -> None:
        self.id = uuid.uuid4().hex
        self.full = False
        self._seconds = seconds
        self._first_s: float | None = None
        self._waiting: deque[Frame] = deque()

    def __call__(self, frame: Frame) -> Step:
        if self._first_s is None:
            self._first_s = frame.time_s
        if not self.full and len(self._waiting) < MAX_WAITING:
            self._waiting.append(frame)
        self.full |= not 0 <= frame.time_s - self._first_s < self._seconds - 1.5 / frame.camera.fps
        return Step(Skip.WAITING)

    @property
    def ended(self) -> bool:
        return self.full and not self._waiting

    def take(self) -> Frame | None:
        return self._waiting.popleft() if self._waiting else None


def from_source(source: Source, seconds: float) -> Generator[Frame, None, None]:
    """Close this before the source, which it reads on another thread."""
    tape, stopping = Tape(seconds), threading.Event()

    def fill() -> None:
        for _ in range(SETTLING_FRAMES if source.live else 0):
            source.read()
        while not tape.full and not stopping.is_set() and (frame := source.read()):
            tape(frame)

    with ThreadPoolExecutor(1) as pool:
        filling = pool.submit(fill)
        try:
            while not filling.done():
                yield from iter(tape.take, None)
                time.sleep(POLL_S)
            yield from iter(tape.take, None)
        finally:
            stopping.set()
        filling.result()


def from_door(door: Control, seconds: float) -> Generator[Frame, None, None]:
    request = FetchFrame(id=door.call(StartRecording(seconds=seconds)))
    while not (fetched := door.call(request)).ended:
        if fetched.frame:
            yield _frame(fetched.frame)
        else:
            time.sleep(POLL_S)


def _frame(sent: RecordedFrame) -> Frame:
    camera = Camera(**sent.camera.model_dump())
    bgr = np.frombuffer(sent.bgr, np.uint8).reshape(camera.height, camera.width, 3)
    depth_mm = np.frombuffer(sent.depth_mm, "<u2").reshape(camera.height, camera.width)
    return ArrayFrame(camera, sent.index, sent.time_s, bgr, depth_mm)


class Saved(NamedTuple):
    frames: int
    missing: int  # lost on the bus, or passed over because the disk was too slow


def save(folder: Path, frames: Iterable[Frame]) -> Saved:
    indices = []

    def noted() -> Iterator[Frame]:
        for frame in frames:
            indices.append(frame.index)
            yield frame

    count = recording.write(folder, noted())
    return Saved(count, sum(max(0, later - earlier - 1) for earlier, later in pairwise(indices)))
