"""Moving the doors' events from the broker into the office's log: once each, and in each door's order."""

import logging
from datetime import MAXYEAR, timedelta

from nats.js.api import RawStreamMsg
from nats.js.errors import NotFoundError

from doorward.daemon.door import Change
from doorward.daemon.fleet.broker import EVENTS, Broker, in_parallel
from doorward.daemon.fleet.office import Member, Office
from doorward.daemon.fleet.records import Batch
from doorward.daemon.fleet.reports import read_reports
from doorward.daemon.fleet.sealing import opened_upward
from doorward.doors.events import AnyEvent
from doorward.doors.requests.audit import LogFilter

logger = logging.getLogger(__name__)

MESSAGES_AT_ONCE = 1000


async def gather(office: Office, broker: Broker) -> int:
    """Returns how many events were new. A door whose events the broker has lost is marked, for `publish` to ask."""
    reports = await read_reports(office, broker)  # first, so that all they count as sent is in the stream by now
    state, before = (await broker.jetstream.stream_info(EVENTS)).state, office.books.seq
    end = state.last_seq + 1
    for start in range(state.first_seq if state.messages else end, end, MESSAGES_AT_ONCE):
        stop = min(start + MESSAGES_AT_ONCE, end)
        messages = await in_parallel(_message(broker, seq) for seq in range(start, stop))
        with office.books.change() as change:
            office.save(_taken(office, change, [message for message in messages if message]))
        await broker.jetstream.purge_stream(EVENTS, seq=stop)

    missing = [
        member.model_copy(update={"resend_after": member.gathered_seq})
        for name, member in office.members.items()
        if name in reports and reports[name].sent > member.gathered_seq
    ]
    for member in missing:
        logger.warning("Some events of %s are missing here. It is asked to send them again.", member.name)
    with office.books.change():
        office.save(missing)
    return office.books.seq - before


async def _message(broker: Broker, seq: int) -> RawStreamMsg | None:
    try:
        return await broker.jetstream.get_msg(EVENTS, seq)
    except NotFoundError:
        return None


def _taken(office: Office, change: Change, messages: list[RawStreamMsg]) -> list[Member]:
    """Logs the new events, and returns the members whose place has moved."""
    moved: dict[str, Member] = {}
    for message in messages:
        name = (message.subject or "").removeprefix(f"{EVENTS}.")
        if not (member := moved.get(name) or office.members.get(name)):
            continue
        batch = opened_upward(message.data or b"", f"{member.id}/{EVENTS}", member.upward_key, Batch)
        if not (batch and batch.events) or batch.after > member.gathered_seq:  # after a gap, they are sent again
            continue
        events = _new(office, member, batch.events)
        for event in events:
            change.log(event.model_copy(update={"door": name}))  # a door cannot speak for another
        if events or batch.events[-1].seq > member.gathered_seq:
            times = [event.time for event in batch.events]
            latest = max(member.gathered_time or times[0], *times)
            moved[name] = member.model_copy(update={"gathered_seq": batch.events[-1].seq, "gathered_time": latest})
    return list(moved.values())


def _new(office: Office, member: Member, events: tuple[AnyEvent, ...]) -> list[AnyEvent]:
    """Told by their ids, since a door that was restored or replaced uses its numbers again."""
    times = [event.time for event in events if member.gathered_time and event.time <= member.gathered_time]
    if not times:
        return list(events)
    until = max(times) + timedelta(milliseconds=1) if max(times).year < MAXYEAR else None
    where = LogFilter(door=member.name, since=min(times), until=until)
    logged = {event.id for event in office.books.store.log.events(where)}
    return [event for event in events if event.id not in logged]
