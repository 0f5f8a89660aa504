"""The folder that a Gemini CLI transcript belongs to. Its records hold only that path's hash."""

import re
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path

from agent_mem_protocol.jsontext import decode

_PATHS_TRIED = 500
_PATH_IN_JSON = re.compile(rb'(?<![\w/.])(?:/|[A-Za-z]:\\\\)(?:[^"\\]|\\\\){1,300}')
_PATH_END = re.compile(r"[/\\\s'`),:]|\.(?!\w)|$")


def _has_hash(folder: str, project_hash: str) -> bool:
    return sha256(folder.encode(errors="replace")).hexdigest() == project_hash


def registered_folder(transcript: Path, project_hash: str) -> str | None:
    """From the files that Gemini CLI keeps beside `tmp/<slug>/chats/`."""
    chats = next((folder for folder in transcript.parents[:2] if folder.name == "chats"), None)
    if chats is None:
        return None
    store = chats.parent
    with suppress(OSError, ValueError):
        if folder := (store / ".project_root").read_text("utf-8").strip():
            return folder
    with suppress(OSError, ValueError):
        registry = decode((store.parent.parent / "projects.json").read_bytes())
        projects = registry.get("projects") if isinstance(registry, dict) else None
        for folder, slug in projects.items() if isinstance(projects, dict) else ():
            if slug == store.name or _has_hash(folder, project_hash):
                return str(folder)
    return None


def mentioned_folder(data: bytes, project_hash: str) -> str | None:
    """The start of a path in this JSON text that has the hash."""
    paths = dict.fromkeys(match[0] for match in islice(_PATH_IN_JSON.finditer(data), _PATHS_TRIED))
    for found in paths:
        path = found.decode(errors="replace").replace("\\\\", "\\")
        for end in _PATH_END.finditer(path, 1):
            if _has_hash(path[: end.start()], project_hash):
                return path[: end.start()]
    return None
