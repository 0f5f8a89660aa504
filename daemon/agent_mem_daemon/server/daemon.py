"""The daemon's life.

    take the lock -> listen -> serve -> stop listening -> answer what is in flight
                  -> close the database -> drop the lock -> start the successor, if there is one

Handshakes and tool listings need nothing beyond this package. The method table is loaded by the
first call, or a moment after the start; the database opens only when something needs it.

`Daemon` changes nothing of the process that it runs in. `_OwnProcess` and `run` do that.
"""

import asyncio
import gc
import logging
import math
import os
import signal
import sys
import threading
from collections.abc import AsyncIterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import anyio

from agent_mem_bridge import launch
from agent_mem_daemon.config import load_config
from agent_mem_daemon.operations.activity import Activity, Peer
from agent_mem_daemon.server import upgrade
from agent_mem_daemon.server.connection import Connection
from agent_mem_daemon.server.logs import start_logging
from agent_mem_daemon.server.session import Session
from agent_mem_daemon.server.transport import Listener
from agent_mem_protocol import VERSION, WIRE_VERSION, locks
from agent_mem_protocol.endpoint import endpoint
from agent_mem_protocol.errors import Refusal
from agent_mem_protocol.framing import READY
from agent_mem_protocol.hello import Build, Hello
from agent_mem_protocol.limits import MAX_CONNECTIONS

if TYPE_CHECKING:
    from agent_mem_daemon.operations.service import Service
    from agent_mem_daemon.operations.upkeep import Upkeep

_DRAIN_SECONDS = 2.5
_EXIT_SECONDS = 4.5
_CHECK_SECONDS = 5
_WARM_UP_SECONDS = 0.3
_RETRY_SECONDS = 20

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, home: Path) -> None:
        self.start_lock: int | None = None  # Passed from a daemon to its successor.
        self.successor: str | None = None  # The Python of a newer build.
        self._home = home
        self._stopping, self._loading, self._loaded = anyio.Event(), anyio.Lock(), anyio.Event()
        self._activity = Activity()
        self._connections: dict[Connection, Hello | None] = {}
        self._service: Service | None = None
        self._upkeep: Upkeep | None = None

    async def serve(self, lock: int) -> None:
        """Serves until it is stopped. `lock` is the descriptor that holds the daemon's lock."""
        with suppress(Refusal, OSError):
            self._activity.telemetry_mode = load_config(self._home).daemon.telemetry
        listener = Listener(endpoint(str(self._home)), self._accept)
        self._arrivals, arrivals = anyio.create_memory_object_stream[Connection](math.inf)
        await listener.start()
        async with self._arrivals, arrivals, anyio.create_task_group() as self._tasks:
            self._tasks.start_soon(self._welcome, arrivals)
            self._on_listening()
            log.info("agent-mem %s started as process %d", VERSION, os.getpid())
            self._activity.emit("process_start", version=VERSION)
            self._tasks.start_soon(self._keep_up)
            self._tasks.start_soon(self._warm_up)
            while listener.is_reachable() and self._has_lock(lock) and not self._stopping.is_set():
                with anyio.move_on_after(_CHECK_SECONDS):
                    await self._stopping.wait()
            listener.close()
            await self._drain()
            self._tasks.cancel_scope.cancel()
        if self._service:
            await self._service.database.close()
        self._activity.emit("process_exit")
        log.info("stopped")

    def stop(self) -> None:
        self._stopping.set()

    async def service(self) -> "Service":
        """The method table, which the first caller loads."""
        if not self._service:
            async with self._loading:
                if not self._service:
                    module = await anyio.to_thread.run_sync(
                        import_module, "agent_mem_daemon.operations.upkeep"
                    )
                    self._service = module.Service(self._home, self._activity, self._serve_web)
                    self._loaded.set()
                    self._on_loaded()
        assert self._service
        return self._service

    def _on_listening(self) -> None:
        pass

    def _on_loaded(self) -> None:
        pass

    def _on_stopping(self) -> None:
        pass

    def _has_lock(self, lock: int) -> bool:
        """False if our lock file was deleted, since another daemon could then lock a new one."""
        with suppress(OSError):
            found = os.stat(self._home / locks.DAEMON_LOCK)
            return os.path.samestat(found, os.fstat(lock))
        return False

    async def _drain(self) -> None:
        self.stop()
        self._on_stopping()
        if self._upkeep:
            self._upkeep.stop()
        for connection in self._connections:
            connection.stop_reading()
        with anyio.move_on_after(_DRAIN_SECONDS):
            while any(self._connections.values()):
                await anyio.sleep(0.01)

    async def _warm_up(self) -> None:
        await anyio.sleep(_WARM_UP_SECONDS)
        try:
            await self.service()
        except Exception:
            log.exception("could not load the method table")

    async def _keep_up(self) -> None:
        """A fault between calls must not take the daemon down, nor end capture for good."""
        await self._loaded.wait()
        from agent_mem_daemon.operations.upkeep import Upkeep

        self._upkeep = upkeep = Upkeep(await self.service())
        while True:
            try:
                await upkeep.run()
            except Exception:
                log.exception("upkeep failed, and starts again")
            await anyio.sleep(_RETRY_SECONDS)

    async def _serve_web(self, table: object, port: int) -> object:
        # The web stack is slow to import, and other calls go on meanwhile.
        web = await anyio.to_thread.run_sync(import_module, "agent_mem_daemon.server.web")
        return await self._tasks.start(web.serve, table, port)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._stopping.is_set():
            writer.close()
        else:
            self._arrivals.send_nowait(Connection(reader, writer))

    async def _welcome(self, arrivals: AsyncIterable[Connection]) -> None:
        async for connection in arrivals:
            self._tasks.start_soon(self._converse, connection)

    async def _converse(self, connection: Connection) -> None:
        self._connections[connection] = None
        try:
            build = await connection.read_hello()
            hello = build if isinstance(build, Hello) else None
            if build and (self.successor or await upgrade.offers_newer_build(build)):
                await self._make_way_for(build)
            elif refusal := self._refusal(hello):
                await connection.refuse(refusal)
            elif hello and not self._stopping.is_set():
                await self._serve(connection, hello)
        except Exception:
            log.exception("a connection failed")
        finally:
            connection.close()
            del self._connections[connection]

    def _refusal(self, hello: Hello | None) -> str | None:
        if not hello or hello.wire != WIRE_VERSION:
            return f"this client cannot talk to daemon {VERSION}; restart its host"
        # Commands still get in, so that `status` can name the host at fault and `stop` works.
        is_bridge = hello.kind == "mcp"
        held = (
            len(self._activity.peers)
            if is_bridge
            else len(self._connections) - len(self._activity.peers) - 1
        )
        if held >= MAX_CONNECTIONS:
            return f"over the limit of {MAX_CONNECTIONS} connections; see `agent-mem-daemon status`"
        return None

    async def _serve(self, connection: Connection, hello: Hello) -> None:
        self._connections[connection] = hello
        peer = Peer(hello)
        self._activity.connected(peer)
        try:
            await connection.serve(peer, Session(peer, self._activity, self.service, self.stop))
        finally:
            self._activity.disconnected(peer)

    async def _make_way_for(self, build: Build) -> None:
        if not self.successor:
            log.info("making way for %s", build.version)
            self.successor = build.python
            # Held until the successor listens, so that no old client starts an old daemon.
            with suppress(Refusal):
                self.start_lock = await anyio.to_thread.run_sync(
                    locks.acquire, str(self._home), locks.START_LOCK, 2
                )
            self.stop()
        await anyio.sleep_forever()  # The client resends to the successor when we exit.


class _OwnProcess(Daemon):
    """A daemon that has a process to itself: its signals, its stderr and its exit."""

    def __init__(self, home: Path, detached: bool, start_lock: int | None) -> None:
        super().__init__(home)
        self.start_lock = start_lock
        # Even a long database job is safe to abandon: it is one transaction.
        self.last_resort = threading.Timer(_EXIT_SECONDS, self._give_up)
        self._detached = detached

    def _on_listening(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            if sys.platform == "win32":
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(self.stop))
            else:
                loop.add_signal_handler(number, self.stop)
        if self.start_lock is not None:
            os.close(self.start_lock)
            self.start_lock = None
        if self._detached:
            with suppress(OSError):  # Whoever started us may be gone.
                os.write(2, READY)
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 2)
            os.close(nowhere)

    def _on_loaded(self) -> None:
        gc.freeze()  # Otherwise a full collection walks every module during a call.
        gc.set_threshold(20_000)

    def _on_stopping(self) -> None:
        self.last_resort.start()

    def _give_up(self) -> None:
        log.warning("stopped without waiting for a long job")
        with suppress(OSError):
            if self.successor:
                launch.spawn(str(self._home), self.successor)
        os._exit(0)


def run(home: str, detached: bool, start_lock: int | None = None) -> int:
    """Runs the daemon, and returns the exit code. It is 0 if another daemon is already running."""
    os.umask(0o077)
    os.chdir(os.path.abspath(os.sep))
    sys.setswitchinterval(0.001)  # Calls must get the interpreter while an import keeps it busy.
    try:
        # Clients take the lock for an instant to see whether it is free.
        if (lock := locks.acquire(home, locks.DAEMON_LOCK, wait=0.25)) is None:
            if not detached:
                print("agent-mem: a daemon is already running", file=sys.stderr)
            return 0
        _prepare(home, lock)
        start_logging(Path(home), to_stderr=not detached)
        daemon = _OwnProcess(Path(home), detached, start_lock)
        anyio.run(daemon.serve, lock)
    except Refusal as error:
        _abort(str(error))
    except OSError as error:
        _abort(f"cannot use {home}: {error}")
    except Exception:
        log.exception("the daemon failed")
        _abort("an internal error; see `agent-mem-daemon logs`")
    daemon.last_resort.cancel()
    os.close(lock)
    if daemon.successor:
        try:
            if not detached and sys.platform != "win32":
                upgrade.become(daemon.successor, home, daemon.start_lock)
            launch.start(home, daemon.successor)
        except (Refusal, OSError) as error:
            log.warning("%s", error)
    return 0


def _abort(reason: str) -> NoReturn:
    """Exits at once. Waiting for the database thread would hold the lock with nobody listening."""
    with suppress(OSError):
        print(reason, file=sys.stderr, flush=True)
    os._exit(1)


def _prepare(home: str, lock: int) -> None:
    locks.record_pid(lock)
    os.chmod(home, 0o700)
    if sys.platform != "win32":
        import resource

        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # An inherited mask could block SIGTERM.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < 4 * MAX_CONNECTIONS:
            wanted = 4 * MAX_CONNECTIONS if hard < 0 else min(hard, 4 * MAX_CONNECTIONS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
