"""Where the data folder and the daemon's endpoint are. Every client derives the same answer."""

import os
import sys

from agent_mem_protocol.errors import Unavailable

_LONGEST_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux.


def default_home() -> str:
    return os.path.realpath(os.path.expanduser("~/.agent-mem"))


def find_home(chosen: str | None = None) -> str:
    """Never derived from XDG_* or TMPDIR, which differ between a host's servers and a shell."""
    chosen = chosen or os.environ.get("AGENT_MEM_HOME")
    return os.path.realpath(os.path.expanduser(chosen)) if chosen else default_home()


def endpoint(home: str) -> str:
    """The socket's path, or the named pipe's name."""
    if sys.platform == "win32":
        return rf"\\.\pipe\agent-mem-{_digest(os.path.normcase(home))}"
    path = os.path.join(home, "daemon.sock")
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    folder = f"/tmp/agent-mem-{os.getuid()}"
    os.makedirs(folder, mode=0o700, exist_ok=True)
    found = os.lstat(folder)
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise Unavailable(f"{folder} is not private to you; remove it, or use a shorter --home")
    return f"{folder}/{_digest(home)}.sock"


def _digest(home: str) -> str:
    import hashlib  # Loads OpenSSL, which the usual path avoids.

    return hashlib.sha256(os.fsencode(home)).hexdigest()[:24]
