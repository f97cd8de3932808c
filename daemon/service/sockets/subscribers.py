"""The connections to the keyed events socket. ZeroMQ can neither cut nor meter one, so the kernel is asked to."""

import socket
import struct
from collections.abc import Callable
from typing import TypeVar

import zmq
from zmq.utils.monitor import recv_monitor_message

MOST_CONNECTIONS = 1000  # the store needs descriptors too
ALL_CONNECTIONS_BYTES = 16 << 20
BYTES_RECEIVED = struct.Struct("128xQ")  # in Linux's struct tcp_info

Result = TypeVar("Result")


class Subscribers:
    """A connection goes by its descriptor. Only `cut_talkative` may be called from another thread."""

    def __init__(self, events: zmq.Socket[bytes], listener: socket.socket) -> None:
        self.news = events.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._listener = listener
        self._keys: dict[int, str | None] = {}  # the oldest first; None until it subscribes

    def update(self) -> None:
        """Call when `news` is readable."""
        while self.news.poll(0):
            news = recv_monitor_message(self.news)
            self._keys.pop(news["value"], None)
            if news["event"] == zmq.EVENT_ACCEPTED:
                self._keys[news["value"]] = None
            if len(self._keys) > MOST_CONNECTIONS:
                self.cut(min(self._keys, key=lambda descriptor: self._keys[descriptor] is not None))

    def identify(self, descriptor: int, public_key: str) -> bool:
        """Whether the connection is still open."""
        self.update()  # the descriptor may have been another's before
        if descriptor in self._keys:
            self._keys[descriptor] = public_key
        return descriptor in self._keys

    def cut(self, descriptor: int) -> None:
        self._keys.pop(descriptor, None)
        self._borrow(descriptor, _shut_down)

    def cut_key(self, public_key: str) -> None:
        self.update()
        for descriptor in [descriptor for descriptor, key in self._keys.items() if key == public_key]:
            self.cut(descriptor)

    def cut_talkative(self) -> None:
        """ZeroMQ holds the parts of an unfinished message without limit, and never shows them."""
        sent = {descriptor: self._borrow(descriptor, _bytes_received) or 0 for descriptor in list(self._keys)}
        total = 0
        for descriptor in sorted(sent, key=sent.__getitem__):
            total += sent[descriptor]
            if total > ALL_CONNECTIONS_BYTES:
                self._borrow(descriptor, _shut_down)

    def _borrow(self, descriptor: int, use: Callable[[socket.socket], Result]) -> Result | None:
        """None if ZeroMQ has just closed it. It is not duplicated: closing a copy of a file would drop its locks."""
        try:
            connection = socket.socket(fileno=descriptor)
            try:
                return use(connection) if _place(connection) == _place(self._listener) else None
            finally:
                connection.detach()
        except OSError:
            return None


def _place(end: socket.socket) -> object:
    """The path or port, which a connection shares with its listener."""
    return end.getsockname() if end.family == socket.AF_UNIX else end.getsockname()[1]


def _shut_down(connection: socket.socket) -> None:
    connection.shutdown(socket.SHUT_RDWR)


def _bytes_received(connection: socket.socket) -> int:
    """Fails unless it is TCP. Only the site's owner can reach the other kind."""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, BYTES_RECEIVED.size)
    return int(BYTES_RECEIVED.unpack(info)[0])
