"""Which paths belong to a project, and which of them are code that a check can judge."""

import posixpath
import re

from agent_mem_daemon.model.paths import is_within, resolve
from agent_mem_daemon.model.turns import Edit, Turn

_NOT_CODE = re.compile(
    r"\.(mdx?|markdown|rst|adoc|org|txt|log|png|jpe?g|gif|svg|ico|webp|pdf)$"
    r"|/(readme|licen[cs]e|changelog|notice|authors|codeowners|\.\w+ignore|\.gitattributes)$"
    r"|/(__pycache__|node_modules|\.\w+_cache)/|/\.(DS_Store|coverage)$"
    r"|/\.env(\.\w+)?$|/\.(?!(cargo|ci|config|storybook|vitepress)/)[\w-]+/",
    re.IGNORECASE,
)
_BUILD_TEXT = re.compile(r"/(CMakeLists|(requirements|constraints)[\w.-]*)\.txt$")
_WORKTREE = re.compile(r"/\.(\w+/)?worktrees/")
_KEPT_APART = re.compile(r"/\.?(?:worktrees|workspaces)/(.+)")
_SHARED_FOLDER = re.compile(r"/|(/[a-z])?(/(home|Users)(/[^/]+)?)?|/root|(/private)?/(tmp|var)")


def is_code(shown_path: str) -> bool:
    name = _WORKTREE.sub("/", "/" + shown_path)
    return bool(_BUILD_TEXT.search(name)) or not _NOT_CODE.search(name)


def in_project(path: str, cwd: str) -> bool:
    """Whether the path is in the project. `cwd` may be a subfolder, so its siblings count too."""
    if is_within(path, cwd):
        return True
    # Some tools keep worktrees outside the project, in a folder named after it.
    if (kept := _KEPT_APART.search(path)) and posixpath.basename(cwd) in kept[1].split("/")[:2]:
        return True
    shared = posixpath.commonpath([path, cwd])
    is_scratch = re.match(r"/(\.|tmp/|temp/)", path.removeprefix(shared), re.IGNORECASE)
    return not is_scratch and not _SHARED_FOLDER.fullmatch(shared)


def shown(path: str, cwd: str) -> str:
    return path.removeprefix(cwd.rstrip("/") + "/")


def is_scratch(path: str, cwd: str) -> bool:
    """Whether the path is a temporary file, or a tool's own such as a host's memory."""
    is_aside = path.startswith(("/tmp/", "/private/", "/var/folders/")) or "/." in path
    return is_aside and not in_project(path, cwd)


def is_project_code(path: str, cwd: str) -> bool:
    return is_code(shown(path, cwd)) and in_project(path, cwd)


def edits_code(turn: Turn) -> bool:
    folder = resolve("/", turn.cwd or "/")
    edited = (resolve(folder, event.path) for event in turn.events if isinstance(event, Edit))
    return any(is_project_code(path, folder) for path in edited)
