"""Requests to the daemon, each answered exactly once however often the daemon restarts.

The link connects only when it has something to ask, so an idle one never polls and never revives a
daemon that was stopped on purpose.
"""

import _thread  # `threading` would add a quarter to a bridge's memory.
import os
import sys
import time

from agent_mem_bridge.connection import Connection, try_connect
from agent_mem_protocol import VERSION, WIRE_VERSION
from agent_mem_protocol.errors import Unavailable
from agent_mem_protocol.framing import REFUSED, RESUME, LineBuffer, frame, unframe

_MOST_FRUITLESS_CONNECTIONS = 10
_SANDBOX_HINT = "If this runs in a sandbox, let it use that folder and its socket"


class Link:
    """Subclasses say what becomes of replies. `options` is the inside of a JSON object."""

    def __init__(self, home: str, options: str, may_start: bool = True) -> None:
        self._home = home
        self._may_start = may_start
        self._hello = (
            f'{{"wire":{WIRE_VERSION},"version":"{VERSION}","id":"{os.urandom(8).hex()}",'
            f'"pid":{os.getpid()},"cwd_hex":"{os.fsencode(_cwd()).hex()}",'
            f'"python_hex":"{os.fsencode(sys.executable).hex()}",{options},"resume":'
        ).encode()
        self._resume = b"null"
        self._sending = _thread.allocate_lock()
        self._connection: Connection | None = None
        self._unanswered: dict[int, bytes] = {}
        self._last_tag = 0
        self._fruitless = 0

    def on_reply(self, reply: bytes) -> None:
        raise NotImplementedError

    def on_failure(self, request: bytes, reason: str) -> None:
        raise NotImplementedError

    def send(self, request: bytes) -> None:
        with self._sending:
            self._last_tag += 1
            self._unanswered[self._last_tag] = request
            if self._connection:
                _send(self._connection, frame(self._last_tag, request))
            else:
                self._reconnect()

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._unanswered and time.monotonic() < deadline:
            time.sleep(0.005)

    def close(self) -> None:
        with self._sending:
            self._unanswered.clear()
            if self._connection:
                try:
                    self._connection.interrupt()
                except OSError:
                    pass

    def _reconnect(self) -> None:
        try:
            self._connection = connection = self._connect()
        except Unavailable as error:
            self._fail(str(error))
        except OSError as error:
            self._fail(f"cannot reach the daemon through {self._home}: {error}. {_SANDBOX_HINT}")
        else:
            backlog = [frame(tag, request) for tag, request in self._unanswered.items()]
            _thread.start_new_thread(self._listen, (connection,))
            _send(connection, b"".join([self._hello, self._resume, b"}\n", *backlog]))

    def _connect(self) -> Connection:
        self._fruitless += 1
        if self._fruitless > _MOST_FRUITLESS_CONNECTIONS:
            raise Unavailable("the daemon keeps stopping; see `agent-mem-daemon logs`")
        if connection := try_connect(self._home):
            return connection
        if not self._may_start:
            raise Unavailable("no daemon is listening")
        from agent_mem_bridge.launch import connect_or_start

        return connect_or_start(self._home)

    def _listen(self, connection: Connection) -> None:
        lines, refusal = LineBuffer(sys.maxsize), None
        while data := _receive(connection):
            for tag, body in map(unframe, lines.feed(data)):
                if tag == RESUME:
                    self._resume = body
                elif tag == REFUSED:
                    refusal = body.decode()
                elif tag in self._unanswered:
                    self._fruitless = 0
                    if body:
                        self.on_reply(body)
                    self._unanswered.pop(tag, None)
        with self._sending:
            connection.close()
            self._connection = None
            if refusal:
                self._fail(refusal)
            elif self._unanswered:
                self._reconnect()

    def _fail(self, reason: str) -> None:
        self._fruitless = 0
        for request in self._unanswered.values():
            self.on_failure(request, reason)
        self._unanswered.clear()


def _cwd() -> str:
    """The project's folder. Cursor starts its servers in the home folder, and sets a variable."""
    try:
        here = os.getcwd()
    except OSError:
        return ""
    workspace = os.environ.get("WORKSPACE_FOLDER_PATHS", "").partition(",")[0]
    is_nowhere = here in (os.path.realpath(os.path.expanduser("~")), os.sep)
    return workspace if is_nowhere and os.path.isdir(workspace) else here


def _send(connection: Connection, data: bytes) -> None:
    try:
        connection.send(data)
    except OSError:
        pass  # The listening thread also sees the broken connection, and sends the request again.


def _receive(connection: Connection) -> bytes:
    try:
        return connection.receive()
    except OSError:
        return b""
