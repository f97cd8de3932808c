"""What each door should hold now: its settings, and only the people whom a rule lets through it."""

import hashlib
from collections import defaultdict
from typing import NamedTuple

from doorward.daemon.fleet.office import Member, Office
from doorward.daemon.fleet.records import SETTINGS, Settings, Shard, shard_of
from doorward.policy.model import Model
from doorward.policy.person import Person

HOUR_S = 3600

Audience = frozenset[tuple[str, ...]]


class Content(NamedTuple):
    data: bytes
    digest: str


def _content(document: Model) -> Content:
    data = document.model_dump_json(exclude_defaults=True).encode()
    return Content(data, hashlib.sha256(data).hexdigest()[:24])


NOBODY = _content(Shard(people=()))


class Contents:
    """Rules tell people apart only by their groups, so doors that admit the same groups share their shards."""

    def __init__(self, office: Office) -> None:
        self._office = office
        self._people = sorted((p for p in office.books.people.values() if p.templates), key=lambda p: p.id)
        self._alike = {person.groups: person for person in self._people}
        self._shards: dict[Audience, dict[str, Content]] = {}

    def of(self, member: Member) -> dict[str, Content]:
        rules = self._office.books.rules
        audience = frozenset(groups for groups, person in self._alike.items() if rules.covering(person, member.name))
        if audience not in self._shards:
            self._shards[audience] = self._sharded(audience)
        return dict.fromkeys(member.items, NOBODY) | self._shards[audience] | {SETTINGS: self._settings(member.name)}

    def _sharded(self, audience: Audience) -> dict[str, Content]:
        shards: dict[str, list[Person]] = defaultdict(list)
        for person in self._people:
            if person.groups in audience:
                shards[shard_of(person.id)].append(person)
        return {shard: _content(Shard(people=tuple(people))) for shard, people in shards.items()}

    def _settings(self, door: str) -> Content:
        config = self._office.config
        return _content(
            Settings(
                rules=self._office.books.rules.at(door),
                thresholds=self._office.thresholds(door),
                alarm_after_s=config.alarm_after_hours * HOUR_S,
                restrict_after_s=config.restrict_after_hours * HOUR_S,
                offline_group=config.offline_group.strip().lower(),
            )
        )
