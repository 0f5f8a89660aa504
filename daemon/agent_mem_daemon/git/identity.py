"""What tells one repository from another. Without git, each question gets a cautious answer."""

import os
import re
from contextlib import suppress

from agent_mem_daemon.git.running import answer
from agent_mem_protocol.repository import Place


def root_commit(place: Place) -> str | None:
    commits = answer(place.top, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return min(commits.split()) if commits else None


def remote(place: Place) -> str | None:
    url = answer(place.top, "config", "--get", "remote.origin.url")
    return address(url) if url else None


def address(url: str) -> str:
    """As `host/path`: the same over SSH and HTTPS, and without credentials."""
    bare = re.sub(r"^\w+://", "", url).rpartition("@")[2]
    return bare.replace(":", "/").rstrip("/").removesuffix(".git").lower()


def birthmark(place: Place) -> str | None:
    """Survives a move, and tells apart even repositories that have no commit yet."""
    with suppress(OSError):
        made_once = os.stat(os.path.join(place.common_dir or place.root, "description"))
        return f"{made_once.st_ino}:{made_once.st_mtime_ns}"
    return None


def worktrees(root: str | None) -> list[str]:
    """The linked ones."""
    if not (root and os.path.isdir(os.path.join(root, ".git", "worktrees"))):
        return []
    return re.findall(r"^worktree (.+)", answer(root, "worktree", "list", "--porcelain"), re.M)[1:]
