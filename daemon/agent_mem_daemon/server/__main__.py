"""`python -m agent_mem_daemon.server --home DIR [--detach]`: what clients and services run."""

import os
import sys

from agent_mem_protocol.endpoint import find_home


def _detach() -> None:
    """Leaves the host's process tree, since some hosts kill every descendant when they exit."""
    if sys.platform == "win32":
        import subprocess

        again = [sys.executable, "-P", "-m", __package__, "--detached"]
        again += [part for part in sys.argv[1:] if part != "--detach"]
        hidden = subprocess.CREATE_NO_WINDOW
        try:
            flags = hidden | subprocess.CREATE_BREAKAWAY_FROM_JOB
            subprocess.Popen(again, stderr=sys.stderr, creationflags=flags)
        except PermissionError:  # The host's job object forbids breaking away.
            subprocess.Popen(again, stderr=sys.stderr, creationflags=hidden)
        os._exit(0)
    elif os.fork():
        os._exit(0)


def _option(name: str) -> str | None:
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


if __name__ == "__main__":
    if "--detach" in sys.argv:
        _detach()
    from agent_mem_daemon.server.daemon import run

    detached, start_lock = bool({"--detach", "--detached"} & {*sys.argv}), _option("--start-lock")
    sys.exit(run(find_home(_option("--home")), detached, int(start_lock) if start_lock else None))
