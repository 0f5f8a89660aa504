"""What tells one repository from another. Without git, each question gets a cautious answer."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from agent_mem_daemon.git.running import answer
from agent_mem_protocol.repository import Place, locate, read_line

_REFLOG_BYTES = 100_000
_MOVE = re.compile(rb"^\w{40,64} (\w{40,64}) [^\t\n]*> (\d+) ", re.MULTILINE)


def root_commit(place: Place) -> str | None:
    commits = _asked(place, _stamps(place), "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return min(commits.split()) if commits else None


def remote(place: Place) -> str | None:
    listed = _asked(place, _stamps(place), "config", "--get-regexp", r"^remote\..*\.url$")
    urls = dict(row.partition(" ")[::2] for row in listed.splitlines())
    url = urls.get("remote.origin.url") or next(iter(urls.values()), None)
    return address(url) if url else None


@lru_cache(maxsize=256)
def _asked(place: Place, _valid_while: object, *arguments: str) -> str:
    """Git's answer, cached so that it can be fetched before the transaction that needs it."""
    return answer(place.top, *arguments)


def _stamps(place: Place) -> tuple[int, ...]:
    stamps: list[int] = []
    own = (f"{place.git_dir}/{name}" for name in ("HEAD", "logs/HEAD"))
    for path in (
        *own,
        *(f"{place.common_dir}/{name}" for name in ("config", "refs/heads", "reftable")),
    ):
        with suppress(OSError):
            found = os.stat(path)
            stamps += (found.st_ino, found.st_size, found.st_mtime_ns)
    return tuple(stamps)


def commit_at(place: Place, at: int) -> str:
    """What was checked out at that time, by the tree's reflog. Git is not run."""
    with suppress(OSError):
        found = os.stat(path := f"{place.git_dir}/logs/HEAD")
        moves = _moves(path, (found.st_size, found.st_mtime_ns))
        return next((commit for seconds, commit in moves if seconds * 1000 <= at), "")
    return ""


@lru_cache(maxsize=8)
def _moves(path: str, _valid_while: object) -> list[tuple[int, str]]:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _REFLOG_BYTES))
        moves = _MOVE.findall(file.read())
    return [(int(seconds), commit.decode()) for commit, seconds in reversed(moves)]


def address(url: str) -> str:
    """As `host/path`: the same over SSH and HTTPS, and without credentials or a port."""
    bare = re.sub(r"^\w+://", "", re.sub(r"(?<=://)([^/]+):\d+/", r"\1/", url)).rpartition("@")[2]
    return bare.replace(":", "/").rstrip("/").removesuffix(".git").lower()


def git_folder_id(place: Place) -> str | None:
    """An id for the .git folder that survives a move, and exists before the first commit."""
    with suppress(OSError):
        made_once = os.stat(os.path.join(place.common_dir or place.root, "description"))
        return f"{made_once.st_ino}:{made_once.st_mtime_ns}"
    return None


def worktrees(root: str | None) -> list[str]:
    """The paths of the linked worktrees, without the main one."""
    if not (root and os.path.isdir(os.path.join(root, ".git", "worktrees"))):
        return []
    return re.findall(r"^worktree (.+)", answer(root, "worktree", "list", "--porcelain"), re.M)[1:]


def worktree_on(root: str, branch: str) -> str | None:
    """The linked worktree that has this branch now, by git's own files."""
    for record in Path(root, ".git", "worktrees").glob("*/gitdir"):
        tree = os.path.dirname(os.path.join(record.parent, read_line(str(record))))
        if os.path.isdir(tree) and locate(tree).branch() == branch:
            return locate(tree).top
    return None
