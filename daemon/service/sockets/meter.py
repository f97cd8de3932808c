"""Counts what a connection sends before ZeroMQ sees it.

ZeroMQ limits the size of a message's parts but not their number, and holds them all until the last arrives. So
each control connection is relayed through here, which reads only the frames' lengths (ZeroMQ RFC 23).
"""

import asyncio

from doorward.doors.requests.base import MAX_REQUEST_BYTES

GREETING_BYTES = 64
LONG_FRAME = 0x02
CHUNK = 1 << 16
SMALL_FRAME = 64  # these never wait: among them are the pings that keep a waiting client's link alive

MOST_BYTES = MAX_REQUEST_BYTES + CHUNK  # with room for the handshake and encryption
MOST_FRAMES = 256
ALL_CONNECTIONS_BYTES = 2 * MOST_BYTES
FRAME_EVERY_S = 0.001


class Meter:
    """`everyone` holds the meters of all open connections. A connection that takes too much is closed."""

    def __init__(self, client: asyncio.StreamWriter, everyone: list["Meter"]) -> None:
        self._client, self._everyone = client, everyone
        self._bytes = self._frames = 0
        self._answering_bytes = 0
        self._idle = asyncio.Event()
        self._idle.set()

    @property
    def held_bytes(self) -> int:
        return self._bytes + self._answering_bytes

    @property
    def answering(self) -> bool:
        return not self._idle.is_set()

    def request_taken(self, size: int) -> None:
        self._bytes, self._frames, self._answering_bytes = 0, 0, size
        self._idle.clear()

    def request_answered(self) -> None:
        self._answering_bytes = 0
        self._idle.set()

    def cut(self) -> None:
        self._bytes = 0
        self._client.transport.abort()

    async def relay(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        await copy(source, sink, GREETING_BYTES)
        while True:
            flags = await source.readexactly(1)
            length = await source.readexactly(8 if flags[0] & LONG_FRAME else 1)
            size = int.from_bytes(length)
            if size > SMALL_FRAME:
                await self._idle.wait()
            self._charge(size)
            sink.write(flags + length)
            await copy(source, sink, size)
            await asyncio.sleep(FRAME_EVERY_S)

    def _charge(self, size: int) -> None:
        self._bytes += size
        self._frames += 1
        if self._bytes > MOST_BYTES or self._frames > MOST_FRAMES:
            self.cut()
        elif size > SMALL_FRAME and sum(meter.held_bytes for meter in self._everyone) > ALL_CONNECTIONS_BYTES:
            max(self._everyone, key=lambda meter: meter._bytes).cut()
        if self._client.is_closing():
            raise ConnectionAbortedError


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, count: int = 1 << 62) -> None:
    """Passes bytes on as they come."""
    while count:
        chunk = await source.read(min(count, CHUNK))
        if not chunk:
            raise EOFError
        count -= len(chunk)
        sink.write(chunk)
        await sink.drain()
