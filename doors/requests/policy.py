"""Requests that read and change the policy."""

from doorward.doors.requests.base import Request
from doorward.policy.calibration import Calibration
from doorward.policy.decision import Thresholds
from doorward.policy.model import Model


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
    sensor: str
    notes: tuple[str, ...]


class ShowPolicy(Request[PolicyState]):
    op = "policy.show"
    roles = ("observer", "admin")


class InstallCalibration(Request[PolicyState]):
    """Puts a calibration in force, at its EER thresholds."""

    op = "policy.calibrate"
    calibration: Calibration
