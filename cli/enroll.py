"""`doorward enroll`."""

from pathlib import Path
from typing import Annotated

import typer

from doorward.cli.connect import connect
from doorward.cli.options import CredentialsOption, ModelsOption, SiteOption
from doorward.doors.requests.people import Enrol

app = typer.Typer()


@app.command()
def enroll(
    name: str,
    paths: Annotated[list[Path], typer.Argument(help="Recordings.")],
    site: SiteOption = None,
    credentials: CredentialsOption = None,
    models: ModelsOption = None,
) -> None:
    """Enrol a person, or add a look to one who is enrolled."""
    from doorward.daemon.engine.enrolment import template_from_frames
    from doorward.sensor.sources import open_recording
    from doorward.vision.models import load

    loaded = load(models)
    templates = tuple(template_from_frames(loaded, open_recording(path)) for path in paths)
    with connect(site, credentials) as door:
        enrolled = door.call(Enrol(name=name, templates=templates))
    print(f"Enrolled {enrolled.name}.")
