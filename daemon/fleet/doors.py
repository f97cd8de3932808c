"""Adding a door to the fleet, and revoking one."""

from collections.abc import Iterator
from typing import Literal

from doorward.daemon.fleet import vault
from doorward.daemon.fleet.accounts import public_key
from doorward.daemon.fleet.broker import RECORDS, REPORTS, Broker, subject
from doorward.daemon.fleet.control import send, visit
from doorward.daemon.fleet.gathering import gather
from doorward.daemon.fleet.office import NAME, Member, Office
from doorward.daemon.likeness import new_looks
from doorward.doors.events import Changed
from doorward.doors.requests.base import Control, Refused
from doorward.doors.requests.door import ShowStatus
from doorward.doors.requests.fleet import HandOver, JoinFleet
from doorward.errors import DoorwardError
from doorward.policy.person import Person

OwnPeople = Literal["adopt", "erase"]


def join(office: Office, door: Control, address: str, own_people: OwnPeople | None, again: bool = False) -> str:
    """Returns the door's name. `send` then gives it its people; until they arrive it admits nobody."""
    name = door.call(ShowStatus()).door
    known = next((member for member in office.members.values() if member.name.lower() == name.lower()), None)
    if name.lower() == NAME or (known and not again):
        raise DoorwardError(
            f"the fleet already has the name {name}. Set another `door` in that door's doorward.toml, "
            "or add --again if it is the same door or replaces it."
        )
    people = list(_own_people(door))
    if people and own_people is None:
        raise DoorwardError(
            f"{name} has {len(people)} people of its own. Add --own-people adopt to make them the fleet's, "
            "under the fleet's rules, or --own-people erase."
        )
    visit(office, gather)  # also shows that the broker is there, before the door is changed
    if own_people == "adopt":
        _adopt(office, people)
    member, ticket = office.new_member(name, address)
    if known:
        known = office.members[known.name]
        kept = known.model_dump(include={"gathered_seq", "gathered_time"})
        member = member.model_copy(update=kept | {"removals": dict.fromkeys(known.removals, 1)})
    door.call(JoinFleet(ticket=ticket))
    with office.books.change(urgent=True) as change:
        if known:
            _drop(office, known)
        office.save([member], doors=(*office.charter.doors, name))
        change.log(Changed(door=NAME, by="local", action="add_door", details={"door": name}))
    return name


def revoke(office: Office, name: str) -> None:
    """The door loses its login, and the office forgets its keys."""
    member = office.member(name)
    visit(office, gather)
    with office.books.change(urgent=True) as change:
        _drop(office, member)
        change.log(Changed(door=NAME, by="local", action="revoke_door", details={"door": member.name}))
    send(office)

    async def purge(office: Office, broker: Broker) -> None:
        await broker.jetstream.purge_stream(f"KV_{RECORDS}", subject=subject(RECORDS, f"{member.name}.*"))
        await broker.jetstream.purge_stream(f"KV_{REPORTS}", subject=subject(REPORTS, member.name))

    visit(office, purge)


def _drop(office: Office, member: Member) -> None:
    accounts = office.charter.accounts
    revoked = (*accounts.revoked, public_key("U", member.user_seed))
    del office.members[member.name]
    vault.put(office.books.store, f"door/{member.name}", None)
    office.save(doors=tuple(office.members), accounts=accounts.model_copy(update={"revoked": revoked}))


def _own_people(door: Control) -> Iterator[Person]:
    after = ""
    while page := door.call(HandOver(after=after)):
        yield from page
        after = page[-1].id


def _adopt(office: Office, people: list[Person]) -> None:
    """All or nobody. They keep their ids, so that the door's old log still names them."""
    books = office.books
    new = [p for p in people if p.id not in books.people and not books.store.people.was_removed(p.id)]
    with books.change() as change:
        for person in new:
            try:
                if clash := books.roster.clash(person):
                    raise Refused(clash)
                new_looks(books, person, (), person.templates, False)
            except Refused as error:
                raise DoorwardError(
                    f"cannot adopt {person.name}: {error}. Rename or remove them at the door, and join again."
                ) from None
            change.put_person(person)
            change.log(Changed(door=NAME, by="local", action="adopt", person=person.id))
