"""Which repository a folder belongs to, read from the file system without running git."""

import os
import sys
from typing import NamedTuple


class Place(NamedTuple):
    root: str  # The main working tree, shared by all worktrees; or the folder itself.
    top: str  # This working tree.
    git_dir: str | None = None
    common_dir: str | None = None

    def branch(self) -> str | None:
        head = read_line(os.path.join(self.git_dir, "HEAD")) if self.git_dir else ""
        name = head.partition("ref: refs/heads/")[2]
        return name if name not in ("", ".invalid") else None  # `.invalid` is reftable's stub.


def canonical(path: str) -> str:
    if sys.platform == "win32":
        path = path.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
    return os.path.normcase(os.path.realpath(path))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def ancestors(path: str) -> list[str]:
    """The path, then each parent."""
    found = [path]
    while (parent := os.path.dirname(found[-1])) != found[-1]:
        found.append(parent)
    return found


def locate(cwd: str) -> Place:
    folder = canonical(cwd)
    for top in ancestors(folder):
        git_dir = os.path.join(top, ".git")
        if not (os.path.isfile(git_dir) or os.path.exists(os.path.join(git_dir, "HEAD"))):
            continue
        if top != folder and top == canonical(os.path.expanduser("~")):
            break  # A repository of dotfiles does not own everything in the home folder.
        if os.path.isdir(git_dir):
            return Place(top, top, git_dir, git_dir)
        git_dir = canonical(os.path.join(top, read_line(git_dir).removeprefix("gitdir: ")))
        shared = read_line(os.path.join(git_dir, "commondir"))
        if not shared:
            return Place(top, top, git_dir, git_dir)  # A submodule.
        common = canonical(os.path.join(git_dir, shared))
        root = os.path.dirname(common) if os.path.basename(common).startswith(".") else common
        return Place(root, top, git_dir, common)
    return Place(folder, folder)


def is_excluded(cwd: str, folders: list[str]) -> bool:
    """Whether `cwd`, or the repository that it is a worktree of, lies in one of the folders."""
    spelled = str.casefold if sys.platform == "darwin" else str  # macOS usually ignores case.
    places = [canonical(cwd), locate(cwd).root] if folders else []
    excluded = [spelled(canonical(os.path.expanduser(folder))) for folder in folders]
    return any(is_within(spelled(place), folder) for place in places for folder in excluded)


def read_line(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.readline(4096).strip()
    except OSError:
        return ""
