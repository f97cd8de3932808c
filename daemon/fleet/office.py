"""The fleet's office: a site that holds everyone, the key that signs, and what each door has been sent."""

import os
import uuid
from collections.abc import Iterable
from typing import Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import AwareDatetime

from doorward.daemon.door import Door
from doorward.daemon.fleet import vault
from doorward.daemon.fleet.accounts import Accounts, public_key
from doorward.daemon.fleet.broker import door_permissions
from doorward.daemon.fleet.records import ThresholdSettings, Version
from doorward.daemon.fleet.sealing import Chain
from doorward.daemon.fleet.servers import Address, write_nodes
from doorward.doors.events import Changed
from doorward.doors.requests.audit import LogFilter
from doorward.doors.requests.fleet import Login, Ticket
from doorward.errors import DoorwardError
from doorward.policy.model import Model

NAME = "office"
UNSENT = ""  # an item's digest, until the broker has both the item and a head that names it


class ThresholdChange(Model):
    """`doors` is null for all, also those that join later."""

    version: int
    time: AwareDatetime
    by: str
    doors: tuple[str, ...] | None
    values: ThresholdSettings
    undone: bool = False


class Charter(Model):
    format: Literal[1] = 1
    authority: str
    accounts: Accounts
    signing_seed: bytes
    tidied: float
    """When `fleet sync` last ran."""
    doors: tuple[str, ...] = ()
    thresholds: tuple[ThresholdChange, ...] = ()
    accounts_sent: int = 0
    """How many of the revocations the broker has confirmed."""
    log_seen: int = 0
    """The seq through which changes have been passed to the doors."""


class Member(Model):
    """One door, as the office knows it."""

    id: str
    name: str
    address: str
    """Its key file or its site, for what goes straight to it."""
    user: str
    """The public key of its login."""
    upward_key: bytes
    chain: Chain
    """At the first generation that has not been used."""
    items: dict[str, Version] = {}  # noqa: RUF012
    removals: dict[str, int] = {}  # noqa: RUF012
    """Each removed person that the door may still hold, with the generation that removes them."""
    gathered_seq: int = 0
    gathered_time: AwareDatetime | None = None
    """The latest of its events in the office's log, so that a later one is surely new."""
    resend_after: int | None = None

    @property
    def generation(self) -> int:
        return self.chain.generation - 1

    @property
    def interrupted(self) -> bool:
        return any(version.digest == UNSENT for version in self.items.values())


class Office:
    """`books` is its store, opened as a door's would be, so that the same handlers work on it."""

    def __init__(self, books: Door) -> None:
        charter, config = vault.get(books.store, NAME, Charter), books.site.config.fleet
        if charter is None or config is None:
            raise DoorwardError(f"{books.site.path} is not a fleet's office. Run `doorward fleet init` for a new one.")
        self.books, self.charter, self.config = books, charter, config
        found = (vault.get(books.store, f"door/{name}", Member) for name in charter.doors)
        self.members = {member.name: member for member in found if member}
        self.signer = Ed25519PrivateKey.from_private_bytes(charter.signing_seed)

    @classmethod
    def found(cls, books: Door, addresses: list[Address]) -> Self:
        accounts = Accounts.new()
        authority = write_nodes(books.site.path / "nats", addresses, accounts)
        charter = Charter(authority=authority, accounts=accounts, signing_seed=os.urandom(32), tidied=accounts.created)
        with books.change():
            vault.put(books.store, NAME, charter)
        return cls(books)

    def member(self, name: str) -> Member:
        for member in self.members.values():
            if member.name.lower() == name.lower():
                return member
        raise DoorwardError(f"the fleet has no door {name!r}. `doorward fleet status` lists its doors.")

    def save(self, members: Iterable[Member] = (), **charter: object) -> None:
        """Call it inside `books.change()`. After a failed change, open the office afresh."""
        for member in members:
            vault.put(self.books.store, f"door/{member.name}", member)
            self.members[member.name] = member
        if charter:
            self.charter = self.charter.model_copy(update=charter)
            vault.put(self.books.store, NAME, self.charter)

    def forget(self, names: Iterable[str]) -> None:
        """Like `save`, for doors that leave."""
        for name in names:
            del self.members[name]
            vault.put(self.books.store, f"door/{name}", None)
        self.save(doors=tuple(self.members))

    def is_revoked(self, member: Member) -> bool:
        return member.user in self.charter.accounts.revoked

    def unsent_changes(self) -> list[Changed]:
        events = self.books.store.log.events(LogFilter(door=NAME, types=("change",)), after=self.charter.log_seen)
        return [event for event in events if isinstance(event, Changed) and event.action not in ("export", "backup")]

    def unsent_removals(self) -> list[str]:
        return [e.person for e in self.unsent_changes() if e.person and e.action in ("remove", "erase_visitor")]

    def thresholds(self, door: str) -> ThresholdSettings:
        values: ThresholdSettings = {}
        for change in self.charter.thresholds:
            if not change.undone and (change.doors is None or door in change.doors):
                values |= change.values
        return values

    def login(self, *, system: bool = False) -> Login:
        accounts = self.charter.accounts
        return self._login(accounts.system if system else accounts.fleet, os.urandom(32), NAME, [">"], [">"])

    def new_member(self, name: str, address: str) -> tuple[Member, Ticket]:
        seed, upward_key, secret = (os.urandom(32) for _ in range(3))
        ticket = Ticket(
            id=uuid.uuid4().hex,
            door=name,
            login=self._login(self.charter.accounts.fleet, seed, name, *door_permissions(name)),
            office_key=self.signer.public_key().public_bytes_raw(),
            chain_secret=secret,
            upward_key=upward_key,
        )
        logged = self.books.store.log.query(LogFilter(door=name), newest_first=True, limit=1000)
        member = Member(
            id=ticket.id,
            name=name,
            address=address,
            user=public_key("U", seed),
            upward_key=upward_key,
            chain=Chain(generation=1, secret=secret),
            gathered_time=max((event.time for event in logged), default=None),  # it may have been a member before
        )
        return member, ticket

    def _login(self, account: bytes, seed: bytes, name: str, publish: list[str], subscribe: list[str]) -> Login:
        servers = tuple(Address.parse(server).url for server in self.config.servers)
        token = self.charter.accounts.user_token(account, seed, name, publish, subscribe)
        return Login(servers=servers, authority=self.charter.authority, token=token, seed=seed)
