"""Running the inspector's HTTP server inside the daemon. Imported when first asked for."""

import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import anyio
import uvicorn
from anyio.abc import TaskStatus

from agent_mem_protocol.errors import Unavailable
from agent_mem_webui.app import create_app
from agent_mem_webui.backend import MethodTable
from agent_mem_webui.gate import Keys

_DRAIN_SECONDS = 1


class Site(NamedTuple):
    port: int
    keys: Keys


class _GuestServer(uvicorn.Server):
    """Leaves signals to the daemon, stops when cancelled, and runs no timer while idle."""

    def __init__(self, config: uvicorn.Config, on_started: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_started = on_started

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        self._on_started()
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):  # Requests end before the database closes.
                await self.shutdown()


def _listen(preferred_port: int) -> socket.socket:
    for port in (preferred_port, 0):
        # asyncio turns off Nagle's delay only on sockets that name their protocol.
        listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        try:
            if sys.platform == "win32":
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
            else:
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen()
            return listener
        except OSError as error:
            listener.close()
            reason = error.strerror
    raise Unavailable(f"the inspector cannot listen on 127.0.0.1: {reason}")


async def serve(table: MethodTable, preferred_port: int, *, task_status: TaskStatus[Site]) -> None:
    with _listen(preferred_port) as listener:
        site = Site(listener.getsockname()[1], Keys())
        config = uvicorn.Config(
            create_app(table, site.keys, site.port),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # A URL may hold the token, or a search.
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        await _GuestServer(config, lambda: task_status.started(site)).serve([listener])
