"""How far the wall clock can be believed."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from doorward.policy.model import Model

DAY_S = 86400
EARLIEST = datetime(2026, 1, 1, tzinfo=UTC).timestamp()  # this program did not exist before
BEHIND_S = 300
AHEAD_S = 366 * DAY_S
TRIAL_S = 7 * DAY_S


class Reckoning(Model):
    """Times are seconds since 1970."""

    settled: float
    """A time that has certainly come. It rises no faster than the service's timers, and never passes the wall clock."""
    on_trial: float
    """A reading of the wall clock, carried forward by those timers. It is believed once it has stood for TRIAL_S."""
    tried_s: float = 0

    def after(self, elapsed_s: float, wall: float) -> "Reckoning":
        if self.settled < EARLIEST:
            return Reckoning(settled=wall, on_trial=wall)
        settled = max(self.settled, min(self.settled + elapsed_s, wall))
        on_trial, tried_s = self.on_trial + elapsed_s, self.tried_s + elapsed_s
        if wall < on_trial - BEHIND_S:
            on_trial, tried_s = wall, 0
        elif tried_s >= TRIAL_S:
            settled, on_trial, tried_s = max(settled, min(on_trial, wall)), wall, 0
        return Reckoning(settled=settled, on_trial=on_trial, tried_s=tried_s)


class Clock:
    """Access is judged by `now`. Erasing and pruning go by `settled`, which a jump forward does not move."""

    def __init__(
        self,
        stored: Reckoning | None,
        wall: Callable[[], float] = time.time,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self.wall, self._monotonic = wall, monotonic
        self.reckoning = stored or self.accepted()
        self._ticked_s = monotonic()

    def accepted(self) -> Reckoning:
        """The reckoning that takes the wall clock at its word."""
        return Reckoning(settled=self.wall(), on_trial=self.wall())

    @property
    def settled(self) -> float:
        return min(self.reckoning.settled, self.wall())

    def now(self) -> datetime | None:
        """None while the clock is plainly wrong."""
        wall, settled = self.wall(), self.reckoning.settled
        plausible = wall >= EARLIEST and (settled < EARLIEST or -BEHIND_S <= wall - settled <= AHEAD_S)
        return datetime.fromtimestamp(wall, UTC) if plausible else None

    def tick(self) -> None:
        before_s, self._ticked_s = self._ticked_s, self._monotonic()
        self.reckoning = self.reckoning.after(self._ticked_s - before_s, self.wall())
