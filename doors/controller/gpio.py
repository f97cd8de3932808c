"""A relay on a GPIO line, with an optional door contact and exit button."""

import gpiod
from gpiod.line import Bias, Direction, Value

from doorward.doors.controller.lock import Inputs, Lock
from doorward.errors import DoorwardError


class GpioRelay(Lock):
    """Both inputs switch to ground. A cut cable therefore reads as an open door, and as a button not pressed."""

    kind = "gpio"

    def __init__(
        self, chip: str, relay: int, contact: int | None = None, button: int | None = None, active_low: bool = False
    ) -> None:
        self._relay, self._contact, self._button = relay, contact, button
        inputs = [line for line in (contact, button) if line is not None]
        if len({relay, *inputs}) <= len(inputs):
            raise DoorwardError("the relay, the door contact and the exit button each need a line of their own")
        switch = gpiod.LineSettings(direction=Direction.INPUT, bias=Bias.PULL_UP, active_low=True)
        output = gpiod.LineSettings(direction=Direction.OUTPUT, active_low=active_low, output_value=Value.INACTIVE)
        try:
            self._lines = gpiod.request_lines(
                chip, consumer="doorward", config={relay: output, **dict.fromkeys(inputs, switch)}
            )
        except (OSError, ValueError) as error:
            raise DoorwardError(f"cannot use the lines of {chip}: {error}. `gpioinfo` lists them.") from None

    def unlock(self, card: str | None) -> None:
        self._lines.set_value(self._relay, Value.ACTIVE)

    def relock(self) -> None:
        self._lines.set_value(self._relay, Value.INACTIVE)

    def poll(self) -> Inputs:
        return Inputs(
            door_open=None if self._contact is None else not self._closed(self._contact),
            exit_pressed=self._button is not None and self._closed(self._button),
        )

    def close(self) -> None:
        self._lines.release()

    def _closed(self, line: int) -> bool:
        return self._lines.get_value(line) == Value.ACTIVE
