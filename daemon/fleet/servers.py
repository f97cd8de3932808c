"""The NATS servers' configuration: a folder for each node, with its certificate."""

import ipaddress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from doorward.daemon.fleet.accounts import Accounts, public_key
from doorward.daemon.site import write_durably
from doorward.errors import DoorwardError

CERTIFIED_NAME = "broker.doorward.invalid"  # every node's certificate has it, so a node can be reached by any address
ROUTE_PORT_OFFSET = 2000  # NATS's usual ports are 4222 for clients and 6222 between nodes
AUTHORITY = x509.Name.from_rfc4514_string("CN=doorward fleet")

NODE = """\
# Start it in this folder, with: nats-server -c nats.conf
server_name: node-{number}
listen: "{listen}:{port}"
max_payload: 8MB
jetstream {{ store_dir: data }}
tls {{ cert_file: node.crt, key_file: node.key, timeout: 10 }}
authorization {{ timeout: 10 }}
operator: "{operator}"
resolver {{ type: full, dir: accounts, interval: "10s" }}
resolver_preload {{
  {system}: "{system_token}"
  {fleet}: "{fleet_token}"
}}
"""
CLUSTER = """\
cluster {{
  name: doorward
  listen: "{listen}:{port}"
  no_advertise: true
  tls {{ cert_file: node.crt, key_file: node.key, ca_file: authority.crt, timeout: 10 }}
  routes: [{routes}]
}}
"""
DROP_IN = """\
# Makes Debian's nats-server.service run this folder, once it is /var/lib/doorward-broker.
[Service]
StateDirectory=doorward-broker
StateDirectoryMode=0700
WorkingDirectory=/var/lib/doorward-broker
ExecStart=
ExecStart=/usr/sbin/nats-server -c nats.conf
Restart=always
RestartSec=2
"""


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            parts = urlsplit(text if "://" in text else f"//{text}")
            host, port = parts.hostname or "", parts.port or 4222
            _subject_name(host)
        except ValueError:
            host, port = "", 0
        if (
            not (host.isascii() and host.replace(".", "").replace("-", "").isalnum())
            or port > 65535 - ROUTE_PORT_OFFSET
        ):
            raise DoorwardError(f"{text!r} is not a server's address. Give a host name or IPv4 address, and :PORT.")
        return cls(host, port)

    @property
    def url(self) -> str:
        return f"tls://{self.host}:{self.port}"


def write_nodes(folder: Path, addresses: list[Address], accounts: Accounts) -> str:
    """Returns the certificate that clients trust. Its key is forgotten, so nothing more can be signed with it."""
    authority_key = ec.generate_private_key(ec.SECP256R1())
    authority = _certificate(authority_key, authority_key, None)
    for number, address in enumerate(addresses, 1):
        node, key = folder / f"node-{number}", ec.generate_private_key(ec.SECP256R1())
        node.mkdir(0o700, parents=True, exist_ok=True)
        write_durably(node / "authority.crt", authority)
        write_durably(node / "node.crt", _certificate(key, authority_key, address.host))
        write_durably(node / "node.key", key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        write_durably(node / "systemd.conf", DROP_IN.encode())
        write_durably(node / "nats.conf", _configuration(number, addresses, accounts).encode())
    return authority.decode()


def _configuration(number: int, addresses: list[Address], accounts: Accounts) -> str:
    host, port = addresses[number - 1]
    listen = host if host == "localhost" or host.startswith("127.") else "0.0.0.0"
    text = NODE.format(
        number=number,
        listen=listen,
        port=port,
        operator=accounts.operator_token(),
        system=public_key("A", accounts.system),
        system_token=accounts.system_token(),
        fleet=public_key("A", accounts.fleet),
        fleet_token=accounts.fleet_token(),
    )
    if len(addresses) > 1:
        routes = ", ".join(f'"nats://{other.host}:{other.port + ROUTE_PORT_OFFSET}"' for other in addresses)
        text += CLUSTER.format(listen=listen, port=port + ROUTE_PORT_OFFSET, routes=routes)
    return text


def _subject_name(host: str) -> x509.GeneralName:
    return x509.IPAddress(ipaddress.ip_address(host)) if host.replace(".", "").isdecimal() else x509.DNSName(host)


def _certificate(key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey, host: str | None) -> bytes:
    """A node's, or with no host the authority's. Valid from 1970, so that a door with a wrong clock still syncs."""
    builder = x509.CertificateBuilder(
        issuer_name=AUTHORITY,
        subject_name=x509.Name.from_rfc4514_string(f"CN={CERTIFIED_NAME}") if host else AUTHORITY,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, tzinfo=UTC),
    ).add_extension(x509.BasicConstraints(ca=host is None, path_length=None), critical=True)
    if host:
        names = [x509.DNSName(CERTIFIED_NAME), _subject_name(host)]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)
