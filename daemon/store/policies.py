"""Every version of the policy. The newest is in force."""

from doorward.daemon.store.database import Database
from doorward.policy.thresholds import Policy


class Policies:
    def __init__(self, database: Database) -> None:
        self._db = database

    def newest(self) -> Policy | None:
        row = self._db.execute("SELECT body FROM policies ORDER BY version DESC LIMIT 1").fetchone()
        return Policy.model_validate_json(row[0]) if row else None

    def add(self, policy: Policy) -> None:
        self._db.execute("INSERT INTO policies VALUES (?, ?)", [policy.version, policy.model_dump_json()])
