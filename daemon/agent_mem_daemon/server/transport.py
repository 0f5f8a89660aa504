"""Listening for this user's clients, on a Unix socket or a Windows named pipe.

Both give asyncio streams, since anyio has no named-pipe listener.
"""

import asyncio
import os
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress

from agent_mem_protocol.limits import MAX_CONNECTIONS

OnConnect = Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]

if sys.platform == "win32":
    from agent_mem_daemon.server.windows_pipe import Listener as Listener
else:

    class Listener:
        """Only the holder of the daemon's lock may make one, since it removes a stale socket."""

        def __init__(self, address: str, on_connect: OnConnect) -> None:
            self._address = address
            self._on_connect = on_connect

        async def start(self) -> None:
            with suppress(FileNotFoundError):
                os.unlink(self._address)
            self._server = await asyncio.start_unix_server(
                self._accept, self._address, backlog=MAX_CONNECTIONS
            )
            os.chmod(self._address, 0o600)
            self._inode = os.stat(self._address).st_ino

        def is_reachable(self) -> bool:
            with suppress(OSError):
                return os.stat(self._address).st_ino == self._inode
            return False

        def close(self) -> None:
            if self.is_reachable():
                with suppress(OSError):
                    os.unlink(self._address)
            self._server.close()

        def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if _peer_uid(writer.get_extra_info("socket")) == os.getuid():
                self._on_connect(reader, writer)
            else:
                writer.close()

    def _peer_uid(connection: socket.socket) -> int | None:
        try:
            if sys.platform == "linux":
                credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            else:
                credentials = connection.getsockopt(0, socket.LOCAL_PEERCRED, 76)  # type: ignore[attr-defined,unused-ignore]
        except OSError:
            return None  # It has gone already.
        # Both `ucred` and `xucred` have the user id second.
        return int(struct.unpack_from("II", credentials)[1])
