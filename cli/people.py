"""`doorward people`."""

import base64
import json
import sys
from collections.abc import Iterator
from datetime import tzinfo
from typing import Annotated

import typer

from doorward.cli import importing
from doorward.cli.connect import connect
from doorward.cli.details import (
    CardOption,
    ConsentOption,
    FromOption,
    GroupsOption,
    UntilOption,
    VisitorOption,
    details,
    shown,
    zone_of,
)
from doorward.cli.options import CredentialsOption, JsonOption, SiteOption
from doorward.cli.output import OutOption, print_table, written_to
from doorward.doors import audit
from doorward.doors.requests.audit import LogFilter
from doorward.doors.requests.base import Control
from doorward.doors.requests.people import (
    Details,
    ExportPerson,
    ListPeople,
    RemovePerson,
    ShowPerson,
    Summary,
    UpdatePerson,
)

app = typer.Typer()
people = typer.Typer(no_args_is_help=True, help="List, import, change and remove people.")
app.add_typer(people, name="people")
people.command("import")(importing.import_people)


@people.command("list")
def list_people(
    search: Annotated[str, typer.Argument(help="Part of a name, a card number or a group.")] = "",
    volunteers: Annotated[
        bool, typer.Option("--volunteers", help="Those who gave calibration samples but are not enrolled.")
    ] = False,
    as_json: JsonOption = False,
    site: SiteOption = None,
    credentials: CredentialsOption = None,
) -> None:
    """List everyone, with who has no note of consent and who has no 3D shape."""
    with connect(site, credentials) as door:
        found, zone = list(_everyone(door, search, volunteers)), zone_of(door)
        unlisted = 0 if volunteers else door.call(ListPeople(search=search, volunteers=True, limit=0)).total
    if as_json:
        print("[" + ",\n".join(person.model_dump_json() for person in found) + "]")
        return
    columns = "card", "groups", "valid until", "looks", "3D shape", "consent", "status", "name"
    rows = ([facts[column] for column in columns] for facts in (_facts(person, zone, brief=True) for person in found))
    if found:
        print_table(columns, rows)
    print(f"People: {len(found)}. With no note of consent: {sum(not person.consent for person in found)}.")
    if unlisted:
        print(f"Not enrolled, but with calibration samples: {unlisted}. See --volunteers.")


@people.command()
def show(
    name: str, as_json: JsonOption = False, site: SiteOption = None, credentials: CredentialsOption = None
) -> None:
    """Show one person."""
    with connect(site, credentials) as door:
        person = door.call(ShowPerson(person=name))
        print(person.model_dump_json() if as_json else _described(person, zone_of(door)))


@people.command("set")
def set_details(
    name: str,
    card: CardOption = None,
    groups: GroupsOption = None,
    valid_from: FromOption = None,
    valid_until: UntilOption = None,
    visitor: VisitorOption = None,
    consent: ConsentOption = None,
    site: SiteOption = None,
    credentials: CredentialsOption = None,
) -> None:
    """Change a person's details. An empty value, as in --card "", clears one."""
    with connect(site, credentials) as door:
        zone = zone_of(door)
        changes = details(zone, card, groups, valid_from, valid_until, visitor, consent)
        print(_described(door.call(UpdatePerson(person=name, details=changes)), zone))


@people.command()
def rename(name: str, new_name: str, site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """Change a person's name. Their past events show the new one."""
    with connect(site, credentials) as door:
        print(f"{name} is now {door.call(UpdatePerson(person=name, name=new_name)).name}.")


@people.command()
def suspend(name: str, site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """Refuse a person until they are resumed. Their data is kept."""
    with connect(site, credentials) as door:
        print(f"Suspended {door.call(UpdatePerson(person=name, details=Details(suspended=True))).name}.")


@people.command()
def resume(name: str, site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """End a suspension."""
    with connect(site, credentials) as door:
        print(f"Resumed {door.call(UpdatePerson(person=name, details=Details(suspended=False))).name}.")


@people.command()
def remove(name: str, site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """Erase a person: their name, templates and calibration samples."""
    with connect(site, credentials) as door:
        person = door.call(RemovePerson(person=name))
    print(f"Removed {person.name}. The log keeps only the id {person.id}.")


@people.command()
def export(
    name: str,
    out: OutOption = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
    site: SiteOption = None,
    credentials: CredentialsOption = None,
) -> None:
    """Write all that is held about a person as JSON: their record, templates, calibration samples and events."""
    with connect(site, credentials) as door:
        held = door.call(ExportPerson(person=name))
        person, samples = held.record, list(held.samples)
        while held.more:
            held = door.call(ExportPerson(person=person.id, skip=len(samples)))
            samples += held.samples
        encoded = json.dumps([base64.urlsafe_b64encode(sample).decode() for sample in samples])
        with written_to(out) as file:
            file.write(f'{{"person": {person.model_dump_json()},\n"calibration_samples": {encoded},\n"events": ')
            file.writelines(audit.as_json(audit.pages(door, LogFilter(person=person.id))))
            file.write("}\n")
    if out:
        print(f"Wrote {out}.", file=sys.stderr)


def _everyone(door: Control, search: str, volunteers: bool) -> Iterator[Summary]:
    offset = 0
    while page := door.call(ListPeople(search=search, volunteers=volunteers, offset=offset, limit=500)).people:
        yield from page
        offset += len(page)


def _described(person: Summary, zone: tzinfo | None) -> str:
    return "\n".join(f"{label + ':':13}{fact}" for label, fact in _facts(person, zone, brief=False).items())


def _facts(person: Summary, zone: tzinfo | None, brief: bool) -> dict[str, str]:
    status = person.barred.replace("_", " ") if person.barred else "may enter"
    if person.stale_looks == person.looks:
        status = "enrol again: other face models" if person.looks else "not enrolled"
    until = shown(person.valid_until, zone) if person.valid_until else "-"
    if person.will_be_erased:
        until += ", visitor" if brief else "; a visitor, so erased a week later"
    return {
        "name": person.name,
        "id": person.id,
        "status": status,
        "card": person.card or "-",
        "groups": ", ".join(person.groups) or "-",
        "valid from": shown(person.valid_from, zone) if person.valid_from else "-",
        "valid until": until,
        "looks": f"{person.looks} ({', '.join(person.sensors)})" if person.looks else "0",
        "3D shape": ", ".join(person.shape_sensors) or "none: check skipped",
        "consent": ("noted" if brief else person.consent) if person.consent else "NONE",
        "enrolled": f"{shown(person.enrolled_at, zone)} by {person.enrolled_by}" if person.enrolled_at else "-",
    }
