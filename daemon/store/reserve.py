"""Disk space that is set aside, so that access can be taken away on a full disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from doorward.daemon.site import open_private

RESERVE_FILE = "reserve"
SIZE = 8 * 2**20
STEP = 2**18


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._file = folder / RESERVE_FILE

    def fill(self) -> None:
        """With as much as there is room for."""
        with suppress(OSError), open(self._file, "ab", opener=open_private) as file:
            for offset in range(file.tell(), SIZE, STEP):
                os.posix_fallocate(file.fileno(), offset, STEP)

    @contextmanager
    def lent(self) -> Iterator[None]:
        with suppress(OSError), open(self._file, "wb", opener=open_private):
            pass  # opening it empties it
        try:
            yield
        finally:
            self.fill()
