"""How often a door lets strangers try. It slows them down, and can never be made to lock members out."""

import math

RETRY_S = 3.0
"""Between one person's attempts."""
MAX_DELAY_S = 5.0
"""Between anyone's attempts, however many have failed."""
_FREE_FAILURES = 5
_DELAY_S = 0.5  # for each failure beyond those
_FORGIVEN_S = 20.0  # one failure is forgotten in this time


class Pace:
    def __init__(self) -> None:
        self._failures = 0.0
        self._failed_s = -math.inf

    def fail(self, time_s: float) -> None:
        forgiven = abs(time_s - self._failed_s) / _FORGIVEN_S
        self._failures = min(max(self._failures - forgiven, 0) + 1, _FREE_FAILURES + MAX_DELAY_S / _DELAY_S)
        self._failed_s = time_s

    def allows(self, time_s: float) -> bool:
        """A time before the last failure is from a camera that has restarted, and waits for nothing."""
        return not 0 <= time_s - self._failed_s < (self._failures - _FREE_FAILURES) * _DELAY_S
