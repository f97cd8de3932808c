"""The capture thread: keeps the camera open, and only its newest frame."""

import threading
from collections.abc import Callable
from contextlib import closing

from doorward.doors.events import Health
from doorward.sensor.frame import CameraFault, Frame, Light, Source

RETRY_S = 1.0


class Capture:
    """`on_fault` is given each new fault's message, and None when frames come again. It must not block."""

    def __init__(self, open_source: Callable[[], Source], on_fault: Callable[[str | None], None]) -> None:
        self._open_source, self._on_fault = open_source, on_fault
        self._arrived = threading.Condition()
        self._newest: Frame | None = None
        self._fault: str | None = None
        self._frames = self._dropped = self._lost = 0
        self._ended = False
        self.live = False
        self.light: Light = "idle"

    @property
    def exhausted(self) -> bool:
        """Whether a recording has ended and its last frame has been taken."""
        return self._ended and self._newest is None

    def take(self, timeout_s: float) -> Frame | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._newest or self._ended, timeout_s)
            frame, self._newest = self._newest, None
        return frame

    def health(self) -> Health:
        return Health(
            camera="fault" if self._fault else "ok" if self._frames else "starting",
            fault=self._fault,
            frames=self._frames,
            lost_frames=self._lost,
            dropped_frames=self._dropped,
        )

    def check(self) -> None:
        """Called from another thread a few times a second, to notice what a hung capture thread cannot report."""

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set() and not self._ended:
            try:
                with closing(self._open_source()) as source:
                    self._stream(source, stopping)
            except CameraFault as fault:
                self._report(str(fault))
                stopping.wait(RETRY_S)

    def _stream(self, source: Source, stopping: threading.Event) -> None:
        self.live = source.live
        shown = None
        while not stopping.is_set() and not self._ended:
            if self.light != shown:
                source.show(shown := self.light)
            frame = source.read()
            self._report(None)
            with self._arrived:
                if frame is None:
                    self._ended = True
                else:
                    self._frames += 1
                    self._dropped += self._newest is not None
                    self._newest, self._lost = frame, source.lost_frames
                self._arrived.notify()

    def _report(self, fault: str | None) -> None:
        if fault != self._fault:
            self._fault = fault
            self._on_fault(fault)
