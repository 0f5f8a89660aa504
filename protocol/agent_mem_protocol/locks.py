"""File locks, which the OS drops when their holder dies. The daemon is whoever holds its lock."""

import os
import sys
import time

from agent_mem_protocol.errors import Unavailable

DAEMON_LOCK = "daemon.lock"  # Held for the daemon's life; holds its pid.
START_LOCK = "start.lock"  # Held by whoever is starting one, so that twenty clients start one.
_PID_WIDTH = 10

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int, shared: bool = False) -> bool:
        os.lseek(descriptor, 4096, os.SEEK_SET)  # Past the pid, which must stay readable.
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:  # EACCES on Windows; no errno at all under Wine.
            return False
        os.lseek(descriptor, 0, os.SEEK_SET)
        return True

else:
    import fcntl

    def _take(descriptor: int, shared: bool = False) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True


def acquire(home: str, name: str, wait: float = 0) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another process holds it."""
    try:
        os.makedirs(home, mode=0o700, exist_ok=True)
        descriptor = os.open(os.path.join(home, name), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise Unavailable(
            f"cannot write to {home} ({error.strerror}). Make it writable, with room on its disk, "
            "or choose another folder with AGENT_MEM_HOME"
        ) from None
    deadline = time.monotonic() + wait
    while not _take(descriptor):
        if time.monotonic() >= deadline:
            os.close(descriptor)
            return None
        time.sleep(0.01)
    return descriptor


def daemon_is_alive(home: str) -> bool:
    """Writes nothing. It tries a shared lock, so that two probes do not block each other."""
    try:
        descriptor = os.open(os.path.join(home, DAEMON_LOCK), os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        return not _take(descriptor, shared=True)
    finally:
        os.close(descriptor)


def record_pid(descriptor: int) -> None:
    try:
        os.write(descriptor, f"{os.getpid():<{_PID_WIDTH}}".encode())
    except OSError:
        os.ftruncate(descriptor, 0)  # The disk is full. An empty file is safer than a stale pid.


def recorded_pid(home: str) -> int:
    """The pid in the lock file, or 0. It is the daemon's only while the lock is held."""
    try:
        with open(os.path.join(home, DAEMON_LOCK), "rb", buffering=0) as file:
            return max(0, int(file.read(_PID_WIDTH)))
    except (OSError, ValueError):
        return 0
