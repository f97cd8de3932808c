"""The door's own engine over a recording, as a dry run."""

from collections.abc import Iterable

from doorward.daemon.door import Door
from doorward.daemon.engine.engine import Engine
from doorward.doors.events import Decision
from doorward.sensor.frame import Frame
from doorward.vision.models import Models


def replay(door: Door, models: Models, frames: Iterable[Frame]) -> list[tuple[int, Decision]]:
    """Each decision with the index of its frame. A list, so that a recording with a bad file yields none."""
    engine, snapshot = Engine(models), door.snapshot()
    steps = {frame.index: engine.step(frame, snapshot).verdict for frame in frames}
    verdicts = [*steps.items(), (max(steps, default=0), engine.finish().verdict)]
    return [(index, door.named(door.decision(v, snapshot.policy, "recording"))) for index, v in verdicts if v]
