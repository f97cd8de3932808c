"""The access rules, and the clock that they rest on."""

from collections import Counter
from datetime import UTC, datetime

from doorward.daemon.clock import EARLIEST
from doorward.daemon.door import Door
from doorward.daemon.handlers.registry import Context, handles
from doorward.doors.events import Changed
from doorward.doors.requests.base import Refused
from doorward.doors.requests.rules import AcceptClock, RulesState, SetLockdown, SetRules, ShowRules


@handles(ShowRules)
def show_rules(context: Context, request: ShowRules) -> RulesState:
    return _state(context.door)


@handles(SetRules)
def set_rules(context: Context, request: SetRules) -> RulesState:
    door = context.door
    door.fleet.refuse_local_change()
    with door.change(urgent=True) as change:
        change.put_rules(request.rules.model_copy(update={"lockdown": door.rules.lockdown}))
        details = request.rules.model_dump(mode="json", exclude_defaults=True, exclude={"lockdown"})
        change.log(Changed(door=door.name, by=context.by, action="set_rules", details=details))
    return _state(door)


@handles(SetLockdown)
def set_lockdown(context: Context, request: SetLockdown) -> RulesState:
    door, lockdown = context.door, request.lockdown
    with door.change(urgent=True) as change:
        change.put_rules(door.rules.model_copy(update={"lockdown": lockdown}))
        action, details = ("lockdown", lockdown.model_dump(mode="json")) if lockdown else ("lift_lockdown", {})
        change.log(Changed(door=door.name, by=context.by, action=action, details=details))
    return _state(door)


@handles(AcceptClock)
def accept_clock(context: Context, request: AcceptClock) -> RulesState:
    door = context.door
    reckoning = door.clock.accepted()
    if reckoning.settled < EARLIEST:
        raise Refused(f"the door's clock says {_state(door).time:%Y-%m-%d}, which cannot be right; set it first")
    with door.change() as change:
        door.store.documents.put("clock", reckoning)
        change.log(Changed(door=door.name, by=context.by, action="accept_clock"))
    door.clock.reckoning = reckoning
    return _state(door)


def _state(door: Door) -> RulesState:
    people = [person for person in list(door.people.values()) if person.templates]
    sizes = Counter(person.groups for person in people)
    groups: Counter[str] = Counter()
    for membership, size in sizes.items():
        groups.update(dict.fromkeys(membership, size))
    alike = {person.groups: person for person in people}  # the rules tell people apart only by their groups
    return RulesState(
        rules=door.rules,
        groups=dict(sorted(groups.items())),
        uncovered=sum(sizes[key] for key, person in alike.items() if not door.rules.covering(person, door.place)),
        time=datetime.fromtimestamp(door.clock.wall(), UTC),
        clock_wrong=door.clock.now() is None,
    )
