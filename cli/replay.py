"""`doorward replay`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from doorward.cli.options import JsonOption, ModelsOption, SiteOption
from doorward.daemon.site import Site
from doorward.errors import DoorwardError

app = typer.Typer()


@app.command()
def replay(
    recordings: Annotated[list[str], typer.Argument(metavar="RECORDING...")],
    as_json: JsonOption = False,
    site: SiteOption = None,
    models: ModelsOption = None,
) -> None:
    """Show what the door would decide on recordings. Nothing is published or stored."""
    from doorward.daemon import replay
    from doorward.daemon.door import Door
    from doorward.sensor.sources import open_recording
    from doorward.vision.models import load

    door, loaded = Door(Site(site)), load(models)
    failed = False
    for path in recordings:
        try:
            decisions = replay.replay(door, loaded, open_recording(Path(path)))
        except DoorwardError as error:
            print(f"doorward: {error}", file=sys.stderr)
            failed = True
            continue
        for frame, decision in decisions:
            if as_json:
                print(json.dumps(decision.model_dump(mode="json") | {"recording": path, "frame": frame}))
            else:
                print(f"{path}: frame {frame}: {decision.outcome} {decision.name or '-'} ({decision.reason})")
    raise typer.Exit(failed)
