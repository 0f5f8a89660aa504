"""Who is connected and what they ask: the figures behind `status`, and telemetry."""

import logging
import os
import sys
import time
from collections import Counter, defaultdict, deque

import msgspec
from msgspec import Struct

from agent_mem_daemon import clock
from agent_mem_daemon.hosts.registry import host_of_client
from agent_mem_protocol import VERSION, WIRE_VERSION
from agent_mem_protocol.hello import Handshake, Hello

# A storm is one host starting this many bridges within the window, or keeping this many alive.
STORM_STARTS = 30
STORM_WINDOW_SECONDS = 60
STORM_ALIVE = 50
_DEBUG_ONLY = ("connect", "request")
_MILESTONES = ("initialize", "server/discover", "tools/list")
_METHODS = (*_MILESTONES, "ping", "tools/call")

log = logging.getLogger(__name__)
_telemetry = logging.getLogger("telemetry")


class Peer:
    def __init__(self, hello: Hello) -> None:
        self.hello = hello
        self.handshake = hello.resume or Handshake()
        self.connected_at = self.last_seen = clock.now()
        self.requests = 0

    @property
    def host(self) -> str:
        name = self.handshake.client or "unknown"
        return known.name if (known := host_of_client(name)) else name


class Storm(Struct):
    host: str
    started_last_minute: int
    alive: int


class Connection(Struct, omit_defaults=True):
    host: str
    pid: int
    version: str
    profile: str
    read_only: bool
    response_mode: str
    started_at: str
    last_heartbeat: str  # Its last message: an idle bridge sends none.
    requests: int
    cwd: str | None = None  # Only the user sees it.


class CallTimes(Struct):
    calls: int
    p50_ms: float
    p95_ms: float


class Report(Struct, kw_only=True):
    pid: int
    ppid: int | None
    version: str = VERSION
    wire_version: int = WIRE_VERSION
    started_at: str
    uptime_seconds: int
    requests_count: int
    last_request_ts: str | None
    last_request_method: str | None
    last_tool_name: str | None
    idle_seconds: int
    cache_hits: int
    cache_misses: int
    telemetry_mode: str
    spawn_storm_warning: bool
    spawn_storms: list[Storm]
    connection_count: int
    connections: list[Connection]
    call_times: dict[str, CallTimes]
    # codex-agent-mem's keys, which never vary here.
    server_version: str = VERSION
    protocol: str = "stdio"
    connection_model: str = "shared_daemon"
    same_db_process_count: int = 1
    idle_timeout_seconds: int = 0
    exit_reason: str = "running"
    cache_ttl_seconds: None = None


class Activity:
    def __init__(self) -> None:
        self.telemetry_mode = "off"
        self.cache = Counter[str]()
        self.peers: set[Peer] = set()
        self._starts: deque[Peer] = deque(maxlen=1000)
        self._storming: set[str] = set()
        self._started_at = clock.now()
        self._requests = 0
        self._last: tuple[int, str] | None = None
        self._last_tool: str | None = None
        self._calls = Counter[str]()
        self._seconds: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=200))

    def emit(self, event: str, **metadata: object) -> None:
        if self.telemetry_mode == "debug" or (
            self.telemetry_mode == "summary" and event not in _DEBUG_ONLY
        ):
            line = {"ts": clock.iso(clock.now()), "event": event, **metadata}
            _telemetry.info("%s", msgspec.json.encode(line).decode())

    def connected(self, peer: Peer) -> None:
        if peer.hello.kind == "mcp":
            self.peers.add(peer)
            if not peer.hello.resume:  # A bridge that comes back after a restart is not a new one.
                self._starts.append(peer)
            self.emit("connect", pid=peer.hello.pid, profile=peer.hello.profile)

    def disconnected(self, peer: Peer) -> None:
        if peer in self.peers:
            self.peers.remove(peer)
            self.emit("disconnect", host=peer.host, pid=peer.hello.pid, requests=peer.requests)

    def requested(self, peer: Peer, method: str) -> None:
        peer.last_seen = now = clock.now()
        peer.requests += 1
        self._requests += 1
        method = method if method in _METHODS else "unknown"  # Never log a client's own text.
        self._last = (now, method)
        event = method.replace("/", "_") if method in _MILESTONES else "request"
        self.emit(event, host=peer.host, method=method)
        if peer.requests == 1:  # Only now is its host known.
            self._log_new_storms()

    def _log_new_storms(self) -> None:
        """Logs each storm, since it may be over before anyone runs `status`."""
        storming = {storm.host for storm in self._storms()}
        for host in storming - self._storming:
            log.warning("spawn storm: %s starts or keeps too many bridges", host)
        self._storming = storming

    def called(self, peer: Peer, tool: str, started: float, is_error: bool) -> None:
        seconds = time.perf_counter() - started
        self._last_tool = tool
        self._calls[tool] += 1
        self._seconds[tool].append(seconds)
        self.emit(
            "tool_call", host=peer.host, tool=tool, ms=round(seconds * 1000, 2), error=is_error
        )

    def _storms(self) -> list[Storm]:
        since = clock.now() - STORM_WINDOW_SECONDS * 1000
        started = Counter(peer.host for peer in self._starts if peer.connected_at > since)
        alive = Counter(peer.host for peer in self.peers)
        return [
            Storm(host, started[host], alive[host])
            for host in started | alive
            if started[host] >= STORM_STARTS or alive[host] >= STORM_ALIVE
        ]

    def report(self, with_folders: bool) -> Report:
        now, storms = clock.now(), self._storms()
        last_at, last_method = self._last or (None, None)
        return Report(
            pid=os.getpid(),
            ppid=None if sys.platform == "win32" else os.getppid(),
            started_at=clock.iso(self._started_at),
            uptime_seconds=(now - self._started_at) // 1000,
            requests_count=self._requests,
            last_request_ts=clock.iso(last_at) if last_at else None,
            last_request_method=last_method,
            last_tool_name=self._last_tool,
            idle_seconds=(now - (last_at or self._started_at)) // 1000,
            cache_hits=self.cache["hits"],
            cache_misses=self.cache["misses"],
            telemetry_mode=self.telemetry_mode,
            spawn_storm_warning=bool(storms),
            spawn_storms=storms,
            connection_count=len(self.peers),
            connections=[
                _connection(peer, with_folders)
                for peer in sorted(self.peers, key=lambda peer: peer.connected_at)
            ],
            call_times={
                tool: _times(self._calls[tool], sorted(s)) for tool, s in self._seconds.items()
            },
        )


def _connection(peer: Peer, with_folder: bool) -> Connection:
    hello = peer.hello
    return Connection(
        host=peer.host,
        pid=hello.pid,
        version=hello.version,
        profile=hello.profile,
        read_only=hello.read_only,
        response_mode=hello.response_mode,
        started_at=clock.iso(peer.connected_at),
        last_heartbeat=clock.iso(peer.last_seen),
        requests=peer.requests,
        cwd=(hello.cwd or "") if with_folder else None,
    )


def _times(calls: int, seconds: list[float]) -> CallTimes:
    p50, p95 = (round(seconds[int(len(seconds) * share)] * 1000, 2) for share in (0.5, 0.95))
    return CallTimes(calls, p50, p95)
