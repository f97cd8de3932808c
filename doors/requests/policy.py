"""Requests that read and change the policy.

A change names the version that it was meant for, and is refused with the code `conflict` if that is no longer in force.
"""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, StrictFloat, model_validator

from doorward.doors.events import Decision
from doorward.doors.requests.base import Request
from doorward.policy.calibration import Calibration, CheckScores
from doorward.policy.decision import Thresholds
from doorward.policy.model import Model
from doorward.policy.thresholds import Policy

Check = Literal["relief", "spoof", "match", "shape"]
Version = Annotated[int, Field(ge=0, lt=1 << 62)]


class OperatingPoint(Model):
    """A threshold to be found on the development scores.

    `far` holds the share of all wrong trials that pass to `rate`; `attack` holds that of the worst kind of attack.
    """

    point: Literal["eer", "far", "attack"]
    rate: Annotated[float, Field(ge=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _rate_where_needed(self) -> Self:
        if (self.point == "eer") != (self.rate is None):
            raise ValueError("far and attack need a rate, and eer takes none")
        return self


Setting = StrictFloat | OperatingPoint


class PolicyState(Model):
    version: int
    match_threshold: float
    """As in force, like the other thresholds here."""
    spoof_threshold: float
    relief_threshold: float
    shape_threshold: float | None
    asked: Thresholds
    eer_thresholds: Thresholds
    floors: Thresholds
    people: int
    """How many enrolled looks a face is searched among, which sets the match floor."""
    sensor: str
    notes: tuple[str, ...]


class Rates(Model):
    """Expected from the development scores. `accepted` is by kind of attack; `derived` kinds measure nothing."""

    refused: float | None
    accepted: dict[str, float]
    derived: tuple[str, ...]


class Move(Model):
    """Of one threshold in force. Null is a check that is only logged."""

    check: Check
    before: float | None
    after: float | None
    direction: Literal["stricter", "looser", "unchanged"]
    rates_before: Rates | None
    rates_after: Rates | None


class LastWeek(Model):
    attempts: int
    now_denied: int
    now_granted: int
    undecided: int
    """Denials that would now pass the check that stopped them, but whose later checks were never run."""
    changed: tuple[Decision, ...]
    """The newest few of those that would have gone the other way, newest first."""


class PolicyChange(Model):
    policy: PolicyState
    """As it now is or, after a dry run, as it would be."""
    applied: bool
    moves: tuple[Move, ...]
    remarks: tuple[str, ...]
    last_week: LastWeek | None
    """Only in a dry run."""


class PolicyVersion(Model):
    version: int
    time: AwareDatetime
    by: str
    note: str
    thresholds: Thresholds
    """As asked, before the floors."""
    calibrated_in: int
    """The version that brought its calibration."""
    restores: int | None = None


class ShowPolicy(Request[PolicyState]):
    op = "policy.show"
    roles = ("observer", "admin")


class ShowScores(Request[dict[Check, CheckScores]]):
    """The anonymous development scores of the policy in force."""

    op = "policy.scores"
    roles = ("observer", "admin")


class PolicyHistory(Request[tuple[PolicyVersion, ...]]):
    """Newest first."""

    op = "policy.history"
    roles = ("observer", "admin")
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100


class ExportPolicy(Request[Policy]):
    op = "policy.export"


class ChangePolicy(Request[PolicyChange]):
    """`expected_version` is 0 at a door that has no policy yet."""

    expected_version: Version
    dry_run: bool = False


class SetThresholds(ChangePolicy):
    op = "policy.set"
    match_threshold: Setting | None = None
    spoof_threshold: Setting | None = None
    relief_threshold: Setting | None = None
    shape_threshold: Setting | Literal["off"] | None = None


class RollBack(ChangePolicy):
    """Puts an earlier version in force, as a new one. With no `to`, each rollback goes one step further back."""

    op = "policy.rollback"
    to: Version | None = None


class InstallPolicy(ChangePolicy):
    """One that was exported at another door."""

    op = "policy.install"
    policy: Policy


class InstallCalibration(Request[PolicyState]):
    """Puts a calibration in force, at its EER thresholds."""

    op = "policy.calibrate"
    calibration: Calibration
