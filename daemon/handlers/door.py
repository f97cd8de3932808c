"""The door itself."""

from doorward.daemon.handlers.registry import Context, handles
from doorward.doors.requests.door import ShowStatus, Status


@handles(ShowStatus)
def show_status(context: Context, request: ShowStatus) -> Status:
    door = context.door
    return Status(
        door=door.name,
        people=len(door.people),
        policy_version=door.policy_version,
        log_only=door.site.config.log_only,
        health=context.service.capture.health() if context.service else None,
    )
