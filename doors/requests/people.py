"""Requests about the people enrolled."""

from doorward.doors.requests.base import Request
from doorward.policy.model import Model
from doorward.policy.person import Template


class Enrolled(Model):
    id: str
    name: str
    looks: int


class Enrol(Request[Enrolled]):
    """Adds a person, or further looks to the person of that name."""

    op = "people.enrol"
    name: str
    templates: tuple[Template, ...]
