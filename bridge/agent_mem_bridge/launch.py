"""Starting the daemon when there is none."""

import os
import subprocess
import sys
import threading
import time

from agent_mem_bridge.connection import Connection, try_connect
from agent_mem_protocol import locks
from agent_mem_protocol.errors import Unavailable
from agent_mem_protocol.framing import READY

PATIENCE = 30.0
_MOST_STARTS = 5
# The daemon outlives its starter, so it takes none of a host's keys or settings along.
_INHERITED = (
    *("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH"),
    *("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE"),
    *("USERPROFILE", "SYSTEMROOT", "SYSTEMDRIVE", "APPDATA", "LOCALAPPDATA", "TEMP", "PATHEXT"),
)


def connect_or_start(home: str) -> Connection:
    deadline, starts = time.monotonic() + PATIENCE, 0
    while time.monotonic() < deadline:
        if connection := try_connect(home):
            return connection
        if starts == _MOST_STARTS:
            raise Unavailable("the daemon dies as it starts; see `agent-mem-daemon logs`")
        turn = locks.acquire(home, locks.START_LOCK)
        if turn is not None:
            try:
                if not locks.daemon_is_alive(home):
                    starts += 1
                    start(home)
                    continue
            finally:
                os.close(turn)
        time.sleep(0.01)
    raise Unavailable("the daemon does not listen; run `agent-mem-daemon restart`")


def start(home: str, python: str = sys.executable) -> None:
    """Starts the daemon, and returns once it listens, has died, or `PATIENCE` has run out."""
    said: list[bytes] = []

    def hear_out(starter: "subprocess.Popen[bytes]") -> None:
        # Stop at READY, not EOF: on Windows a virtual environment's launcher keeps the pipe open.
        with starter:
            for line in starter.stderr or ():
                if line == READY:
                    said.clear()
                    return
                said.append(line)

    starter = spawn(home, python, subprocess.PIPE)
    hearing = threading.Thread(target=hear_out, args=[starter], daemon=True)
    hearing.start()
    hearing.join(PATIENCE)
    complaint = b"".join(said).decode(errors="replace").strip()
    if complaint and not locks.daemon_is_alive(home):
        raise Unavailable(f"the daemon could not start: {complaint.splitlines()[-1]}")


def spawn(
    home: str, python: str = sys.executable, stderr: int = subprocess.DEVNULL
) -> "subprocess.Popen[bytes]":
    """The process forks again at once, so that the daemon is not a child of the host."""
    flags = 0
    if sys.platform == "win32":
        # Not DETACHED_PROCESS: a virtual environment's launcher would then open a console.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        [python, "-P", "-m", "agent_mem_daemon.server", "--home", home, "--detach"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        cwd=os.path.abspath(os.sep),
        env={name: os.environ[name] for name in _INHERITED if name in os.environ},
        start_new_session=True,
        creationflags=flags,
    )
