"""The audit log: every decision and every change, in order."""

from typing import TypeVar

from doorward.daemon.store.database import Database
from doorward.doors.events import AnyEvent, Event, parse

Logged = TypeVar("Logged", bound=Event)


class Log:
    def __init__(self, database: Database) -> None:
        self._db = database

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM log").fetchone()[0])

    def append(self, event: Logged) -> Logged:
        """Returns the event with its `seq`."""
        event = event.model_copy(update={"seq": self.last_seq() + 1})
        row = event.seq, event.time.timestamp(), event.type, getattr(event, "person", None)
        self._db.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?)", [*row, event.model_dump_json(exclude={"name"})])
        return event

    def after(self, seq: int, limit: int) -> list[AnyEvent]:
        rows = self._db.execute("SELECT body FROM log WHERE seq > ? ORDER BY seq LIMIT ?", [seq, limit])
        return [parse(body) for (body,) in rows]
