"""One site's store."""

import os
from pathlib import Path

from doorward.daemon.site import write_durably
from doorward.daemon.store.database import Database
from doorward.daemon.store.documents import Documents
from doorward.daemon.store.log import Log
from doorward.daemon.store.people import People
from doorward.daemon.store.policies import Policies


class Store:
    def __init__(self, folder: Path) -> None:
        key_file, database_file = folder / "site.key", folder / "door.db"
        if not database_file.exists() and not key_file.exists():
            write_durably(key_file, os.urandom(32))
        self.database = Database(database_file)
        self.people = People(self.database, key_file.read_bytes())
        self.policies = Policies(self.database)
        self.documents = Documents(self.database)
        self.log = Log(self.database)
