"""Reading and changing the policy."""

from doorward.daemon.door import Door
from doorward.daemon.handlers.registry import Context, handles
from doorward.daemon.policy_changes import (
    CHECKS,
    Proposal,
    apply,
    check_calibration,
    check_value,
    check_version,
    state,
)
from doorward.doors.requests.base import Refused
from doorward.doors.requests.policy import (
    Check,
    ExportPolicy,
    InstallCalibration,
    InstallPolicy,
    OperatingPoint,
    PolicyChange,
    PolicyHistory,
    PolicyState,
    PolicyVersion,
    RollBack,
    SetThresholds,
    ShowPolicy,
    ShowScores,
)
from doorward.errors import DoorwardError
from doorward.policy import tuning
from doorward.policy.calibration import Calibration, CheckScores
from doorward.policy.reasons import Reason
from doorward.policy.thresholds import Policy


@handles(ShowPolicy)
def show_policy(context: Context, request: ShowPolicy) -> PolicyState:
    return state(context.door, _policy(context.door))


@handles(ShowScores)
def show_scores(context: Context, request: ShowScores) -> dict[Check, CheckScores]:
    return _policy(context.door).calibration.scores


@handles(PolicyHistory)
def policy_history(context: Context, request: PolicyHistory) -> tuple[PolicyVersion, ...]:
    return context.door.store.policies.history(request.limit)


@handles(ExportPolicy)
def export_policy(context: Context, request: ExportPolicy) -> Policy:
    """What a floor has raised is exported as raised, since `install_policy` would refuse it otherwise."""
    policy = _policy(context.door)
    in_force = policy.in_force(context.door.searched)
    raised: dict[str, float] = {check: getattr(in_force, check) for check in CHECKS if _was_chosen(policy, check)}
    return policy.model_copy(update={"thresholds": policy.thresholds.model_copy(update=raised)})


@handles(SetThresholds)
def set_thresholds(context: Context, request: SetThresholds) -> PolicyChange:
    door = context.door
    entry, policy = _expected(door, request.expected_version), _policy(door)
    values: dict[str, float | None] = {}
    for check in CHECKS:
        match getattr(request, f"{check}_threshold"):
            case OperatingPoint() as point:
                values[check] = _find(policy.calibration, check, point)
            case float() | int() as value:
                check_value(door.searched, check, value)
                values[check] = value
            case "off":
                values[check] = None
    if not values:
        raise Refused("name at least one threshold to set", "invalid")
    proposal = Proposal(policy.calibration, policy.thresholds.model_copy(update=values), "set", entry.calibrated_in)
    return apply(door, context.by, proposal, request.expected_version, request.dry_run)


@handles(RollBack)
def roll_back(context: Context, request: RollBack) -> PolicyChange:
    door = context.door
    current = _expected(door, request.expected_version)
    wanted = (current.restores or current.version) - 1 if request.to is None else request.to
    if not (entry := door.store.policies.find(wanted)):
        missing = "earlier policy" if request.to is None else f"policy {wanted}"
        raise Refused(f"there is no {missing}. See `doorward policy history`.")
    policy = door.store.policies.load(entry)
    check_calibration(policy.calibration)
    note = f"rolled back to {wanted}"
    proposal = Proposal(policy.calibration, policy.thresholds, note, entry.calibrated_in, entry.restores or wanted)
    return apply(door, context.by, proposal, request.expected_version, request.dry_run)


@handles(InstallPolicy)
def install_policy(context: Context, request: InstallPolicy) -> PolicyChange:
    calibration, thresholds = request.policy.calibration, request.policy.thresholds
    check_calibration(calibration)
    for check in CHECKS:
        if _was_chosen(request.policy, check):
            check_value(context.door.searched, check, getattr(thresholds, check))
    proposal = Proposal(calibration, thresholds, "installed")
    return apply(context.door, context.by, proposal, request.expected_version, request.dry_run)


@handles(InstallCalibration)
def install_calibration(context: Context, request: InstallCalibration) -> PolicyState:
    check_calibration(request.calibration)
    proposal = Proposal(request.calibration, request.calibration.eer_thresholds, "calibrated")
    return apply(context.door, context.by, proposal, expected=None).policy


def _policy(door: Door) -> Policy:
    if door.policy is None:
        raise Refused(Reason.NOT_CALIBRATED.explanation, "not_calibrated")
    return door.policy


def _was_chosen(policy: Policy, check: Check) -> bool:
    """Whether somebody set this threshold after calibration."""
    return getattr(policy.thresholds, check) not in (None, getattr(policy.calibration.eer_thresholds, check))


def _expected(door: Door, version: int) -> PolicyVersion:
    _policy(door)
    check_version(door, version)
    entry = door.store.policies.find(version)
    assert entry
    return entry


def _find(calibration: Calibration, check: Check, point: OperatingPoint) -> float:
    scores = calibration.scores.get(check, CheckScores())
    try:
        if point.rate is None:
            return tuning.at_eer(scores, getattr(calibration.eer_thresholds, check))
        return (tuning.for_far if point.point == "far" else tuning.for_attack_rate)(scores, point.rate)
    except DoorwardError as error:
        raise Refused(f"{check}_threshold cannot be found on the development scores: {error}", "invalid") from None
