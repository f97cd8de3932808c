"""Listening sockets. They are made here and not by ZeroMQ, which would silently take over a path that is in use."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doorward.errors import DoorwardError

BACKLOG = 512


@contextmanager
def listen(url: str) -> Iterator[socket.socket]:
    scheme, _, address = url.partition("://")
    try:
        listener = _local(Path(address)) if scheme == "ipc" else _tcp(address)
    except OSError as error:
        cause = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror or error
        raise DoorwardError(f"cannot listen on {url}: {cause}. The site's addresses are in doorward.toml.") from None
    with listener:
        listener.setblocking(False)
        try:
            yield listener
        finally:
            if scheme == "ipc":
                Path(address).unlink(missing_ok=True)


def _tcp(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    place = "" if host == "*" else host.strip("[]"), int(port)
    listener = socket.create_server(place, family=family, backlog=BACKLOG, dualstack_ipv6=host == "[::]")
    # Each connection inherits these: it sends at once, and is closed a minute after its far end has vanished.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 60_000)
    return listener


def _local(path: Path) -> socket.socket:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()  # left by a crash
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(path))
        path.chmod(0o600)  # nobody can connect before `listen`
        listener.listen(BACKLOG)
    except OSError:
        listener.close()
        raise
    return listener
