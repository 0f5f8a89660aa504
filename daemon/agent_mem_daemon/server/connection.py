"""One client's connection: its hello, then tagged requests and replies (see `framing`)."""

import asyncio
from collections import deque
from contextlib import suppress

import anyio
import msgspec

from agent_mem_daemon.operations.activity import Peer
from agent_mem_daemon.server.session import Session
from agent_mem_protocol import framing, rpc
from agent_mem_protocol.hello import Build, read_hello
from agent_mem_protocol.limits import MAX_MESSAGE_BYTES

# Beyond this we stop reading from the client, so one that never reads stalls only itself.
_MOST_IN_FLIGHT = 16
_TAG_ROOM = 32
_HELLO_SECONDS = 10


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._buffer = framing.LineBuffer(MAX_MESSAGE_BYTES + _TAG_ROOM)
        self._lines: deque[bytes] = deque()
        self._room = anyio.Semaphore(_MOST_IN_FLIGHT, fast_acquire=True)
        self._reading = anyio.CancelScope()
        self._resume = b""

    async def read_hello(self) -> Build | None:
        with anyio.move_on_after(_HELLO_SECONDS):
            return read_hello(await self._next_line() or b"")
        return None

    async def refuse(self, reason: str) -> None:
        await self._send(framing.frame(framing.REFUSED, reason.encode()))

    def stop_reading(self) -> None:
        """What is in flight is still answered. The client replays the rest to the next daemon."""
        self._reading.cancel()

    async def serve(self, peer: Peer, session: Session) -> None:
        async with anyio.create_task_group() as requests:
            with self._reading, suppress(ValueError):
                while (line := await self._next_line()) is not None:
                    tag, body = framing.unframe(line)
                    await self._room.acquire()
                    requests.start_soon(self._answer, peer, session, tag, body)

    async def _answer(self, peer: Peer, session: Session, tag: int, body: bytes) -> None:
        try:
            reply = await session.answer(body, f"{peer.hello.id}:{tag}")
            frames = framing.frame(tag, rpc.encode(reply) if reply else b"")
            if (resume := msgspec.json.encode(peer.handshake)) != self._resume:
                self._resume = resume
                frames = framing.frame(framing.RESUME, resume) + frames
            await self._send(frames)
        finally:
            self._room.release()

    async def _send(self, data: bytes) -> None:
        if not self._writer.is_closing():
            with suppress(OSError):
                self._writer.write(data)
                await self._writer.drain()

    async def _next_line(self) -> bytes | None:
        while not self._lines:
            try:
                data = await self._reader.read(1 << 16)
            except OSError:
                return None
            if not data:
                return None
            self._lines += self._buffer.feed(data)
        return self._lines.popleft()

    def close(self) -> None:
        self._writer.close()
