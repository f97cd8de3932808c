"""What the running service counts, for Prometheus and for its fleet."""

from collections import Counter
from typing import TYPE_CHECKING

from doorward.daemon.fleet.standing import OUTBOX
from doorward.daemon.handlers.registry import Context
from doorward.daemon.metrics import Readings
from doorward.doors.events import Decision, Event
from doorward.doors.requests.door import ShowStatus

if TYPE_CHECKING:
    from doorward.daemon.service.service import Service


class Meters:
    def __init__(self, service: "Service") -> None:
        self._service = service
        self._decisions: Counter[str] = Counter()

    def count(self, event: Event) -> None:
        if isinstance(event, Decision):
            self._decisions[event.reason] += 1

    def read(self) -> Readings:
        door = self._service.door
        status, link = Context(door, service=self._service).call(ShowStatus()), door.fleet.link()
        return Readings(
            people=len(door.gallery),
            decisions=dict(self._decisions),
            stages=dict(self._service.loop.stages),
            health=status.health,
            controllers=len(status.controllers),
            link=link,
            unsent_events=door.seq - door.store.log.cursor(OUTBOX) if link else 0,
        )
