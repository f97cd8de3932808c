"""Reading and changing the policy."""

from doorward.daemon.door import Door
from doorward.daemon.handlers.registry import Context, handles
from doorward.doors.events import PolicyChanged
from doorward.doors.requests.base import Refused
from doorward.doors.requests.policy import InstallCalibration, PolicyState, ShowPolicy
from doorward.policy.reasons import Reason
from doorward.policy.thresholds import Policy, floors


@handles(ShowPolicy)
def show_policy(context: Context, request: ShowPolicy) -> PolicyState:
    return _state(context.door)


@handles(InstallCalibration)
def install_calibration(context: Context, request: InstallCalibration) -> PolicyState:
    door, calibration = context.door, request.calibration
    with door.change() as change:
        version = (door.policy_version or 0) + 1
        policy = Policy(version=version, calibration=calibration, thresholds=calibration.eer_thresholds)
        change.put_policy(policy)
        in_force = policy.in_force(door.searched)
        change.log(
            PolicyChanged(door=door.name, by=context.by, version=version, thresholds=in_force, note="calibrated")
        )
    return _state(door)


def _state(door: Door) -> PolicyState:
    if door.policy is None:
        raise Refused(Reason.NOT_CALIBRATED.explanation, "not_calibrated")
    in_force = door.policy.in_force(door.searched)
    return PolicyState(
        version=door.policy.version,
        match_threshold=in_force.match,
        spoof_threshold=in_force.spoof,
        relief_threshold=in_force.relief,
        shape_threshold=in_force.shape,
        asked=door.policy.thresholds,
        eer_thresholds=door.policy.calibration.eer_thresholds,
        floors=floors(door.searched),
        people=door.searched,
        sensor=door.policy.calibration.sensor,
        notes=door.policy.calibration.notes,
    )
