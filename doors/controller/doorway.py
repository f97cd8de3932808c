"""When a door is unlocked, and when it alarms. No I/O and no clock: it is told the time."""

import math

from doorward.doors.controller.lock import Inputs
from doorward.doors.requests.door import AlarmKind

LONGEST_HOLD_S = 60.0
GRACE_S = 1.0  # a door that was pushed just as it relocked is not forced
SETTLE_S = 0.05  # a contact bounces, and a long cable picks up spikes


class Settled:
    """An input that changes only once it has held its new value for SETTLE_S."""

    def __init__(self) -> None:
        self.value = False
        self._differed_s: float | None = None

    def update(self, value: bool, now_s: float) -> bool:
        """Whether it has just changed."""
        if value == self.value:
            self._differed_s = None
        elif self._differed_s is None:
            self._differed_s = now_s
        elif now_s - self._differed_s >= SETTLE_S:
            self.value, self._differed_s = value, None
            return True
        return False


class Doorway:
    def __init__(self, exit_hold_s: float = 5, held_open_s: float = 30) -> None:
        self._exit_hold_s, self._held_open_s = exit_hold_s, held_open_s
        self._open, self._exit = Settled(), Settled()
        self._until_s = -math.inf
        self._alarm_s = math.inf
        self._first_s: float | None = None

    def release(self, hold_s: float, now_s: float) -> None:
        self._until_s = max(self._until_s, now_s + min(hold_s, LONGEST_HOLD_S))

    def cancel(self, now_s: float) -> None:
        self._until_s = min(self._until_s, now_s)

    def is_unlocked(self, now_s: float) -> bool:
        return now_s < self._until_s

    def update(self, inputs: Inputs, now_s: float) -> list[AlarmKind]:
        alarms: list[AlarmKind] = []
        self._first_s = now_s if self._first_s is None else self._first_s
        # Only a press counts, so that a stuck button or a shorted cable does not hold the door unlocked.
        if self._exit.update(inputs.exit_pressed, now_s) and self._exit.value:
            self.release(self._exit_hold_s, now_s)
        if self._open.update(bool(inputs.door_open), now_s):
            self._alarm_s = now_s + self._held_open_s if self._open.value else math.inf
            if not self._open.value:
                self.cancel(now_s)  # nobody follows through on the rest of the hold
            elif now_s > max(self._until_s, self._first_s) + GRACE_S:
                alarms.append("forced")
        if now_s >= self._alarm_s:
            self._alarm_s = math.inf
            alarms.append("held_open")
        return alarms
