"""The events socket."""

import threading

import zmq

from doorward.daemon.site import Site
from doorward.doors.events import Event


class Publisher:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], site: Site) -> None:
        self._socket = context.socket(zmq.PUB)
        self._socket.linger = 500
        self._socket.bind(site.local_events)
        self._sending = threading.Lock()

    def send(self, event: Event) -> None:
        with self._sending:
            self._socket.send_multipart([event.topic.encode(), event.model_dump_json().encode()])

    def close(self) -> None:
        self._socket.close()
