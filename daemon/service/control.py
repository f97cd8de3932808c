"""The control socket: a request in, its handler's reply out."""

import json
import logging
import threading
from typing import Any

import zmq
from pydantic import ValidationError

from doorward.daemon.handlers.registry import Context, request_kinds
from doorward.doors.requests.base import Refused, reply_adapter
from doorward.errors import DoorwardError, describe
from doorward.policy.model import Model

logger = logging.getLogger(__name__)


class Envelope(Model):
    id: str
    op: str
    args: dict[str, Any] = {}  # noqa: RUF012


def answer(context: Context, message: bytes) -> bytes:
    request_id = None
    try:
        envelope = Envelope.model_validate_json(message)
        request_id = envelope.id
        if (kind := request_kinds().get(envelope.op)) is None:
            raise Refused(f"there is no request {envelope.op[:80]!r}", "invalid")
        reply = context.call(kind.model_validate_json(json.dumps(envelope.args)))
        result = reply_adapter(kind).dump_python(reply, mode="json")
        return json.dumps({"id": request_id, "ok": True, "result": result}).encode()
    except ValidationError as error:
        code, text = "invalid", describe(error)
    except DoorwardError as error:
        code, text = getattr(error, "code", "refused"), str(error)
    except Exception:
        logger.exception("a request failed")
        code, text = "internal", "the request failed; the door's journal has the details"
    return json.dumps({"id": request_id, "ok": False, "error": {"code": code, "message": text}}).encode()


class ControlServer:
    def __init__(self, sockets: zmq.Context[zmq.Socket[bytes]], context: Context) -> None:
        self._context = context
        self._socket = sockets.socket(zmq.ROUTER)
        self._socket.linger = 200
        self._socket.bind(context.door.site.local_control)

    def run(self, stopping: threading.Event) -> None:
        with self._socket:
            while not stopping.is_set():
                if self._socket.poll(250):
                    sender, *parts = self._socket.recv_multipart()
                    self._socket.send_multipart([sender, answer(self._context, parts[-1])])
