"""What the doors last said of themselves, and how much of it the office believes."""

import hmac

from doorward.daemon.fleet.broker import REPORTS, Broker, in_parallel
from doorward.daemon.fleet.office import Member, Office
from doorward.daemon.fleet.records import Report, fingerprint
from doorward.daemon.fleet.sealing import opened_upward


def receipt(office: Office, member: Member, generation: int) -> str:
    text = f"receipt/{member.id}/{generation}".encode()
    return hmac.digest(office.charter.signing_seed, text, "sha256").hex()[:32] if generation else ""


async def read_reports(office: Office, broker: Broker) -> dict[str, Report]:
    """Of the doors that have a true one."""

    async def read(member: Member) -> Report | None:
        message = await broker.get(REPORTS, member.name, direct=False)
        report = opened_upward(message or b"", f"{member.id}/{REPORTS}", member.upward_key, Report)
        return report if report and report.receipt == receipt(office, member, report.generation) else None

    reports = await in_parallel(map(read, office.members.values()))
    return {name: report for name, report in zip(office.members, reports, strict=True) if report}


def diverged(member: Member, report: Report | None) -> bool:
    """Whether the door cannot get what the office last sent, or holds something else under that number."""
    if report is None:
        return False
    if report.generation == member.generation and not member.interrupted:
        return report.fingerprint != fingerprint(member.items)
    return report.generation > member.generation or report.stuck_at == member.generation


def unconfirmed(member: Member, report: Report | None) -> dict[str, int]:
    """The removals that it may not have."""
    known = report.generation if report and not diverged(member, report) else 0
    return {person: generation for person, generation in member.removals.items() if generation > known}
