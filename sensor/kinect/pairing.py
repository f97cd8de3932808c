"""Gives each depth frame the colour frame nearest in time. The two streams share a clock but slide past each other."""

from collections import deque
from dataclasses import dataclass

from doorward.sensor.kinect.packets import CLOCK_HZ, COLOR, DEPTH, FRAME_TICKS, RawFrame, ticks_between

# Half a frame, and a millisecond for jitter. A frame whose partner was lost is not paired with a neighbour.
MAX_APART_TICKS = FRAME_TICKS // 2 + CLOCK_HZ // 1000
MAX_WAITING = 10  # more than the queued transfers hold, so one stream may be handed over before the other


@dataclass(frozen=True)
class Pair:
    index: int
    time_s: float
    depth: RawFrame
    color: RawFrame


class Pairer:
    def __init__(self) -> None:
        self.lost = 0
        self._waiting = {stream: deque[RawFrame](maxlen=MAX_WAITING) for stream in (DEPTH, COLOR)}
        self._last: Pair | None = None

    def add(self, frame: RawFrame) -> None:
        self._waiting[frame.stream].append(frame)

    def pop(self) -> Pair | None:
        depths, colors = self._waiting[DEPTH], self._waiting[COLOR]
        while depths and colors:
            color_later_by = ticks_between(depths[0].ticks, colors[0].ticks)
            if color_later_by > MAX_APART_TICKS:
                depths.popleft()
            elif color_later_by < -MAX_APART_TICKS:
                colors.popleft()
            elif pair := self._number(depths.popleft(), colors.popleft()):
                return pair
        return None

    def _number(self, depth: RawFrame, color: RawFrame) -> Pair | None:
        if self._last is None:
            self._last = Pair(0, 0.0, depth, color)
            return self._last
        elapsed = ticks_between(self._last.depth.ticks, depth.ticks)
        steps = round(elapsed / FRAME_TICKS)
        if steps < 1:  # sent again, or the clock has stopped
            return None
        self.lost += steps - 1
        self._last = Pair(self._last.index + steps, self._last.time_s + elapsed / CLOCK_HZ, depth, color)
        return self._last
