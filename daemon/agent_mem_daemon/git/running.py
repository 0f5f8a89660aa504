"""Running git, so that it changes nothing and cannot hold a call up for long."""

import os
import subprocess
import sys
from contextlib import suppress

DEADLINE_SECONDS = 5
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
# The daemon inherits its starter's environment, which may be that of a hook in another repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitError(Exception):
    pass


def run(folder: str, *arguments: str, seconds: float = DEADLINE_SECONDS) -> str:
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    environment = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
    try:
        done = subprocess.run(
            [*_GIT, "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            creationflags=flags,
            env=environment | {"LC_ALL": "C"},
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"`git {arguments[0]}` took more than {seconds:g} s") from None
    except OSError as error:
        raise GitError(f"git could not be run: {error.strerror}") from None
    if "safe.directory" in done.stderr:
        raise GitError("git does not trust this folder's owner; see its setting safe.directory")
    if done.returncode:
        raise GitError(done.stderr.strip().partition("\n")[0][:200])
    return done.stdout


def answer(folder: str, *arguments: str) -> str:
    """What it printed, or nothing if it failed."""
    with suppress(GitError):
        return run(folder, *arguments).strip()
    return ""
