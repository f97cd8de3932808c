"""What a controller drives."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple


class Inputs(NamedTuple):
    door_open: bool | None = None  # None without a door contact
    exit_pressed: bool = False


class Lock(ABC):
    """It is locked once made. Its methods raise OSError or DoorwardError when the hardware fails."""

    kind: str
    real = True  # whether it opens a real door, which a recording must not do

    @abstractmethod
    def unlock(self, card: str | None) -> None: ...

    @abstractmethod
    def relock(self) -> None: ...

    def poll(self) -> Inputs:
        """Called about every 20 ms, to read the inputs and to notice a fault."""
        return Inputs()

    def wait_until_ready(self) -> None:  # noqa: B027
        """For hardware that takes a while to come up."""

    def close(self) -> None:  # noqa: B027
        """Release the hardware."""


class NoLock(Lock):
    """For trying a door out: the controller's messages are all that happens."""

    kind = "print"
    real = False

    def unlock(self, card: str | None) -> None:
        pass

    def relock(self) -> None:
        pass


def pulse(lock: Lock, say: Callable[[str], None], stopping: threading.Event, hold_s: float = 1) -> None:
    """Tries the wiring, with no door service."""
    lock.wait_until_ready()
    try:
        lock.unlock(None)
        say(f"unlocked for {hold_s:g} s")
        stopping.wait(hold_s)
    finally:
        lock.relock()
    say("relocked")
    inputs = lock.poll()
    if inputs.door_open is not None:
        say(f"the contact says that the door is {'open' if inputs.door_open else 'closed'}")
