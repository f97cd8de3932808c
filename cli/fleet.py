"""`doorward fleet`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import to_json

from doorward.cli.connect import connect
from doorward.cli.options import CredentialsOption, JsonOption, SiteOption
from doorward.daemon.site import Site
from doorward.doors.requests.fleet import LeaveFleet, Link, ShowLink
from doorward.errors import DoorwardError

if TYPE_CHECKING:
    from doorward.daemon.fleet.office import Office
    from doorward.daemon.fleet.status import DoorStatus

app = typer.Typer()
fleet = typer.Typer(no_args_is_help=True, help="Many doors: enrol once, revoke everywhere.")
app.add_typer(fleet, name="fleet")


class OwnPeople(StrEnum):
    ADOPT = "adopt"
    ERASE = "erase"


@contextmanager
def open_office(site: Path | None) -> Iterator["Office"]:
    from doorward.daemon.door import Door
    from doorward.daemon.fleet.office import Office

    opened = Site(site)
    if not opened.config.fleet:
        raise DoorwardError(f"{opened.path} is a door. Name the fleet's office with --site.")
    with opened.wait_for_lock("store"):
        yield Office(Door(opened))


def split_address(address: str) -> tuple[Path | None, Path | None]:
    """A door's site, or else its key file, as `connect` takes them."""
    path = Path(address)
    return (path, None) if path.is_dir() else (None, path)


def door_address(site: Path | None, door: str) -> tuple[Path | None, Path | None]:
    with open_office(site) as office:
        return split_address(office.member(door).address)


@fleet.command()
def init(
    servers: Annotated[
        list[str] | None, typer.Argument(metavar="[HOST[:PORT]]...", help="One node or three, as doors reach them.")
    ] = None,
    site: SiteOption = None,
) -> None:
    """Make a fleet's office, and the configuration of its NATS servers."""
    from doorward.daemon.door import Door
    from doorward.daemon.fleet.office import NAME, Office
    from doorward.daemon.fleet.servers import Address

    addresses = [Address.parse(server) for server in servers or ["127.0.0.1"]]
    if len(addresses) not in (1, 3) or len(set(addresses)) < len(addresses):
        raise DoorwardError("name one server, or three different ones: two cannot outvote a failed node")
    made = Site.create(site, door=NAME, fleet={"servers": [f"{host}:{port}" for host, port in addresses]})
    with made.wait_for_lock("store"):
        Office.found(Door(made), addresses)
    print(f"Made the fleet's office in {made.path}. Copy each of these folders to its server:")
    for number, address in enumerate(addresses, 1):
        print(f"  {made.path / 'nats' / f'node-{number}'} to {address.host}")
    print("Run `nats-server -c nats.conf` in each. Then add doors with `doorward fleet join`.")


@fleet.command()
def join(
    doors: Annotated[list[Path], typer.Argument(metavar="DOOR...", help="A door's admin key file, or its site.")],
    own_people: Annotated[OwnPeople | None, typer.Option(help="What becomes of people enrolled at the door.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Give a door of the fleet new keys, or replace it.")] = False,
    site: SiteOption = None,
) -> None:
    """Add doors to the fleet."""
    from doorward.daemon.fleet import control
    from doorward.daemon.fleet import doors as members

    with open_office(site) as office:
        joined = False
        try:
            for path in doors:
                address = str(path.absolute())
                if path.is_dir() and Site(path).config.fleet:
                    raise DoorwardError(f"{path} is an office, not a door")
                with connect(*split_address(address)) as door:
                    name = members.join(office, door, address, own_people.value if own_people else None, again)
                joined = True
                print(f"{name} has joined the fleet.")
        finally:
            if joined:
                control.send(office)


@fleet.command()
def revoke(door: str, site: SiteOption = None) -> None:
    """Cut a stolen or retired door off from the fleet."""
    from doorward.daemon.fleet import doors

    with open_office(site) as office:
        doors.revoke(office, door)
    print(f"Revoked {door}. It gets nothing more from the fleet, but still holds the people that it had.")


@fleet.command()
def leave(site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """At a door: erase the fleet's people, and work alone again."""
    with connect(site, credentials) as door:
        erased = door.call(LeaveFleet())
    print(
        f"The door has left its fleet, and {erased} people were erased. Now run `doorward fleet revoke` at the office."
    )


@fleet.command()
def sync(site: SiteOption = None) -> None:
    """Gather the doors' events, erase expired visitors, and send whatever the doors lack."""
    from doorward.daemon.fleet import control

    with open_office(site) as office:
        print(f"Gathered {control.sync(office)} events. The broker has every door's newest records.")


@fleet.command()
def status(as_json: JsonOption = False, site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """At the office: each door's health and lag, and unconfirmed removals. At a door: how old its data is."""
    if credentials or not Site(site).config.fleet:
        with connect(site, credentials) as door:
            link = door.call(ShowLink())
        print(to_json(link).decode() if as_json else _describe_link(link))
        return

    from doorward.daemon.fleet import control
    from doorward.daemon.fleet.status import survey

    with open_office(site) as office:
        control.send(office)  # or a change that never reached the broker would not show as lag
        doors = control.visit(office, survey)
    print(to_json(doors).decode() if as_json else _describe_doors(doors))


@fleet.command()
def metrics(
    listen: Annotated[str, typer.Option(metavar="[HOST:]PORT")] = "127.0.0.1:9464", site: SiteOption = None
) -> None:
    """Serve every door's Prometheus metrics, until stopped."""
    from doorward.daemon.door import Door
    from doorward.daemon.fleet import control, status
    from doorward.daemon.fleet.office import Office
    from doorward.daemon.metrics import Samples, exported

    books = Door(Site(site))
    Office(books)  # a wrong site is refused now, and not at each scrape

    def read() -> dict[str, Samples]:
        return {door.door: status.samples(door) for door in control.visit(Office(books), status.survey)}

    with exported(listen, read):
        print(f"Serving metrics on {listen}.", flush=True)
        signal.pause()


def _ago(seconds: float | None) -> str:
    if seconds is None:
        return "never"
    unit, size = next(
        pair for pair in (("d", 86400), ("h", 3600), ("min", 60), ("s", 0)) if abs(seconds) >= 2 * pair[1]
    )
    return f"{seconds / (size or 1):.0f} {unit} ago"


def _describe_link(link: Link | None) -> str:
    if link is None:
        return "This door is in no fleet."
    lines = [f"{'Connected' if link.connected else 'Not connected'}. Last sure of its data: {_ago(link.age_s)}."]
    lines += ["It admits only the offline group."] if link.restricted else []
    return "\n".join(lines + ([f"Problem: {link.problem}"] if link.problem else []))


def _describe_doors(doors: list["DoorStatus"]) -> str:
    if not doors:
        return "The fleet has no doors yet. Add one with `doorward fleet join`."
    rows = [("DOOR", "LINK", "HEARD", "CAMERA", "POLICY", "PEOPLE", "BEHIND", "UNSENT")]
    notes = []
    for door in doors:
        readings = door.readings
        camera = readings.health.camera if readings and readings.health else "-"
        counts = (readings.people, door.changes_behind, readings.unsent_events) if readings else ("-", "-", "-")
        link, policy = "up" if door.online else "DOWN", str(door.policy.version) if door.policy else "none"
        rows.append(
            (door.door, link, _ago(door.silent_s), camera, policy, str(counts[0]), str(counts[1]), str(counts[2]))
        )
        notes += [f"{door.door}: {door.problem}"] if door.problem else []
        notes += [f"{door.door} has not confirmed the removal of {person}." for person in door.unconfirmed_removals]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    confirmed = [] if any(door.unconfirmed_removals for door in doors) else ["Every removal is confirmed."]
    return "\n".join([*table, *notes, *confirmed])
