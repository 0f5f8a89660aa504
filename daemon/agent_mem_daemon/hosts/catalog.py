"""The hosts that agent-mem knows, and where each keeps its files."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple


class _Host(NamedTuple):
    program: str
    folder: str
    folder_variable: str
    transcripts: str


_HOSTS = {
    "codex": _Host("codex", ".codex", "CODEX_HOME", "sessions"),
    "claude-code": _Host("claude", ".claude", "CLAUDE_CONFIG_DIR", "projects"),
    "gemini-cli": _Host("gemini", ".gemini", "GEMINI_CLI_HOME", "tmp"),
    "qwen-code": _Host("qwen", ".qwen", "QWEN_HOME", "projects"),
}
HOST_NAMES = tuple(_HOSTS)


def host_folder(host: str) -> Path:
    known = _HOSTS[host]
    moved = _folder_from(known.folder_variable)
    if moved is None:
        return Path.home() / known.folder
    # Gemini's variable stands for the home folder; the others stand for the host's own.
    return moved / known.folder if host == "gemini-cli" else moved


def transcript_root(host: str) -> Path:
    runtime = _folder_from("QWEN_RUNTIME_DIR") if host == "qwen-code" else None
    return (runtime or host_folder(host)) / _HOSTS[host].transcripts


def claude_state_file() -> Path:
    """Where Claude Code lists its servers: beside its folder, or inside a moved one."""
    return (_folder_from("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"


def installed_hosts() -> list[str]:
    """Those on PATH or with a folder. No host is run to find out."""
    return [
        host
        for host, known in _HOSTS.items()
        if shutil.which(known.program) or host_folder(host).is_dir()
    ]


def _folder_from(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.abspath(os.path.expanduser(value))) if value else None
