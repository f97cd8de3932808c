"""The SQLite file: connections, transactions and migrations."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from doorward.errors import DoorwardError

VERSION = 1


class StoreError(DoorwardError):
    """The store could not be read or written. Nothing was changed."""


class Database:
    """Each thread has its own connection, so that reading never waits for the writer."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        self._migrate()

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(self.path, isolation_level=None)
            for pragma in "journal_mode=WAL", "synchronous=FULL", "secure_delete=ON":
                self._local.connection.execute(f"PRAGMA {pragma}")
        connection: sqlite3.Connection = self._local.connection
        return connection

    def execute(self, statement: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        try:
            return self._connection.execute(statement, values)
        except sqlite3.Error as error:
            raise StoreError(f"{self.path}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            self._connection.rollback()

    def _migrate(self) -> None:
        (found,) = self.execute("PRAGMA user_version").fetchone()
        if found > VERSION:
            raise StoreError(f"{self.path} has format {found}, from a newer doorward; this one reads up to {VERSION}")
        if found < VERSION:
            folder = files(__package__) / "schemas"
            steps = "".join((folder / f"{version + 1}.sql").read_text() for version in range(found, VERSION))
            self._connection.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version={VERSION}; COMMIT")
