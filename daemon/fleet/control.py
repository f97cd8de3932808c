"""The office's jobs, each a short visit to the broker; and the people, rules and audit commands on a fleet."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from nats.js.errors import NotFoundError

from doorward.daemon.door import Door
from doorward.daemon.fleet.accounts import public_key
from doorward.daemon.fleet.broker import EVENTS, TIMEOUT_S, Broker, BrokerError, connected
from doorward.daemon.fleet.gathering import gather
from doorward.daemon.fleet.office import NAME, Office
from doorward.daemon.fleet.publishing import publish
from doorward.daemon.handlers.registry import Context
from doorward.daemon.housekeeping import Housekeeper
from doorward.doors.events import Changed, Event
from doorward.doors.requests.base import Control, Refused, Reply, Request
from doorward.errors import DoorwardError

logger = logging.getLogger(__name__)

PATIENCE_S = 20.0  # a cluster takes up to ten seconds to replace a leader

Result = TypeVar("Result")


def visit(office: Office, job: Callable[[Office, Broker], Awaitable[Result]], system: bool = False) -> Result:
    """Do a job at the broker, again and again while its cluster is choosing a leader."""

    async def attempt() -> Result:
        async with connected(office.login(system=system), f"inbox.{NAME}") as broker:
            if not system:
                await _prepare(office, broker)
            return await job(office, broker)

    failing_since_s = None
    while True:
        try:
            return asyncio.run(attempt())
        except BrokerError as error:
            failing_since_s = failing_since_s or time.monotonic()
            if error.unreachable or time.monotonic() - failing_since_s > PATIENCE_S:
                raise
            time.sleep(0.3)


async def _prepare(office: Office, broker: Broker) -> None:
    try:
        await broker.jetstream.stream_info(EVENTS)
    except NotFoundError:
        await broker.create_streams(replicas=min(len(office.config.servers), 3))


def send(office: Office) -> None:
    """Pass on to the broker whatever it lacks."""
    try:
        if office.charter.accounts_sent < len(office.charter.accounts.revoked):
            visit(office, _send_revocations, system=True)
        visit(office, publish)
    except BrokerError as error:
        raise DoorwardError(
            f"the change is saved here, but the doors have NOT been told: {error}. Run `doorward fleet sync`."
        ) from None


def sync(office: Office) -> int:
    """Gather, tidy and send. Returns how many events were new."""
    events = visit(office, gather)
    Housekeeper(office.books).tidy()
    send(office)
    return events


async def _send_revocations(office: Office, broker: Broker) -> None:
    accounts = office.charter.accounts
    subject = f"$SYS.REQ.ACCOUNT.{public_key('A', accounts.fleet)}.CLAIMS.UPDATE"
    reply = json.loads((await broker.client.request(subject, accounts.fleet_token().encode(), TIMEOUT_S)).data)
    if "error" in reply:
        raise DoorwardError(f"the broker refused a revocation: {reply['error'].get('description')}")
    with office.books.change():
        office.save(accounts_sent=len(accounts.revoked))


class OfficeControl:
    """The door's own handlers, on the office's books."""

    def __init__(self, office: Office) -> None:
        self._office, self._context = office, Context(office.books)
        self._gathered = self.changed = False
        office.books.listeners.append(self._listen)

    def call(self, request: Request[Reply]) -> Reply:
        family = request.op.partition(".")[0]
        if family not in ("people", "rules", "audit"):
            raise Refused("this site is a fleet's office. For that, reach one door with --site or --credentials.")
        if family == "audit" and not self._gathered:
            self._gathered = True
            try:
                visit(self._office, gather)
            except BrokerError as error:
                logger.warning("The doors' newest events are missing: %s", error)
        return self._context.call(request)

    def _listen(self, event: Event) -> None:
        self.changed |= isinstance(event, Changed) and event.door == NAME and event.action != "export"


@contextmanager
def office_control(books: Door) -> Iterator[Control]:
    """Changes go out together at the end, so that an import rewrites each door's shards once."""
    office = Office(books)
    control = OfficeControl(office)
    try:
        yield control
    except BaseException:
        if control.changed:
            with suppress(DoorwardError):
                send(Office(books))
        raise
    if control.changed or any(member.resend_after is not None for member in office.members.values()):
        send(office)
