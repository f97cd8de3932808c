"""Bringing the broker's records up to what the office holds. It can be cut off anywhere and simply run again."""

from dataclasses import dataclass

from doorward.daemon.fleet.broker import RECORDS, Broker, in_parallel
from doorward.daemon.fleet.contents import Content, Contents
from doorward.daemon.fleet.office import UNSENT, Member, Office
from doorward.daemon.fleet.records import HEAD, Head, Report, Version, shard_of
from doorward.daemon.fleet.reports import diverged, read_reports, receipt, unconfirmed
from doorward.daemon.fleet.sealing import Chain, Forged, Record, sealed_record


@dataclass(frozen=True)
class Delivery:
    member: Member
    chain: Chain
    items: dict[str, Content]


async def publish(office: Office, broker: Broker) -> None:
    reports = await read_reports(office, broker)
    heads = await in_parallel(_head_generation(office, broker, member) for member in office.members.values())
    contents, removed = Contents(office), office.unsent_removals()
    planned = [
        _plan(_reconciled(member, head, reports.get(member.name)), contents, removed)
        for member, head in zip(office.members.values(), heads, strict=True)
    ]
    # Saved before anything is sent: a generation is never used twice, and its key is gone from the office's disk.
    changed = [member for member, _ in planned if member != office.members[member.name]]
    with office.books.change(urgent=True):
        office.save(changed, log_seen=office.books.seq)

    deliveries = [delivery for _, delivery in planned if delivery]
    await in_parallel(
        _put(office, broker, delivery, item, b"".join(content.lines))
        for delivery in deliveries
        for item, content in delivery.items.items()
    )
    await in_parallel(_put_head(office, broker, delivery) for delivery in deliveries)
    await broker.client.flush()
    with office.books.change(urgent=True):
        office.save(map(_delivered, deliveries))


async def _head_generation(office: Office, broker: Broker, member: Member) -> int:
    message = await broker.get(RECORDS, f"{member.name}.{HEAD}", direct=False)
    try:
        return Record(message or b"", f"{member.id}/{HEAD}", office.signer.public_key()).generation
    except Forged:
        return 0


def _reconciled(member: Member, head: int, report: Report | None) -> Member:
    """Send everything again if the broker has lost or altered records, or the office was restored from a backup."""
    removals = unconfirmed(member, report)
    lost = head < member.generation and not member.interrupted
    if not (lost or head > member.generation or diverged(member, report)):
        return member.model_copy(update={"removals": removals})
    chain = member.chain.at(max(head, report.generation if report else 0) + 1)
    items = dict.fromkeys(member.items, Version(chain.generation, UNSENT))
    return member.model_copy(
        update={"items": items, "chain": chain, "removals": dict.fromkeys(removals, chain.generation)}
    )


def _plan(member: Member, contents: Contents, removed: list[str]) -> tuple[Member, Delivery | None]:
    due = {
        item: content
        for item, content in contents.of(member).items()
        if item not in member.items or member.items[item].digest != content.digest
    }
    chain = member.chain
    items = member.items | dict.fromkeys(due, Version(chain.generation, UNSENT))
    removals = {person: items[shard_of(person)].generation for person in removed if shard_of(person) in items}
    member = member.model_copy(update={"items": items, "removals": member.removals | removals})
    if not due and member.resend_after is None:
        return member, None
    member = member.model_copy(update={"chain": chain.at(chain.generation + 1)})
    return member, Delivery(member, chain, due)


async def _put(office: Office, broker: Broker, delivery: Delivery, item: str, data: bytes) -> None:
    name = delivery.member.name
    record = sealed_record(data, f"{delivery.member.id}/{item}", delivery.chain, office.signer)
    await broker.put(RECORDS, f"{name}.{item}", record)
    if item == HEAD:
        await broker.client.publish(f"head.{name}", record)


async def _put_head(office: Office, broker: Broker, delivery: Delivery) -> None:
    member = delivery.member
    head = Head(
        generations={item: version.generation for item, version in member.items.items()},
        receipt=receipt(office, member, member.generation),
        resend_after=member.resend_after,
    )
    await _put(office, broker, delivery, HEAD, head.model_dump_json().encode())


def _delivered(delivery: Delivery) -> Member:
    items = {item: Version(delivery.chain.generation, content.digest) for item, content in delivery.items.items()}
    return delivery.member.model_copy(update={"items": delivery.member.items | items, "resend_after": None})
