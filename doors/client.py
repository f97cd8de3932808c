"""Sending requests to a running door."""

import json
import uuid

import zmq

from doorward.doors.requests.base import Refused, Reply, Request, reply_adapter
from doorward.errors import DoorwardError


class Unreachable(DoorwardError):
    """The door did not answer. A change that was sent may or may not have been made."""


class Client:
    def __init__(self, control_url: str, timeout_s: float = 10) -> None:
        self._url = control_url
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self._socket.setsockopt(zmq.IMMEDIATE, 1)  # a request must not wait in a queue for a door that comes back later
        self._socket.setsockopt(zmq.LINGER, 0)
        for option in zmq.SNDTIMEO, zmq.RCVTIMEO:
            self._socket.setsockopt(option, int(timeout_s * 1000))
        self._socket.connect(control_url)

    def call(self, request: Request[Reply]) -> Reply:
        request_id = uuid.uuid4().hex
        try:
            self._socket.send_json({"id": request_id, "op": request.op, "args": request.model_dump(mode="json")})
            while (answer := json.loads(self._socket.recv()))["id"] != request_id:
                pass
        except zmq.Again:
            raise Unreachable(f"no answer from the door at {self._url}") from None
        if not answer["ok"]:
            raise Refused(**answer["error"])
        reply: Reply = reply_adapter(type(request)).validate_json(json.dumps(answer["result"]))
        return reply

    def close(self) -> None:
        self._socket.close()
