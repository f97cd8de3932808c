"""Reading and checking the audit log."""

from doorward.daemon.door import Door
from doorward.daemon.handlers.registry import Context, handles
from doorward.doors.requests.audit import Checked, ExportLog, LogFilter, LogLines, LogPage, QueryLog, VerifyLog


@handles(QueryLog)
def query_log(context: Context, request: QueryLog) -> LogPage:
    door = context.door
    events = door.store.log.query(
        _resolved(door, request.where),
        after=request.after,
        before=request.before,
        newest_first=request.newest_first,
        limit=request.limit,
    )
    return LogPage(events=tuple(map(door.named, events)))


@handles(ExportLog)
def export_log(context: Context, request: ExportLog) -> LogLines:
    door = context.door
    lines, ids, last = door.store.log.lines(_resolved(door, request.where), request.after)
    names = {person.id: person.name for person in map(door.people.get, ids) if person}
    return LogLines(lines=lines, names=names, last=last)


@handles(VerifyLog)
def verify_log(context: Context, request: VerifyLog) -> Checked:
    return context.door.store.log.verify(request.after, request.anchor)


def _resolved(door: Door, where: LogFilter) -> LogFilter:
    """With the door and the person as the log names them."""
    if where.door and where.door.lower() == door.name.lower():
        where = where.model_copy(update={"door": door.name})
    if where.person is None or door.store.people.was_removed(where.person):
        return where
    return where.model_copy(update={"person": door.roster.find(where.person).id})
