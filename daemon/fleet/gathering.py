"""Moving the doors' events from the broker into the office's log: once each, and in each door's order."""

import logging

from nats.js.api import RawStreamMsg
from nats.js.errors import NotFoundError

from doorward.daemon.door import Change
from doorward.daemon.fleet.broker import EVENTS, Broker
from doorward.daemon.fleet.office import Member, Office
from doorward.daemon.fleet.publishing import in_parallel, read_reports
from doorward.daemon.fleet.records import Batch
from doorward.daemon.fleet.sealing import opened_upward
from doorward.doors.events import Event

logger = logging.getLogger(__name__)

MESSAGES_AT_ONCE = 256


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
        for member in office.members.values()
        if (report := reports[member.name]) and report.sent > member.gathered_seq
    ]
    for member in missing:
        logger.warning("The broker has lost events of %s, which is asked to send them again.", member.name)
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
        member = moved.get(name) or office.members.get(name)
        batch = member and opened_upward(message.data or b"", f"{member.id}/{EVENTS}", member.upward_key, Batch)
        if member and batch and batch.after <= member.gathered_seq:
            events = [event for event in batch.events if _is_new(event, member)]
            for event in events:
                change.log(event.model_copy(update={"door": name}))  # a door cannot speak for another
            if events:
                time = max(member.gathered_time or events[0].time, *(event.time for event in events))
                moved[name] = member.model_copy(update={"gathered_seq": events[-1].seq, "gathered_time": time})
    return list(moved.values())


def _is_new(event: Event, member: Member) -> bool:
    """By its time too, since a door that was restored from a backup uses some numbers again."""
    return event.seq > member.gathered_seq or (member.gathered_time is not None and event.time > member.gathered_time)
