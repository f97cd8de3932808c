"""Requests about the door itself."""

from doorward.doors.events import Health
from doorward.doors.requests.base import Request
from doorward.policy.model import Model


class Status(Model):
    door: str
    people: int
    policy_version: int | None
    log_only: bool
    health: Health | None
    """Null while the service is stopped."""


class ShowStatus(Request[Status]):
    op = "door.status"
    roles = ("door", "observer", "admin")
