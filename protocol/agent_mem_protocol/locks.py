"""Locks that the OS drops when their holder dies. They alone decide who the daemon is."""

import os
import sys
import time

DAEMON_LOCK = "daemon.lock"  # Held for the daemon's life; holds its pid.
START_LOCK = "start.lock"  # Held by whoever is starting one, so that twenty clients start one.

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        os.lseek(descriptor, 4096, os.SEEK_SET)  # Past the pid, which must stay readable.
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        os.lseek(descriptor, 0, os.SEEK_SET)

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def acquire(home: str, name: str, wait: float = 0) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another process holds it."""
    os.makedirs(home, mode=0o700, exist_ok=True)
    descriptor = os.open(os.path.join(home, name), os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + wait
    while True:
        try:
            _take(descriptor)
        except (BlockingIOError, PermissionError):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.01)
        else:
            return descriptor


def daemon_is_alive(home: str) -> bool:
    if not os.path.exists(os.path.join(home, DAEMON_LOCK)):
        return False
    descriptor = acquire(home, DAEMON_LOCK)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None
