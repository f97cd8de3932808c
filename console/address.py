"""Where the console listens, and the names that it answers to."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from doorward.errors import DoorwardError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Address:
    """`names` are what browsers call this machine, where that is not `host`. Port 0 is any free one."""

    host: str = LOOPBACK
    port: int = 0
    names: tuple[str, ...] = ()
    certificate: Path | None = None
    private_key: Path | None = None

    def listen(self) -> socket.socket:
        ip = self._ip()
        if self.certificate or self.private_key:
            self._check_certificate()
        elif not ip.is_loopback:
            raise DoorwardError(f"{self.host} can be reached from other machines, so it needs --tls-cert and --tls-key")
        if ip.is_unspecified and not self.names:
            raise DoorwardError(f"{self.host} is every address: give --name, the host name that browsers will use")
        family = socket.AF_INET6 if ip.version == 6 else socket.AF_INET
        try:
            listener = socket.create_server((str(ip), self.port), family=family)
        except OSError as error:
            raise DoorwardError(f"cannot listen on {self.host}, port {self.port}: {error.strerror}") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
        return listener

    def origins(self, port: int) -> list[str]:
        """As a browser writes them. The login link uses the first."""
        ip = self._ip()
        names = [*self.names, *[str(ip)] * (not ip.is_unspecified), *["localhost"] * ip.is_loopback]
        scheme, usual_port = ("https", 443) if self.certificate else ("http", 80)
        ending = "" if port == usual_port else f":{port}"
        return [f"{scheme}://{_in_url(name)}{ending}" for name in names]

    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        try:
            return ipaddress.ip_address(LOOPBACK if self.host.lower() == "localhost" else self.host.strip("[]"))
        except ValueError:
            raise DoorwardError(f"--host is an IP address, not {self.host!r}; a host name goes in --name") from None

    def _check_certificate(self) -> None:
        if not self.certificate:
            raise DoorwardError("--tls-key needs --tls-cert")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.private_key, password="")
        except ssl.SSLError:
            raise DoorwardError("--tls-cert and --tls-key must be a PEM certificate and its unencrypted key") from None


def _in_url(name: str) -> str:
    if ":" not in name and "/" not in name:
        return name.lower()
    try:
        return f"[{ipaddress.IPv6Address(name.strip('[]'))}]"
    except ValueError:
        raise DoorwardError(f"--name is a host's name alone, with no scheme or port; not {name!r}") from None
