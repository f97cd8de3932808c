"""`doorward rules`."""

import tomllib
from pathlib import Path
from typing import Annotated

import tomlkit
import typer
from pydantic import ValidationError

from doorward.cli.connect import connect
from doorward.cli.details import shown
from doorward.cli.options import CredentialsOption, JsonOption, SiteOption
from doorward.doors.requests.rules import AcceptClock, RulesState, SetLockdown, SetRules, ShowRules
from doorward.errors import DoorwardError, describe
from doorward.policy.rules import Lockdown, Rules

app = typer.Typer()
rules = typer.Typer(no_args_is_help=True, help="Who may use which door, and when; lockdown.")
app.add_typer(rules, name="rules")

MAX_FILE_BYTES = 2_000_000


@rules.command()
def show(as_json: JsonOption = False, site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """Print the rules, as a file that can be edited and given to `rules set`."""
    with connect(site, credentials) as door:
        state = door.call(ShowRules())
    if as_json:
        print(state.model_dump_json())
        return
    print(*(f"# {note}" for note in _notes(state)), sep="\n")
    print(tomlkit.dumps(state.rules.model_dump(exclude_none=True, exclude={"lockdown"})), end="")


@rules.command("set")
def set_rules(file: Path, site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """Replace the rules with those of a TOML file."""
    request = SetRules(rules=_read(file))
    with connect(site, credentials) as door:
        print("The rules are in force.", *_notes(door.call(request)), sep="\n")


@rules.command()
def lockdown(
    except_groups: Annotated[
        list[str] | None, typer.Option("--except", metavar="GROUP", help="Its members keep their access.")
    ] = None,
    doors: Annotated[
        list[str] | None, typer.Option("--door", metavar="NAME", help="In a fleet: only this one.")
    ] = None,
    site: SiteOption = None,
    credentials: CredentialsOption = None,
) -> None:
    """Refuse everyone until `rules lift`. Leaving is not affected."""
    groups = tuple(group for listed in except_groups or () for group in listed.split(","))
    request = SetLockdown(lockdown=Lockdown(doors=tuple(doors) if doors else None, except_groups=groups))
    with connect(site, credentials) as door:
        print(*_notes(door.call(request)), sep="\n")


@rules.command()
def lift(site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """End a lockdown."""
    with connect(site, credentials) as door:
        door.call(SetLockdown(lockdown=None))
    print("There is no lockdown now.")


@rules.command()
def accept_clock(site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """Tell the door that its clock is right, though it has jumped. Erasing and pruning then go by it."""
    with connect(site, credentials) as door:
        print(*_notes(door.call(AcceptClock())), sep="\n")


def _read(file: Path) -> Rules:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise DoorwardError(f"{file} is over the limit of {MAX_FILE_BYTES // 10**6} MB")
    try:
        read = Rules.model_validate(tomllib.loads(file.read_text("utf-8-sig")))
    except UnicodeDecodeError:
        raise DoorwardError(f"{file} is not UTF-8; save it so") from None
    except tomllib.TOMLDecodeError as error:
        raise DoorwardError(f"{file} is not TOML: {error}") from None
    except ValidationError as error:
        raise DoorwardError(f"{file}: {describe(error)}") from None
    if read.lockdown:
        raise DoorwardError(f"{file}: a lockdown is started with `doorward rules lockdown`, not in the file")
    return read


def _notes(state: RulesState) -> list[str]:
    rules = state.rules
    notes = [f"The door's clock says {shown(state.time, rules.zone)}{', which is plainly wrong' * state.clock_wrong}."]
    if locked := rules.lockdown:
        exempt = f", except for {', '.join(locked.except_groups)}" if locked.except_groups else ""
        notes.append(f"LOCKDOWN at {', '.join(locked.doors or ['every door'])}{exempt}. `doorward rules lift` ends it.")
    named = {group for rule in rules.allow for group in rule.groups or ()} | set(locked.except_groups if locked else ())
    if empty := sorted(named - state.groups.keys()):
        notes.append(f"Nobody is in these groups: {', '.join(empty)}.")
    if state.uncovered:
        notes.append(f"People whom no rule lets through this door: {state.uncovered}.")
    return notes
