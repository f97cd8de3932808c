"""The serial line under libosdp, which mends what that does after a break."""

import binascii
import math
from contextlib import suppress

import osdp

from doorward.doors.clock import now_s
from doorward.doors.controller.port import Port
from doorward.errors import DoorwardError

# A packet is a mark, a start byte, an address, two bytes of length, a control byte, its body and a CRC.
_MARK = b"\xff"
_WITH_CRC, _SEQUENCE_BITS, _CRC_START = 0x04, 0x03, 0x1D0F
_NAK_OUT_OF_SEQUENCE, _NAK_NOT_SECURE = b"\x41\x04", b"\x41\x06"


class Line(osdp.Channel):
    """libosdp calls this from its own thread, where a failure can only be noted."""

    def __init__(self, device: str, baud: int) -> None:
        self.port = Port(device, baud)
        self.fault: str | None = None
        self.wrote_s = -math.inf
        self._last = self._expired = b""

    def info(self, address: int, key: bytes) -> osdp.PDInfo:
        # Without the flag, a wrong key brings the link up in clear.
        return osdp.PDInfo(address, self, scbk=key, flags=[osdp.LibFlag.EnforceSecure])

    def expire_last_reply(self) -> None:
        """If the panel asks for it again, it is told to start a new session instead."""
        self._expired = self._last

    def read(self, max_bytes: int) -> bytes:
        try:
            with self.port.opened() as port:
                data = port.read(max_bytes)
        except DoorwardError as error:
            self.fault = str(error)
            return b""
        self.fault = None
        return data

    def write(self, buf: bytes) -> int:
        self._last, self.wrote_s = buf, now_s()
        packet = buf.removeprefix(_MARK)
        # Told that it is out of sequence, as after our restart, a libosdp panel gives up for five minutes.
        # Left to repeat itself, it falls into step within three tries and starts a new session.
        if packet[5:-2] != _NAK_OUT_OF_SEQUENCE:
            with suppress(DoorwardError), self.port.opened() as port:
                port.write(_refusal_in_place_of(packet) if buf == self._expired else buf)
        return len(buf)

    def flush(self) -> None:
        with suppress(DoorwardError), self.port.opened() as port:
            port.reset_input_buffer()


def _refusal_in_place_of(reply: bytes) -> bytes:
    packet = reply[:2] + bytes([9, 0, _WITH_CRC | reply[4] & _SEQUENCE_BITS]) + _NAK_NOT_SECURE
    return _MARK + packet + binascii.crc_hqx(packet, _CRC_START).to_bytes(2, "little")
