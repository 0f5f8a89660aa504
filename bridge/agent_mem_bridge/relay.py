"""Relaying a host's stdio to the daemon until the host goes away."""

import _thread
import os
import select
import sys

from agent_mem_bridge.link import Link
from agent_mem_protocol.errors import UNAVAILABLE_CODE
from agent_mem_protocol.framing import LineBuffer
from agent_mem_protocol.limits import MAX_MESSAGE_BYTES

_LAST_REPLIES_SECONDS = 1.5


class Relay(Link):
    def run(self) -> None:
        if sys.platform != "win32":  # On Windows the parent is our own launcher, not the host.
            _thread.start_new_thread(_exit_with_parent, (os.getppid(),))
        lines = LineBuffer(MAX_MESSAGE_BYTES)
        while True:
            data = _read_stdin()
            for line in lines.feed(data or b"\n"):
                if line and not line.isspace():
                    self.send(line)
            if not data:
                self.drain(_LAST_REPLIES_SECONDS)
                return

    def on_reply(self, reply: bytes) -> None:
        if not _write(1, reply + b"\n"):
            os._exit(0)

    def on_failure(self, request: bytes, reason: str) -> None:
        import json

        _write(2, f"agent-mem: {reason}\n".encode(errors="replace"))
        try:
            message = json.loads(request.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return
        error = {"code": UNAVAILABLE_CODE, "message": f"agent-mem: {reason}"}
        replies = [
            {"jsonrpc": "2.0", "id": entry["id"], "error": error}
            for entry in (message if isinstance(message, list) else [message])
            if isinstance(entry, dict) and "id" in entry and "method" in entry
        ]
        if replies:
            self.on_reply(json.dumps(replies if isinstance(message, list) else replies[0]).encode())


def _read_stdin() -> bytes:
    while True:
        try:
            return os.read(0, 65536)
        except BlockingIOError:
            select.select([0], [], [])
        except OSError:
            return b""


def _write(descriptor: int, data: bytes) -> bool:
    """Returns False if the reader is gone. A host may hand us a non-blocking descriptor."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError:
            return False
    return True


def _exit_with_parent(parent: int) -> None:
    """A dead host's other children can keep our stdin open, so EOF alone is not enough."""
    try:
        if sys.platform == "linux":
            select.select([os.pidfd_open(parent)], [], [])
        elif sys.platform == "darwin":
            exits = select.kevent(parent, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
            select.kqueue().control([exits], 1)
        else:
            return
    except ProcessLookupError:
        if os.getppid() == parent:
            return  # The parent is alive, but its pid is not visible to us.
    except (OSError, AttributeError):
        return  # An old kernel or a sandbox. EOF still ends us.
    os._exit(0)
