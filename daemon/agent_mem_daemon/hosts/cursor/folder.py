"""The folder that a Cursor transcript belongs to. Only its slug is recorded, which is ambiguous."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agent_mem_daemon.hosts.cursor.messages import Message
from agent_mem_daemon.hosts.reading.calls import field_of, text_of
from agent_mem_protocol.jsontext import decode
from agent_mem_protocol.repository import ancestors

_PATH_KEYS = ("working_directory", "path", "target_directory")
_MOST_DEPTH = 40


def folder_of(project: Path, messages: list[Message]) -> str | None:
    """`project` is Cursor's own folder for it. None if no folder, or more than one, fits."""
    with suppress(OSError, ValueError):
        trusted = decode((project / ".workspace-trusted").read_bytes())
        if folder := text_of(field_of(trusted, "workspacePath")):
            return folder
    slug = _slug(project.name)
    calls = (call for message in messages for call in message.calls)
    paths = (text_of(field_of(call.input, key)) for call in calls for key in _PATH_KEYS)
    for path in filter(os.path.isabs, dict.fromkeys(paths)):
        if folder := next((above for above in ancestors(path) if _slug(above) == slug), ""):
            return folder
    top, rest = (f"{slug[:1].upper()}:\\", slug[2:]) if sys.platform == "win32" else ("/", slug)
    found = {os.path.realpath(folder): folder for folder in _fitting(top, rest, _MOST_DEPTH)}
    return found.popitem()[1] if len(found) == 1 else None


def _slug(path: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", path.lower()))


def _fitting(folder: str, rest: str, depth: int) -> Iterator[str]:
    """A name without ASCII letters or digits leaves no trace in the slug."""
    if not rest:
        yield folder
    if not depth or (not rest and os.path.exists(os.path.join(folder, ".git"))):
        return
    with suppress(OSError):
        for name in os.listdir(folder):
            own, path = _slug(name), os.path.join(folder, name)
            fits = f"{rest}-".startswith(f"{own}-") if own else not os.path.islink(path)
            if fits and os.path.isdir(path):
                yield from _fitting(path, rest[len(own) :].lstrip("-"), depth - 1)
