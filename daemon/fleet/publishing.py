"""Bringing the broker's records up to what the office holds. It can be cut off anywhere and simply run again."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from doorward.daemon.fleet.broker import RECORDS, REPORTS, Broker
from doorward.daemon.fleet.contents import Content, Contents
from doorward.daemon.fleet.office import NAME, Member, Office, Sent
from doorward.daemon.fleet.records import HEAD, Head, Report, shard_of
from doorward.daemon.fleet.sealing import Chain, Forged, Record, opened_upward, sealed_record
from doorward.doors.events import Changed
from doorward.doors.requests.audit import LogFilter

AT_ONCE = 32
MAX_SKIP = 1_000_000  # generations; a stolen door must not be able to keep the office hashing
REMOVALS = "remove", "erase_visitor"

Result = TypeVar("Result")


async def in_parallel(jobs: Iterable[Awaitable[Result]]) -> list[Result]:
    """A few at a time, and begun only as they are needed, so that memory does not grow with their number."""
    results: dict[int, Result] = {}
    numbered = enumerate(jobs)

    async def work() -> None:
        for number, job in numbered:
            results[number] = await job

    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    return [results[number] for number in range(len(results))]


async def read_reports(office: Office, broker: Broker) -> dict[str, Report | None]:
    async def read(member: Member) -> Report | None:
        message = await broker.get(REPORTS, member.name, direct=False)
        return opened_upward(message or b"", f"{member.id}/{REPORTS}", member.upward_key, Report)

    return dict(zip(office.members, await in_parallel(map(read, office.members.values())), strict=True))


@dataclass(frozen=True)
class Delivery:
    member: Member
    chain: Chain
    items: dict[str, Content]


async def publish(office: Office, broker: Broker) -> None:
    reports = await read_reports(office, broker)
    heads = await in_parallel(_head_generation(office, broker, member) for member in office.members.values())
    contents, removed = Contents(office), _removed(office)
    planned = [
        _plan(_reconciled(member, head, reports[member.name]), contents, removed, reports[member.name])
        for member, head in zip(office.members.values(), heads, strict=True)
    ]
    # Saved before anything is sent: a generation is never used twice, and its key is gone from the office's disk.
    changed = [member for member, _ in planned if member != office.members[member.name]]
    with office.books.change(urgent=True):
        office.save(changed, log_seen=office.books.seq)

    deliveries = [delivery for _, delivery in planned if delivery]
    await in_parallel(
        _put(office, broker, delivery, item, content.data)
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


def _removed(office: Office) -> list[str]:
    events = office.books.store.log.events(LogFilter(door=NAME, types=("change",)), after=office.charter.log_seen)
    return [
        event.person for event in events if isinstance(event, Changed) and event.action in REMOVALS and event.person
    ]


def _reconciled(member: Member, head: int, report: Report | None) -> Member:
    """Send everything again if the broker has lost or altered records, or the office was restored from a backup."""
    newest = min(max(head, report.generation if report else 0), member.generation + MAX_SKIP)
    interrupted = any(sent.digest is None for sent in member.items.values())
    lost = (head < member.generation and not interrupted) or (
        report is not None and report.stuck_at == member.generation
    )
    if newest <= member.generation and not lost:
        return member
    items = {item: Sent(generation=sent.generation, digest=None) for item, sent in member.items.items()}
    if newest > member.generation:  # the door may hold shards that this office has never heard of
        items = {f"{shard:02x}": Sent(generation=0, digest=None) for shard in range(256)} | items
    return member.model_copy(update={"items": items, "chain": member.chain.at(newest + 1)})


def _plan(
    member: Member, contents: Contents, removed: list[str], report: Report | None
) -> tuple[Member, Delivery | None]:
    due = {
        item: content
        for item, content in contents.of(member).items()
        if item not in member.items or member.items[item].digest != content.digest
    }
    chain = member.chain
    items = member.items | dict.fromkeys(due, Sent(generation=chain.generation, digest=None))
    removals = member.removals | {p: items[shard_of(p)].generation for p in removed if shard_of(p) in items}
    confirmed = report.generation if report else 0
    sending = bool(due) or member.resend_after is not None
    member = member.model_copy(
        update={
            "items": items,
            "removals": {person: generation for person, generation in removals.items() if generation > confirmed},
            "chain": chain.at(chain.generation + 1) if sending else chain,
        }
    )
    return member, Delivery(member, chain, due) if sending else None


async def _put(office: Office, broker: Broker, delivery: Delivery, item: str, data: bytes) -> None:
    name = delivery.member.name
    record = sealed_record(data, f"{delivery.member.id}/{item}", delivery.chain, office.signer)
    await broker.put(RECORDS, f"{name}.{item}", record)
    if item == HEAD:
        await broker.client.publish(f"head.{name}", record)


async def _put_head(office: Office, broker: Broker, delivery: Delivery) -> None:
    member = delivery.member
    generations = {item: sent.generation for item, sent in member.items.items()}
    head = Head(generations=generations, resend_after=member.resend_after)
    await _put(office, broker, delivery, HEAD, head.model_dump_json().encode())


def _delivered(delivery: Delivery) -> Member:
    generation = delivery.chain.generation
    items = {item: Sent(generation=generation, digest=content.digest) for item, content in delivery.items.items()}
    return delivery.member.model_copy(update={"items": delivery.member.items | items, "resend_after": None})
