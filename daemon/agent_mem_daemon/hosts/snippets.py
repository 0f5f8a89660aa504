"""Configuration to paste by hand."""

import json
from pathlib import Path
from typing import Any

import tomlkit

from agent_mem_daemon.hosts.launcher import BRIDGE, home_arguments, launcher
from agent_mem_daemon.hosts.settings_file import SettingsFile
from agent_mem_daemon.hosts.wiring import SERVER, connect, settings_paths


def snippets(host: str, home: Path) -> list[tuple[str, str]]:
    """Pairs of where to paste and what."""
    bridge, arguments = launcher(BRIDGE), home_arguments(home)
    entry = {"command": bridge, "args": arguments}
    local = {"type": "local", "command": [bridge, *arguments]}
    match host:
        case "kimi-code":
            return [("~/.kimi-code/mcp.json", _json({"mcpServers": {SERVER: entry}}))]
        case "cursor":
            return [("~/.cursor/mcp.json", _json({"mcpServers": {SERVER: entry}}))]
        case "vscode":
            servers = {"servers": {SERVER: {"type": "stdio", **entry}}}
            return [("mcp.json in your VS Code profile", _json(servers))]
        case "opencode":
            place = '~/.config/opencode/opencode.json (OpenCode 2: under "mcp": {"servers": ...})'
            return [(place, _json({"mcp": {SERVER: local}}))]
    return [_as_setup_writes(host, path, home) for path in settings_paths(host)]


def _as_setup_writes(host: str, path: Path, home: Path) -> tuple[str, str]:
    file = SettingsFile(path, blank=True)
    connect(host, file, home)
    if host == "codex":
        notify = [launcher(BRIDGE), "notify", *home_arguments(home)]
        place = f"{path} (notify goes above every [table], and Codex takes only one)"
        return place, tomlkit.dumps({"notify": notify, **file.data})
    return str(path), tomlkit.dumps(file.data) if path.suffix == ".toml" else _json(file.data)


def _json(settings: dict[str, Any]) -> str:
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
