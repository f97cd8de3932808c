"""Packets to whole frames. A frame with anything missing, repeated, misplaced or of the wrong size is dropped.

A packet is "RB", a spare byte, a flag, a spare byte, a counter, two spare bytes, a timestamp, and the payload.
Headers are judged a transfer at a time, and payloads stay where USB put them until somebody looks at the frame.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.sensor.kinect.link import SLOT_BYTES, Transfer

HEADER_BYTES = 12
CLOCK_HZ = 60_000_000
FRAME_TICKS = 2_002_155  # from one depth frame to the next, as logged from a real 1473
FIRST, MIDDLE, LAST = 1, 2, 5

# A packet's mark is its first eight bytes without the spare ones, and with the length that arrived in the last two.
MARK_BYTES = 8
_MAGIC = np.uint64(int.from_bytes(b"RB", "little"))
_MAGIC_BITS = np.uint64(0xFFFF)
_MARK_BITS = np.uint64(0x0000_FF00_FF00_FFFF)
_FLAG_AT, _COUNTER_AT, _LENGTH_AT = 3, 5, 6


class Stream(NamedTuple):
    endpoint: int
    flag: int
    frame_bytes: int
    payload_bytes: int

    @property
    def packets(self) -> int:
        return -(-self.frame_bytes // self.payload_bytes)


DEPTH = Stream(endpoint=0x82, flag=0x70, frame_bytes=640 * 480 * 11 // 8, payload_bytes=1748)
COLOR = Stream(endpoint=0x81, flag=0x80, frame_bytes=640 * 480, payload_bytes=1908)


class Run(NamedTuple):
    """Successive packets of one frame: these rows of one transfer's slots."""

    slots: NDArray[np.uint8]
    rows: NDArray[np.intp]

    def ticks(self, packet: int) -> int:
        return int.from_bytes(self.slots[self.rows[packet], 8:HEADER_BYTES].data, "little")


@dataclass(eq=False)
class RawFrame:
    stream: Stream
    ticks: int  # the camera's clock, which wraps every 72 s
    runs: list[Run]

    def packets(self) -> NDArray[np.uint8]:
        """(packets, SLOT_BYTES), headers included."""
        joined = np.empty((self.stream.packets, SLOT_BYTES), np.uint8)
        start = 0
        for slots, rows in self.runs:
            slots.take(rows, axis=0, out=joined[start : start + len(rows)], mode="clip")  # "raise" copies twice
            start += len(rows)
        return joined

    @cached_property
    def payload(self) -> NDArray[np.uint8]:
        payloads = self.packets()[:, HEADER_BYTES : HEADER_BYTES + self.stream.payload_bytes]
        return payloads.ravel()[: self.stream.frame_bytes]

    def sample(self) -> bytes:
        """The first eight bytes of every payload, which lie scattered over the image."""
        return b"".join(slots[rows, HEADER_BYTES : HEADER_BYTES + 8].tobytes() for slots, rows in self.runs)


def ticks_between(earlier: int, later: int) -> int:
    """Signed, across the clock's wrap."""
    return (later - earlier + 2**31) % 2**32 - 2**31


class Assembler:
    """One endpoint's transfers in, its whole frames out."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._runs: list[Run] = []
        self._awaited = b""  # the marks that the rest of the open frame must have; empty between frames

    def feed(self, transfer: Transfer) -> list[RawFrame]:
        rows, marks = _packets_in(transfer)
        flags = marks[_FLAG_AT::MARK_BYTES]
        frames = []
        at = 0
        while at < len(rows):
            if not self._awaited:
                at = flags.find(self._stream.flag | FIRST, at)
                if at < 0:
                    break
                self._runs = []
                self._awaited = _marks_of_frame(self._stream, marks[at * MARK_BYTES + _COUNTER_AT])
            arrived = marks[at * MARK_BYTES : at * MARK_BYTES + len(self._awaited)]
            if not self._awaited.startswith(arrived):
                self._awaited = b""
                at += 0 if self._runs else 1  # the packet that broke an older frame may begin a good one
                continue
            count = len(arrived) // MARK_BYTES
            self._runs.append(Run(transfer.slots, rows[at : at + count]))
            self._awaited = self._awaited[len(arrived) :]
            at += count
            if not self._awaited and (frame := self._finish()):
                frames.append(frame)
        return frames

    def _finish(self) -> RawFrame | None:
        began, ended = self._runs[0].ticks(0), self._runs[-1].ticks(-1)
        # After a gap of exactly 128 frames the flags and the counter both fit again. Only the clock shows it.
        if abs(ticks_between(began, ended)) > 2 * FRAME_TICKS:
            return None
        return RawFrame(self._stream, ended, self._runs)


def _packets_in(transfer: Transfer) -> tuple[NDArray[np.intp], bytes]:
    """The slots that hold a packet, and their marks. Real sensors also send slots with no header."""
    heads = transfer.slots.view("<u8")[:, 0] & _MARK_BITS
    rows = ((heads & _MAGIC_BITS == _MAGIC) & (transfer.lengths >= HEADER_BYTES)).nonzero()[0]
    heads |= transfer.lengths << 8 * _LENGTH_AT
    return rows, heads[rows].tobytes()


@cache
def _marks_of_frame(stream: Stream, first_counter: int) -> bytes:
    flags = np.full(stream.packets, stream.flag | MIDDLE, np.uint64)
    flags[0], flags[-1] = stream.flag | FIRST, stream.flag | LAST
    counters = (first_counter + np.arange(stream.packets, dtype=np.uint64)) % 256
    lengths = np.full(stream.packets, HEADER_BYTES + stream.payload_bytes, np.uint64)
    lengths[-1] -= stream.packets * stream.payload_bytes - stream.frame_bytes
    return (_MAGIC | flags << 8 * _FLAG_AT | counters << 8 * _COUNTER_AT | lengths << 8 * _LENGTH_AT).tobytes()
