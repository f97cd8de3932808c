"""Each door's health and lag, from the reports that it seals and the broker keeps."""

from datetime import UTC, datetime

from doorward.daemon import metrics
from doorward.daemon.fleet.broker import Broker
from doorward.daemon.fleet.office import Member, Office
from doorward.daemon.fleet.publishing import read_reports
from doorward.daemon.fleet.records import Report
from doorward.daemon.metrics import Readings
from doorward.doors.requests.fleet import Link
from doorward.doors.requests.policy import PolicyState
from doorward.policy.model import Model

SILENT_S = 35.0  # three reports missed


class DoorStatus(Model):
    door: str
    online: bool
    silent_s: float | None
    """Since its last report, by its own clock; null if it has sent none."""
    changes_behind: int
    unconfirmed_removals: tuple[str, ...]
    """The ids of removed people whom it may still admit."""
    problem: str | None = None
    policy: PolicyState | None = None
    readings: Readings | None = None


async def survey(office: Office, broker: Broker) -> list[DoorStatus]:
    reports = await read_reports(office, broker)
    return [_status(member, reports[name]) for name, member in sorted(office.members.items())]


def _status(member: Member, report: Report | None) -> DoorStatus:
    confirmed = report.generation if report else 0
    silent_s = (datetime.now(UTC) - report.time).total_seconds() if report else None
    return DoorStatus(
        door=member.name,
        online=silent_s is not None and abs(silent_s) < SILENT_S,
        silent_s=silent_s,
        changes_behind=max(member.generation - confirmed, 0),
        unconfirmed_removals=tuple(person for person, generation in member.removals.items() if generation > confirmed),
        problem=report.problem if report else None,
        policy=report.policy if report else None,
        readings=report.readings if report else None,
    )


def samples(status: DoorStatus) -> metrics.Samples:
    """A door's own samples, with its link as the office sees it."""
    link = Link(connected=status.online, age_s=status.silent_s, restricted=False, problem=None)
    yield from metrics.samples((status.readings or Readings(people=0)).model_copy(update={"link": link}))
    yield "changes_behind", {}, status.changes_behind
    yield "unconfirmed_removals", {}, len(status.unconfirmed_removals)
