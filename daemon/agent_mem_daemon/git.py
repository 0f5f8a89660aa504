"""The few questions that only git itself can answer. Without git, each gets a cautious answer."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache

from agent_mem_protocol.repository import Place, read_line


def _git(folder: str, *arguments: str) -> str | None:
    """What it printed, or None if it failed."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            creationflags=flags,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").strip()


def root_commit(place: Place) -> str | None:
    commits = _git(place.top, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return min(commits.split()) if commits else None


def remote(place: Place) -> str | None:
    """As `host/path`: the same over SSH and HTTPS, and without credentials."""
    url = _git(place.top, "config", "--get", "remote.origin.url")
    if not url:
        return None
    bare = re.sub(r"^\w+://", "", url).rpartition("@")[2]
    return bare.replace(":", "/").rstrip("/").removesuffix(".git").lower()


def birthmark(place: Place) -> str | None:
    """Survives a move, and tells apart even repositories that have no commit yet."""
    with suppress(OSError):
        made_once = os.stat(os.path.join(place.common_dir or place.root, "description"))
        return f"{made_once.st_ino}:{made_once.st_mtime_ns}"
    return None


def branches_apart(place: Place, branches: set[str]) -> frozenset[str]:
    """Those other branches whose work does not count here: alive, and not merged into HEAD."""
    if not place.common_dir or not branches:
        return frozenset()
    elsewhere = _checked_out(place.common_dir)
    here = _stamp(place, place.branch() or "")
    return frozenset(
        branch
        for branch in branches
        if branch in elsewhere or _is_unmerged(place, branch, (here, _stamp(place, branch)))
    )


def _checked_out(common_dir: str) -> set[str | None]:
    folders = [common_dir]
    with suppress(OSError), os.scandir(os.path.join(common_dir, "worktrees")) as entries:
        folders += [e.path for e in entries if os.path.exists(read_line(f"{e.path}/gitdir"))]
    return {Place("", "", folder).branch() for folder in folders}


def _stamp(place: Place, branch: str) -> tuple[int, ...]:
    """Changes whenever the branch or HEAD may have moved."""
    names = (f"refs/heads/{branch}", "packed-refs", "reftable/tables.list")
    stamps = []
    for path in (f"{place.git_dir}/HEAD", *(f"{place.common_dir}/{name}" for name in names)):
        with suppress(OSError, ValueError):
            found = os.stat(path)
            stamps += [found.st_ino, found.st_mtime_ns]
    return tuple(stamps)


@lru_cache(maxsize=512)
def _is_unmerged(place: Place, branch: str, _valid_while: object) -> bool:
    reference = f"refs/heads/{branch}"
    if not _git(place.top, "rev-parse", "--verify", "--quiet", reference):
        return False
    if _git(place.top, "merge-base", "--is-ancestor", reference, "HEAD") is None:
        return True
    # A branch that never got a commit is an ancestor of everything, yet nothing of it was merged.
    history = (_git(place.top, "reflog", "show", "--format=%gs", reference, "--") or "").split("\n")
    return all(entry.startswith("branch: Created") for entry in history)
