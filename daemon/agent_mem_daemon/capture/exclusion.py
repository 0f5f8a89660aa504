"""Whether a folder that is gone was a worktree of an excluded repository."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agent_mem_daemon.git import identity
from agent_mem_protocol.repository import Place, canonical, is_within, locate, read_line


def was_excluded_worktree(folder: str, url: str | None, excluded: list[str]) -> bool:
    """By the remote that its host recorded, by git's own record, or by its name."""
    if not excluded or os.path.isdir(folder):
        return False
    for repository in _repositories(excluded):
        records = Path(repository.common_dir or "", "worktrees").glob("*/gitdir")
        trees = (os.path.dirname(read_line(str(record))) for record in records)
        name = re.escape(os.path.basename(repository.root))
        named = rf"(?:worktrees|workspaces)/(?:[^/]+/)?{name}(?:/|$)|/{name}\W+worktrees/"
        if (
            re.search(named, folder.replace(os.sep, "/"))
            or any(tree and is_within(canonical(folder), canonical(tree)) for tree in trees)
            or (url and identity.remote(repository) == identity.address(url))
        ):
            return True
    return False


def _repositories(excluded: list[str]) -> Iterator[Place]:
    for folder in excluded:
        for pattern in (".git", "*/.git", "*/*/.git"):
            yield from (locate(str(g.parent)) for g in Path(folder).expanduser().glob(pattern))
