"""What the office sends to each door, and what comes back.

A door's records are its settings, its people in up to 256 shards, and a head that says which generation of each
is the newest. A shard is always sent whole, so whoever is missing from it is removed.
"""

from typing import Literal

from pydantic import AwareDatetime

from doorward.daemon.metrics import Readings
from doorward.doors.events import AnyEvent
from doorward.doors.requests.policy import PolicyState, Setting
from doorward.policy.model import Model
from doorward.policy.person import Person
from doorward.policy.rules import Rules

HEAD, SETTINGS = "head", "settings"

ThresholdSettings = dict[str, Setting | Literal["off"]]


def shard_of(person_id: str) -> str:
    """Ids are random hexadecimal, so shards are of even size."""
    return person_id[:2]


class Head(Model):
    generations: dict[str, int]
    resend_after: int | None = None
    """Set when the broker has lost the door's events that follow this seq."""


class Shard(Model):
    people: tuple[Person, ...]


class Settings(Model):
    rules: Rules
    thresholds: ThresholdSettings
    alarm_after_s: float
    restrict_after_s: float
    offline_group: str


class Batch(Model):
    """The events that follow `after` in a door's log."""

    after: int
    events: tuple[AnyEvent, ...]


class Report(Model, extra="ignore"):
    time: AwareDatetime
    generation: int
    """The newest that the door has in force, whole."""
    sent: int
    """The last seq that the broker has taken."""
    stuck_at: int | None
    """A generation whose records the broker has lost or altered, so that they must be sent again."""
    problem: str | None
    policy: PolicyState | None
    readings: Readings
