"""A door's captures: one at a time, each holding the camera only while its client keeps asking."""

import time

from doorward.daemon.door import Door
from doorward.daemon.guided.session import Session
from doorward.daemon.guided.trainer import Trainer, recognised
from doorward.daemon.service.capture import Capture
from doorward.daemon.service.loop import Loop
from doorward.doors.requests.base import Refused
from doorward.doors.requests.capture import CaptureState, Purpose, TrainingState
from doorward.policy.person import Template
from doorward.vision.models import Models

LONGEST_S = 15 * 60  # a client left at a prompt must not keep people out for good


class Captures:
    def __init__(self, door: Door, models: Models, camera: Capture, loop: Loop) -> None:
        self._door, self._models, self._camera, self._loop = door, models, camera, loop
        self.trainer = Trainer(door)

    def begin(self, purpose: Purpose, add: bool) -> CaptureState:
        if purpose == "calibrate":
            self.trainer.require_idle()
        if add and not self._door.store.samples.listed():
            raise Refused("there are no captured takes to add to. Calibrate at the camera without --add first.")
        session = Session(self._models, purpose, add)
        self._loop.lend(session)
        return self._state(session)

    def start_step(self, capture: str, step: str) -> CaptureState:
        session = self._renewed(capture)
        session.start(step)
        return self._state(session)

    def poll(self, capture: str) -> CaptureState:
        return self._state(self._renewed(capture))

    def cancel(self, capture: str) -> None:
        if session := self._current(capture):
            self._loop.reclaim(session)

    def finish_look(self, capture: str) -> Template:
        session = self._renewed(capture)
        look = session.finish()
        self._loop.reclaim(session)
        return look

    def finish_calibration(self, capture: str, person: str | None, by: str) -> TrainingState:
        session = self._renewed(capture)
        if session.purpose != "calibrate":
            raise Refused("this capture was begun for an enrolment, which keeps no crops", "invalid")
        session.finish()
        self.trainer.start(session, person, by)
        self._loop.reclaim(session)
        return TrainingState(status="running")

    def _current(self, capture: str) -> Session | None:
        guide = self._loop.guide
        return guide if isinstance(guide, Session) and guide.id == capture else None

    def _renewed(self, capture: str) -> Session:
        if (session := self._current(capture)) is None:
            raise Refused("this capture has ended, or went unattended for too long. Begin again.", "not_found")
        if time.monotonic() - session.began_s > LONGEST_S:
            self._loop.reclaim(session)
            raise Refused(f"a capture may last {LONGEST_S // 60} minutes at most. Begin again.", "not_found")
        self._loop.lend(session)
        return session

    def _state(self, session: Session) -> CaptureState:
        person = recognised(self._door, session)
        return session.state(self._camera.health().fault, person.name if person else None)
