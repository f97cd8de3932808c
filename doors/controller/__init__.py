"""Door controllers: the checks on an unlock, the relock timer, and the hardware that they drive."""

from doorward.doors.controller.controller import Controller
from doorward.doors.controller.lock import Inputs, Lock

__all__ = ["Controller", "Inputs", "Lock"]
