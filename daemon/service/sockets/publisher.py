"""The events sockets: everything on the local one, and each role's share on the keyed one."""

import logging
import os
import socket
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

import zmq

from doorward.daemon.keyring import HEARS
from doorward.daemon.service.sockets.guard import Guard
from doorward.doors.clock import DoorClock
from doorward.doors.events import Decision, Event, Outcome, Unlock
from doorward.doors.requests.keys import ClientKey

logger = logging.getLogger(__name__)

UNLOCK_LASTS_S = 1.0
LINGER_MS = 300
SUBSCRIBE, UNSUBSCRIBE = b"\x01", b"\x00"
MOST_PREFIXES = 1000  # ZeroMQ remembers each one, so a key may not subscribe to new ones without end


class Publisher:
    """Any thread may call its methods, and none waits: the sockets belong to the thread that calls `run`."""

    def __init__(
        self,
        sockets: zmq.Context[zmq.Socket[bytes]],
        guard: Guard,
        clock: DoorClock,
        door: str,
        listeners: tuple[socket.socket, socket.socket],
    ) -> None:
        self._sockets, self._guard, self._clock, self._door = sockets, guard, clock, door
        local, self._keyed_listener = listeners
        self._local = self._open(zmq.PUB, local)
        self._keyed = self._open(zmq.XPUB, self._keyed_listener)
        self._prefixes: defaultdict[str, set[int]] = defaultdict(set)
        self._work: deque[Callable[[], None]] = deque()
        self._bell = os.fdopen(os.eventfd(0), "r+b", buffering=0)
        self._running = True

    def send(self, event: Event) -> None:
        if isinstance(event, Unlock):
            event = event.model_copy(update={"expires": self._clock.read(ahead_s=UNLOCK_LASTS_S)})
        self._ask(partial(self._publish, event))

    def reconnect_all(self) -> None:
        """Before any later event is sent. ZeroMQ cannot cut one subscriber; those whose keys are good come back."""
        self._ask(self._reopen)

    def stop(self) -> None:
        self._ask(partial(setattr, self, "_running", False))

    def run(self) -> None:
        try:
            while self._running:
                ready = dict(zmq.zmq_poll([(self._keyed, zmq.POLLIN), (self._bell.fileno(), zmq.POLLIN)], -1))
                if self._bell.fileno() in ready:
                    self._bell.read(8)
                self._take_subscriptions()
                while self._work:
                    self._work.popleft()()
        finally:
            self._running = False
            self._local.close()
            self._keyed.close()

    def __del__(self) -> None:
        self._bell.close()  # not sooner: another thread may still ring it

    def _ask(self, work: Callable[[], None]) -> None:
        if self._running:
            self._work.append(work)
            os.eventfd_write(self._bell.fileno(), 1)

    def _open(self, kind: int, listener: socket.socket) -> zmq.Socket[bytes]:
        opened = self._sockets.socket(kind)
        opened.linger = LINGER_MS
        opened.maxmsgsize = 4096
        opened.handshake_ivl = 5000
        if kind == zmq.XPUB:
            opened.xpub_manual = True
            self._guard.protect(opened)
        opened.use_fd = os.dup(listener.fileno())
        opened.bind("ipc://listening" if listener.family == socket.AF_UNIX else "tcp://127.0.0.1:1")  # only the scheme
        return opened

    def _reopen(self) -> None:
        self._keyed.close(linger=0)
        self._keyed = self._open(zmq.XPUB, self._keyed_listener)

    def _publish(self, event: Event) -> None:
        frames = _frames(event)
        self._keyed.send_multipart(frames)
        self._local.send_multipart(frames)
        if isinstance(event, Decision):
            outcome = Outcome(door=event.door, seq=event.seq, logged=False, time=event.time, outcome=event.outcome)
            self._keyed.send_multipart(_frames(outcome))

    def _take_subscriptions(self) -> None:
        for _ in range(64):  # then events have their turn
            try:
                self._subscribe(self._keyed.recv(zmq.NOBLOCK, copy=False))
            except zmq.Again:
                return

    def _subscribe(self, frame: zmq.Frame) -> None:
        """Subscribes the sender to what it asked for and may hear. A SUB socket drops what it no longer wants."""
        action, prefix = frame.bytes[:1], frame.bytes[1:]
        key = self._guard.sender(frame)
        if action not in (SUBSCRIBE, UNSUBSCRIBE):
            # After such a message ZeroMQ pairs subscriptions with the wrong connections, which would mix up roles.
            self._shut_out(key)
        elif action == SUBSCRIBE and key:
            for topic in (f"{kind}/{self._door}/".encode() for kind in HEARS[key.role]):
                if topic.startswith(prefix):
                    self._keyed.subscribe(topic)
            self._prefixes[key.public_key].add(hash(prefix))
            if len(self._prefixes[key.public_key]) > MOST_PREFIXES:
                self._shut_out(key)

    def _shut_out(self, key: ClientKey | None) -> None:
        if key:
            logger.error("the key %r misused the events socket, and is shut out until a restart. Revoke it.", key.name)
            self._guard.distrust(key.public_key)
        self._reopen()


def _frames(event: Event) -> list[bytes]:
    return [event.topic.encode(), event.model_dump_json().encode()]
