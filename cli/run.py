"""`doorward run`."""

import logging
import signal
from functools import partial
from typing import Annotated

import typer

from doorward.cli.options import ModelsOption, SiteOption
from doorward.daemon.site import Site

app = typer.Typer()


@app.command()
def run(
    source: Annotated[
        str | None, typer.Option(metavar="kinect|openni|RECORDING", help="Instead of the site's camera.")
    ] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Play a recording again and again.")] = False,
    site: SiteOption = None,
    models: ModelsOption = None,
) -> None:
    """Run the door."""
    from doorward.daemon.service.service import Service
    from doorward.sensor.sources import open_source
    from doorward.vision.models import load

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    opened = Site(site)
    camera = opened.config.camera
    spec = source or camera.source
    opener = partial(open_source, spec, loop=loop, serial=camera.serial, tilt_deg=camera.tilt_deg)
    service = Service(opened, load(models), opener, spec if spec in ("kinect", "openni") else "recording")
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: service.stopping.set())
    with service:
        service.stopping.wait()
