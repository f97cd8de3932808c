"""Enrolling and managing people."""

import uuid

from doorward.daemon.handlers.registry import Context, handles
from doorward.doors.events import Changed
from doorward.doors.requests.people import Enrol, Enrolled
from doorward.policy.person import Person


@handles(Enrol)
def enrol(context: Context, request: Enrol) -> Enrolled:
    door = context.door
    with door.change() as change:
        known = next((person for person in door.people.values() if person.name == request.name), None)
        person = known or Person(id=uuid.uuid4().hex, name=request.name, templates=())
        person = person.model_copy(update={"templates": person.templates + request.templates})
        change.put_person(person)
        change.log(Changed(door=door.name, by=context.by, action="enrol", person=person.id))
    return Enrolled(id=person.id, name=person.name, looks=len(person.templates))
