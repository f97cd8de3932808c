"""One door's process: starts its threads, watches them, and stops them in order."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Self

import zmq

from doorward.daemon.door import Door
from doorward.daemon.handlers.registry import Context
from doorward.daemon.service.capture import Capture
from doorward.daemon.service.control import ControlServer
from doorward.daemon.service.loop import Loop
from doorward.daemon.service.publisher import Publisher
from doorward.daemon.service.writer import Writer
from doorward.daemon.site import Site
from doorward.doors.events import Fault, Heartbeat
from doorward.errors import DoorwardError
from doorward.policy.reasons import Reason
from doorward.sensor.frame import Source
from doorward.vision.models import Models

logger = logging.getLogger(__name__)

TICK_S = 0.25
HEARTBEAT_S = 1.0
RECONNECT_S = 0.3  # ZeroMQ's clients retry within 0.2 s, so those already waiting hear the first decision
JOIN_S = 3.0


class Service:
    """Runs from `with` to the end of the block. `source` names the frames' origin in each decision."""

    def __init__(self, site: Site, models: Models, open_source: Callable[[], Source], source: str) -> None:
        self.site, self.models, self.source = site, models, source
        self.capture = Capture(open_source, self._camera_changed)
        self.stopping = threading.Event()
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._lock("service", wait_s=0.5, busy="another doorward is already running"))
            stack.enter_context(self._lock("store", wait_s=60, busy="a doorward command is still writing"))
            self.door = Door(self.site)
            self.writer = Writer(self.door, self.source)
            self.loop = Loop(self.door, self.models, self.capture, self.writer)

            sockets: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
            stack.callback(sockets.destroy)
            self.publisher = Publisher(sockets, self.site)
            stack.callback(self.publisher.close)
            self.door.listeners.append(self.publisher.send)
            control = ControlServer(sockets, Context(self.door, service=self))

            # The stack unwinds in reverse: the writer stops after everything that gives it work.
            self._start(stack, "writer", self.writer.run, self.writer.finish)
            self._start(stack, "control", lambda: control.run(self.stopping))
            self._start(stack, "engine", self._run_engine)
            self._start(stack, "capture", self._run_capture)
            self._start(stack, "heartbeat", self._run_heartbeat)
            self._stack = stack.pop_all()
        if self.door.policy is None:
            logger.warning(Reason.NOT_CALIBRATED.explanation)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        if self._failure:
            raise self._failure

    def _lock(self, name: str, wait_s: float, busy: str) -> IO[bytes]:
        deadline_s = time.monotonic() + wait_s
        while not (lock := self.site.try_lock(name)):
            if time.monotonic() > deadline_s:
                raise DoorwardError(f"{busy} in {self.site.path}")
            time.sleep(0.02)
        return lock

    def _start(
        self, stack: ExitStack, name: str, work: Callable[[], None], stop: Callable[[], None] | None = None
    ) -> None:
        """A thread that fails stops the whole service: half a door is worse than a restart."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self._failure = self._failure or error
                self.stopping.set()

        thread = threading.Thread(target=run, name=name, daemon=True)  # a hung camera must not block the exit
        thread.start()
        stack.callback(thread.join, JOIN_S)
        stack.callback(stop or self.stopping.set)

    def _run_engine(self) -> None:
        self.loop.run(self.stopping)
        self.stopping.set()

    def _run_capture(self) -> None:
        self.stopping.wait(RECONNECT_S)
        self.capture.run(self.stopping)

    def _run_heartbeat(self) -> None:
        door, sent_s = self.door, 0.0
        while not self.stopping.wait(TICK_S):
            self.capture.check()
            if time.monotonic() - sent_s > HEARTBEAT_S - TICK_S / 2:
                sent_s = time.monotonic()
                door.announce(
                    Heartbeat(door=door.name, health=self.capture.health(), policy_version=door.policy_version)
                )

    def _camera_changed(self, fault: str | None) -> None:
        message = fault or "The camera works again."
        self.writer.put(Fault(door=self.door.name, part="camera", message=message, cleared=fault is None))
