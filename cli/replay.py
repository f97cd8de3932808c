"""`doorward replay`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from doorward.cli.options import JsonOption, ModelsOption, SiteOption
from doorward.daemon.site import Site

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
    from doorward.vision.models import load

    failed = False
    outcomes = replay.replay(Door(Site(site)), load(models), map(Path, recordings))
    for path, outcome in zip(recordings, outcomes, strict=True):
        if isinstance(outcome, Exception):
            print(f"doorward: {outcome}", file=sys.stderr)
            failed = True
            continue
        if not outcome:
            print(f"{path}: no decision", file=sys.stderr)
        for frame, decision in outcome:
            if as_json:
                print(json.dumps(decision.model_dump(mode="json") | {"recording": path, "frame": frame}))
            else:
                print(f"{path}: frame {frame}: {decision.outcome} {decision.name or '-'} ({decision.reason})")
    raise typer.Exit(failed)
