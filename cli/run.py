"""`doorward run`."""

import gc
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from doorward.cli.camera import SourceOption
from doorward.cli.options import ModelsOption, SiteOption
from doorward.daemon.site import Site

app = typer.Typer()


@app.command()
def run(
    source: SourceOption = None,
    loop: Annotated[bool, typer.Option("--loop", help="Play a recording again and again.")] = False,
    site: SiteOption = None,
    models: ModelsOption = None,
) -> None:
    """Run the door."""
    from doorward.daemon.service import systemd
    from doorward.daemon.service.launch import make_service

    systemd.start_logging()
    service = make_service(Site(site), models, source, loop=loop)
    sys.setswitchinterval(0.001)  # or each of the engine's numpy calls waits 5 ms behind a busy handler
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), service:
        gc.freeze()  # with many people, a full collection would take several frames' time
        service.stopping.wait()
