"""Paths as transcripts spell them, on any system. The disk is never asked."""

import posixpath
import re

from agent_mem_daemon.model.turns import Edit, Turn

_NESTED_WORKTREE = re.compile(r"^(?:\.\w+/|\.)worktrees/[^/]+/")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def resolve(folder: str, path: str) -> str:
    """The absolute path, with forward slashes, whatever system it came from."""
    path = path.replace("\\", "/")
    if re.match(r"[A-Za-z]:/", path):
        path = f"/{path[0].lower()}{path[2:]}"
    if path == "~" or path.startswith("~/"):
        home = re.match(r"(/[a-z])?/(home|Users)/[^/]+|/root", folder)
        path = (home[0] if home else "/~") + path[1:]
    return posixpath.normpath(posixpath.join(folder, path))


def within_tree(path: str) -> str:
    """Normalises a relative path, dropping a prefix such as `.claude/worktrees/NAME/`."""
    return _NESTED_WORKTREE.sub("", posixpath.normpath(path))


def working_tree(turn: Turn) -> str:
    """The top folder of the working tree that the turn ran in."""
    folder = resolve("/", turn.cwd or "/")
    trees = (resolve("/", tree) for tree in turn.trees)
    return max((tree for tree in trees if is_within(folder, tree)), key=len, default=folder)


def edited_files(turn: Turn) -> list[str]:
    """The repository's files that the turn edited, as paths from the top of their working tree."""
    folder = resolve("/", turn.cwd or "/")
    trees = sorted((resolve("/", tree) for tree in turn.trees or [folder]), key=len, reverse=True)
    found = []
    for spelled in dict.fromkeys(event.path for event in turn.events if isinstance(event, Edit)):
        path = resolve(folder, spelled)
        if tree := next((tree for tree in trees if is_within(path, tree)), None):
            found.append(within_tree(path[len(tree) :].lstrip("/")))
    return list(dict.fromkeys(path for path in found if path != "."))
