"""The writer thread: log, then publish, then unlock. The engine never waits for the disk."""

import logging
import queue
import time
from dataclasses import dataclass, replace

from doorward.daemon.door import Door
from doorward.daemon.store.database import StoreError
from doorward.doors.events import Alarm, Decision, Event, Unlock
from doorward.policy.decision import Verdict
from doorward.policy.reasons import Reason
from doorward.policy.thresholds import Policy

logger = logging.getLogger(__name__)

FRESH_S = 2.0  # after a longer wait for the disk, someone else may be at the door


@dataclass(frozen=True)
class Decided:
    verdict: Verdict
    policy: Policy | None
    live: bool
    at_s: float


class Writer:
    def __init__(self, door: Door, source: str) -> None:
        self._door, self._source = door, source
        self._queue: queue.Queue[Decided | Event | None] = queue.Queue(256)

    def put(self, item: Decided | Event) -> None:
        try:
            self._queue.put_nowait(item)
        except queue.Full:
            logger.error("the log is stuck, so an event was dropped and nothing was unlocked")

    def finish(self) -> None:
        self._queue.put(None)

    def run(self) -> None:
        while item := self._queue.get():
            try:
                if isinstance(item, Decided):
                    self._record(item)
                else:
                    self._door.log(item)
            except StoreError as error:
                self._unlogged(item, error)

    def _record(self, decided: Decided) -> None:
        door, verdict = self._door, decided.verdict
        with door.change() as change:
            # The person may have been removed or barred since the engine took its snapshot.
            if verdict.granted and (reason := door.barred(verdict.person or "")):
                verdict = replace(verdict, reason=reason)
            decision = change.log(self._decision(decided, verdict))
        if verdict.granted and not door.site.config.log_only and time.monotonic() - decided.at_s < FRESH_S:
            door.announce(Unlock(door=door.name, cause=decision.id, live=decided.live, hold_s=door.site.config.hold_s))

    def _unlogged(self, item: Decided | Event, error: StoreError) -> None:
        if isinstance(item, Decided):
            item = self._decision(item, replace(item.verdict, reason=Reason.LOG_FAILED))
        self._door.announce(item)
        message = f"Nobody is admitted while the log cannot be written: {error}"
        self._door.announce(Alarm(door=self._door.name, kind="log_failed", message=message))

    def _decision(self, decided: Decided, verdict: Verdict) -> Decision:
        return self._door.decision(verdict, decided.policy, self._source)
