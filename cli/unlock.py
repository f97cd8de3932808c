"""`doorward unlock`."""

import typer

from doorward.cli.connect import connect
from doorward.cli.options import CredentialsOption, SiteOption
from doorward.doors.requests import door as requests
from doorward.errors import DoorwardError

app = typer.Typer()


@app.command()
def unlock(site: SiteOption = None, credentials: CredentialsOption = None) -> None:
    """Unlock the door once. The log records who did."""
    with connect(site, credentials) as door:
        unlocked = requests.unlock(door)
    if not unlocked.controllers:
        raise DoorwardError("the unlock was logged and sent, but no controller is listening. Start `doorward door`.")
    print(f"Sent an unlock for {unlocked.hold_s:g} s.")
