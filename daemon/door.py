"""One door's state: what is stored, held in memory for the engine, and the one way to change it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from doorward.daemon.engine.gallery import Gallery
from doorward.daemon.engine.snapshot import Claim, Snapshot
from doorward.daemon.site import Site
from doorward.daemon.store.log import Logged
from doorward.daemon.store.store import Store
from doorward.doors.events import AboutPerson, Decision, Event
from doorward.policy.decision import Verdict
from doorward.policy.person import Person
from doorward.policy.reasons import Reason
from doorward.policy.thresholds import Policy
from doorward.vision.models import SPACE


class Change:
    """One transaction. Nothing in it takes effect, or is published, until all of it is on disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.people: dict[str, Person | None] = {}
        self.policy: Policy | None = None
        self.events: list[Event] = []

    def put_person(self, person: Person) -> None:
        self._store.people.put(person)
        self.people[person.id] = person

    def remove_person(self, person: str) -> None:
        self._store.people.remove(person)
        self.people[person] = None

    def put_policy(self, policy: Policy) -> None:
        self._store.policies.add(policy)
        self.policy = policy

    def log(self, event: Logged) -> Logged:
        event = self._store.log.append(event)
        self.events.append(event)
        return event


class Door:
    """Anyone may open one to read. Only the holder of the site's store lock may call `change`."""

    def __init__(self, site: Site) -> None:
        self.site, self.name = site, site.config.door
        self.store = Store(site.path)
        self.people = {person.id: person for person in self.store.people}
        self.gallery = Gallery(SPACE, {person.id: person.templates for person in self.people.values()})
        self.policy = self.store.policies.newest()
        self.seq = self.store.log.last_seq()
        self.listeners: list[Callable[[Event], None]] = []  # called in order of seq; they must not block
        self._writing = threading.RLock()

    @property
    def needs_card(self) -> bool:
        return self.site.config.mode == "card+face"

    @property
    def searched(self) -> int:
        """Among how many people a face is searched, which sets the match floor."""
        return 1 if self.needs_card else len(self.gallery)

    @property
    def policy_version(self) -> int | None:
        return self.policy.version if self.policy else None

    def snapshot(self, claim: Claim | None = None) -> Snapshot:
        return Snapshot(self.gallery, self.policy, self.barred, self.needs_card, claim)

    def barred(self, person: str) -> Reason | None:
        """Why this person may not come in now, if there is a reason."""
        return None if person in self.people else Reason.UNKNOWN

    def decision(self, verdict: Verdict, policy: Policy | None, source: str) -> Decision:
        return Decision(
            door=self.name,
            source=source,
            outcome="grant" if verdict.granted else "deny",
            reason=verdict.reason,
            person=verdict.person,
            scores=verdict.scores,
            thresholds=verdict.thresholds,
            policy_version=policy.version if policy else None,
            models=SPACE,
        )

    def named(self, event: Logged) -> Logged:
        person = self.people.get(event.person or "") if isinstance(event, AboutPerson) else None
        return event.model_copy(update={"name": person.name}) if person else event

    @contextmanager
    def change(self) -> Iterator[Change]:
        """Keep it short: a decision waits its turn here."""
        with self._writing:
            change = Change(self.store)
            with self.store.database.transaction():
                yield change
            self._apply(change)

    def log(self, event: Logged) -> Logged:
        with self.change() as change:
            return change.log(event)

    def announce(self, event: Event) -> None:
        """Publish an event that is not logged."""
        self._publish(event.model_copy(update={"seq": self.seq}))

    def _apply(self, change: Change) -> None:
        for key, person in change.people.items():
            if person:
                self.people[key] = person
            else:
                self.people.pop(key, None)
        if change.people:
            self.gallery = self.gallery.changed({k: p.templates if p else () for k, p in change.people.items()})
        self.policy = change.policy or self.policy
        for event in change.events:
            self._publish(event)
            self.seq = event.seq

    def _publish(self, event: Event) -> None:
        event = self.named(event)
        for listener in self.listeners:
            listener(event)
