"""Reaching a door's handlers from a command."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from doorward.daemon.site import Site
from doorward.doors.client import Client
from doorward.doors.requests.base import Control


@contextmanager
def connect(site_path: Path | None, credentials: Path | None = None) -> Iterator[Control]:
    """Through the control socket if the service runs, and otherwise directly, under the site's lock."""
    site = Site(site_path)
    while not site.is_running():
        if lock := site.try_lock("store"):
            from doorward.daemon.door import Door
            from doorward.daemon.handlers.registry import Context

            with lock:
                yield Context(Door(site))
            return
        time.sleep(0.05)  # another command has it
    with closing(Client(site.local_control)) as client:
        yield client
