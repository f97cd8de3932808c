"""Aiming and recording the camera of a running door."""

from dataclasses import asdict

from doorward.daemon.doctor.aim import view_of
from doorward.daemon.handlers.registry import Context, handles
from doorward.daemon.tape import Tape
from doorward.doors.events import Changed
from doorward.doors.requests.base import Refused
from doorward.doors.requests.camera import Fetched, FetchFrame, Optics, RecordedFrame, ShowView, StartRecording, View
from doorward.sensor.frame import Frame

LEASE_S = 5.0


@handles(ShowView)
def show_view(context: Context, request: ShowView) -> View:
    _require_camera(context)
    if (latest := context.running.loop.latest) is None:
        raise Refused("waiting for the camera", "no_camera")
    return view_of(*latest)


@handles(StartRecording)
def start_recording(context: Context, request: StartRecording) -> str:
    _require_camera(context)
    door, tape = context.door, Tape(request.seconds)
    context.running.loop.lend(tape, LEASE_S)
    # If this cannot be logged, the tape's id is never given out.
    door.log(Changed(door=door.name, by=context.by, action="record", details={"seconds": request.seconds}))
    return tape.id


@handles(FetchFrame)
def fetch_frame(context: Context, request: FetchFrame) -> Fetched:
    loop = context.running.loop
    tape = loop.guide
    if not (isinstance(tape, Tape) and tape.id == request.id):
        raise Refused("that recording has ended, or its frames were not fetched in time")
    if tape.ended:
        loop.reclaim(tape)
        return Fetched(frame=None, ended=True)
    if (frame := tape.take()) is None:
        _require_camera(context)
    loop.lend(tape, LEASE_S)
    return Fetched(frame=_recorded(frame) if frame else None, ended=False)


def _require_camera(context: Context) -> None:
    if fault := context.running.capture.health().fault:
        raise Refused(fault, "no_camera")


def _recorded(frame: Frame) -> RecordedFrame:
    return RecordedFrame(
        camera=Optics(**asdict(frame.camera)),
        index=frame.index,
        time_s=frame.time_s,
        bgr=frame.color().tobytes(),
        depth_mm=frame.depth().astype("<u2").tobytes(),
    )
