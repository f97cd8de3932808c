"""Every version of the policy. The newest is in force."""

from datetime import UTC, datetime

from doorward.daemon.store.database import Database
from doorward.daemon.store.documents import Documents
from doorward.doors.requests.policy import PolicyVersion
from doorward.errors import DoorwardError
from doorward.policy.calibration import Calibration
from doorward.policy.thresholds import Policy


class Policies:
    """A calibration is large, so it is stored once, with the version that brought it."""

    def __init__(self, database: Database) -> None:
        self._db, self._documents = database, Documents(database)

    def newest(self) -> Policy | None:
        return next(map(self.load, self.history(1)), None)

    def history(self, limit: int) -> tuple[PolicyVersion, ...]:
        rows = self._db.rows("SELECT body FROM policies ORDER BY version DESC LIMIT ?", [limit])
        return tuple(PolicyVersion.model_validate_json(body) for (body,) in rows)

    def find(self, version: int) -> PolicyVersion | None:
        body = self._db.value("SELECT body FROM policies WHERE version = ?", [version])
        return PolicyVersion.model_validate_json(body) if body else None

    def load(self, entry: PolicyVersion) -> Policy:
        calibration = self._documents.get(f"calibration/{entry.calibrated_in}", Calibration)
        if calibration is None:
            raise DoorwardError(f"{self._db.path} has lost the calibration of policy {entry.version}")
        return Policy(version=entry.version, calibration=calibration, thresholds=entry.thresholds)

    def add(
        self, policy: Policy, by: str = "local", note: str = "", calibrated_in: int = 0, restores: int | None = None
    ) -> None:
        """`calibrated_in` is the earlier version whose calibration it shares, if there is one."""
        if not calibrated_in:
            self._documents.put(f"calibration/{policy.version}", policy.calibration)
        entry = PolicyVersion(
            version=policy.version,
            time=datetime.now(UTC),
            by=by,
            note=note,
            thresholds=policy.thresholds,
            calibrated_in=calibrated_in or policy.version,
            restores=restores,
        )
        self._db.execute("INSERT INTO policies VALUES (?, ?)", [policy.version, entry.model_dump_json()])
