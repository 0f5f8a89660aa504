"""Whether a folder that is gone was a worktree of an excluded repository."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agent_mem_daemon.git import identity
from agent_mem_daemon.store.connection import Store, digest
from agent_mem_daemon.store.tables import erasures
from agent_mem_protocol.repository import (
    Place,
    ancestors,
    canonical,
    is_excluded,
    is_within,
    locate,
    read_line,
)


def remember_worktree(store: Store, folder: str, excluded: list[str]) -> None:
    """Records that a folder is an excluded repository's worktree, while the disk still shows it."""
    if "\0" not in folder and (place := locate(folder)).top != place.root:
        for entry in excluded:
            if is_excluded(place.root, [entry]):
                erasures.record(store, _key(place.top, entry), 0)


def _key(top: str, entry: str) -> bytes:
    """The key includes the exclusion's entry, so the record lapses when that is removed."""
    return digest("excluded", top, canonical(os.path.expanduser(entry)))


def was_excluded_worktree(store: Store, folder: str, url: str | None, excluded: list[str]) -> bool:
    """Decides by our own record, the remote that its host recorded, git's record, or its name."""
    if not excluded or os.path.isdir(folder):
        return False
    keys = (_key(top, entry) for top in ancestors(canonical(folder)) for entry in excluded)
    if any(erasures.is_gone(store, key) for key in keys):
        return True
    for repository in repositories(excluded):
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


def repositories(excluded: list[str]) -> Iterator[Place]:
    for folder in excluded:
        for pattern in (".git", "*/.git", "*/*/.git"):
            yield from (locate(str(g.parent)) for g in Path(folder).expanduser().glob(pattern))
