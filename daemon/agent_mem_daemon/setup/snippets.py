"""Configuration to paste by hand."""

import json
from pathlib import Path

from agent_mem_daemon.hosts.registry import HOSTS
from agent_mem_daemon.hosts.settings.launcher import BRIDGE, home_arguments, launcher
from agent_mem_daemon.hosts.wiring import SERVER

# Editors, which get the tools but no capture: where to paste, under which key, and what else.
EDITORS: dict[str, tuple[str, str, dict[str, str]]] = {
    "vscode": ("mcp.json in your VS Code profile", "servers", {"type": "stdio"}),
}


def snippets(name: str, home: Path) -> list[tuple[str, str]]:
    """Pairs of where to paste and what."""
    if name in HOSTS:
        wiring = HOSTS[name].wiring
        return list(wiring.snippets(home)) if wiring else []
    place, key, extras = EDITORS[name]
    entry = {**extras, "command": launcher(BRIDGE), "args": home_arguments(home)}
    return [(place, json.dumps({key: {SERVER: entry}}, indent=2, ensure_ascii=False) + "\n")]
