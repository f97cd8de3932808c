"""A running door's sockets: one thread publishes, one serves the control sockets, and a few run handlers."""

import asyncio
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import zmq
import zmq.asyncio

from doorward.daemon.addresses import Addresses
from doorward.daemon.handlers.registry import Context, request_kinds
from doorward.daemon.keyring import DOCUMENT, Keyring
from doorward.daemon.service.sockets.control import ControlServer
from doorward.daemon.service.sockets.controllers import Controllers
from doorward.daemon.service.sockets.guard import ZAP_ADDRESS, Guard
from doorward.daemon.service.sockets.listening import listen
from doorward.daemon.service.sockets.publisher import Publisher
from doorward.doors.clock import DoorClock
from doorward.doors.events import Event, Fault

OPEN_FILES = 4096
QUIET_S = 0.25
LAST_ORDERS_S = 1.0


class Sockets:
    """Listens as soon as it is made. `run` serves until `stop`, and then closes everything."""

    def __init__(self, context: Context) -> None:
        door, self._context = context.door, context
        addresses = Addresses(door.site.path, door.site.config)
        self.clock, self.seq_at_start = DoorClock(), door.seq
        self.keyring_at_start = door.store.documents.get(DOCUMENT, Keyring) or Keyring.new()
        self.controllers = Controllers(self._controller_fault)
        self.guard = Guard(self.keyring_at_start)
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        request_kinds()  # imports the handlers now, and not during the first request
        _allow_open_files()
        with ExitStack() as stack:
            stack.callback(self._loop.close)
            events = [stack.enter_context(listen(url)) for url in (addresses.local_events, addresses.keyed_events)]
            self._local = stack.enter_context(listen(addresses.local_control))
            self._keyed = stack.enter_context(listen(addresses.keyed_control))
            sockets: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
            stack.callback(sockets.destroy)
            awaitable = zmq.asyncio.Context.shadow(sockets)
            self._handshakes = stack.enter_context(awaitable.socket(zmq.REP))
            self._handshakes.bind(ZAP_ADDRESS)
            self._publisher = Publisher(sockets, self.guard, self.clock, door.name, (events[0], events[1]))
            self._control = ControlServer(awaitable, self.guard, context, addresses.folder)
            stack.callback(self._control.close)
            self._opened = stack.pop_all()

    def publish(self, event: Event) -> None:
        self._publisher.send(event)

    def distrust(self, public_key: str) -> None:
        """The key hears no event that is published after this, and its connections are cut."""
        self.guard.distrust(public_key)
        self._publisher.cut(public_key)
        self._loop.call_soon_threadsafe(self._control.cut, public_key)

    def run(self) -> None:
        with self._opened, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    def stop(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._stopping.set)

    async def _serve(self) -> None:
        with ThreadPoolExecutor(2, "publisher") as threads:
            tasks = [
                asyncio.wrap_future(threads.submit(self._publisher.run)),
                asyncio.wrap_future(threads.submit(self._publisher.meter)),
                asyncio.create_task(self.guard.answer(self._handshakes), name="guard"),
                asyncio.create_task(self._control.serve(self._local, keyed=False)),
                asyncio.create_task(self._control.serve(self._keyed, keyed=True)),
                asyncio.create_task(self._watch_controllers()),
                asyncio.create_task(self._take_last_orders()),
            ]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                done.pop().result()  # a part that has failed stops the whole
            finally:
                self._publisher.stop()

    async def _watch_controllers(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.controllers.drop_silent()

    async def _take_last_orders(self) -> None:
        """Once told to stop, gives clients a moment to catch up on the last events."""
        await self._stopping.wait()
        for _ in range(round(LAST_ORDERS_S / QUIET_S)):
            await asyncio.sleep(QUIET_S)
            if time.monotonic() - self._control.asked_s > QUIET_S:
                return

    def _controller_fault(self, message: str, cleared: bool) -> None:
        fault = Fault(door=self._context.door.name, part="controller", message=message, cleared=cleared)
        self._context.running.writer.put(fault)


def _allow_open_files() -> None:
    """Hundreds of connections must not use up the usual 1,024, which the store needs too."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
